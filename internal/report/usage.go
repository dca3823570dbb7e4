package report

import (
	"math"

	"github.com/fleet/fleet/internal/usage"
)

// Usage is what one person, project or host has used.
type Usage struct {
	Key             string   `json:"key"`
	GPUHours        float64  `json:"gpu_hours"`
	Utilization     *float64 `json:"utilization"`
	Jobs            int      `json:"jobs"`
	Running         int      `json:"running"`
	MeanWaitSeconds float64  `json:"mean_wait_seconds"`
}

// NewUsage returns the JSON form of its input.
func NewUsage(rows []usage.Row) []Usage {
	out := []Usage{}
	for _, row := range rows {
		u := Usage{
			Key: row.Key, GPUHours: rounded(row.GPUHours, 6), Jobs: row.Jobs, Running: row.Running,
			MeanWaitSeconds: rounded(row.MeanWait.Seconds(), 1),
		}
		if row.Utilization != nil {
			u.Utilization = new(rounded(*row.Utilization, 1))
		}
		out = append(out, u)
	}
	return out
}

func rounded(x float64, decimals int) float64 {
	scale := math.Pow10(decimals)
	return math.Round(x*scale) / scale
}
