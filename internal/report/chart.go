package report

import (
	"time"

	"github.com/fleet/fleet/internal/usage"
)

// A Chart is usage over time, as the page of 'web' asks for it.
type Chart struct {
	Schema      int      `json:"schema"`
	By          usage.By `json:"by"`
	From        string   `json:"from"`
	StepSeconds float64  `json:"step_seconds"`
	Usage       []series `json:"usage"`
	// People are all who have used a card in that time, whatever the filters. Unread are the hosts with old figures or none.
	People []string `json:"people"`
	Unread []string `json:"unread"`
}

type series struct {
	Usage
	OverTime []float64 `json:"over_time"`
}

// NewChart returns one with no rows. everybody is a tally by person.
func NewChart(by usage.By, from time.Time, step time.Duration, everybody []usage.Row, unread []string) Chart {
	c := Chart{Schema, by, Timestamp(from), step.Seconds(), []series{}, []string{}, orEmpty(unread)}
	for _, row := range everybody {
		c.People = append(c.People, row.Key)
	}
	return c
}

// Add adds a row, with its GPU-hours in each step.
func (c *Chart) Add(row usage.Row, gpuHours []float64) {
	s := series{Usage: NewUsage([]usage.Row{row})[0]}
	for _, hours := range gpuHours {
		s.OverTime = append(s.OverTime, rounded(hours, 4))
	}
	c.Usage = append(c.Usage, s)
}
