//go:build linux

package waiting

import (
	"os"
	"path"

	"github.com/fleet/fleet/internal/helper/stage"
	"github.com/fleet/fleet/internal/job"
)

// imageSlot is the job's own, since a later deploy takes over that of the service.
func imageSlot(spec job.Spec) string { return "job-" + spec.ID }

// useStage keeps the job's files and image until releaseStage.
func useStage(spec job.Spec) error {
	own := *spec.Stage
	own.ImageSlot = imageSlot(spec)
	leave, err := stage.Use(own, spec.ID, spec.Image())
	if err != nil {
		return err
	}
	leave()
	return stage.KeepImage(*spec.Stage, spec.Image())
}

func releaseStage(spec job.Spec) {
	os.Remove(path.Join(spec.Stage.ProjectDir, "images", imageSlot(spec)))
	stage.Release(*spec.Stage, spec.ID)
}
