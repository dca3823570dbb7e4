package report

import (
	"github.com/fleet/fleet/internal/rollout"
	"github.com/fleet/fleet/internal/timing"
)

// RolledOut is a stored format: timing.Read takes it back.
type RolledOut struct {
	Name         string          `json:"name"`
	Image        *string         `json:"image"`
	ImageID      *string         `json:"image_id"`
	Rank         *int            `json:"rank"`
	Cold         bool            `json:"cold"`
	Running      rollout.Running `json:"running"`
	RunningImage *string         `json:"running_image"`
	BytesSent    int64           `json:"bytes_sent"`
	Seconds      timing.Seconds  `json:"seconds"`
	Before       *timing.Seconds `json:"seconds_before,omitempty"`
	Straggler    []timing.Phase  `json:"straggler"`
	Samples      []timing.Sample `json:"samples"`
	Jobs
}

// NewRolledOut returns one host's part. times are that host's, and earlier is a saved run to compare with, or nil.
func NewRolledOut(
	r rollout.Outcome, o rollout.Options, times timing.Host, stragglers []timing.Straggler, earlier []timing.Host,
) RolledOut {
	out := RolledOut{
		Name: o.Name, Image: orNull(o.Image), ImageID: orNull(r.ImageID), Rank: r.Rank, Cold: o.Cold,
		Running: r.Running, RunningImage: orNull(r.RunningImage), BytesSent: r.BytesSent,
		Seconds: times.Typical(), Straggler: []timing.Phase{}, Samples: orEmpty(r.Samples), Jobs: NewJobs(r.Jobs),
	}
	for _, s := range stragglers {
		if s.Host == times.Name {
			out.Straggler = append(out.Straggler, s.Phase)
		}
	}
	for _, before := range earlier {
		if before.Name == times.Name {
			out.Before = new(before.Typical())
		}
	}
	return out
}
