package view

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/report"
)

func TestCardsAreCountedIfTheirIndexesAreNotKnown(t *testing.T) {
	uuids := []string{"GPU-a", "GPU-b"}
	for want, j := range map[string]job.Job{"0,2": {GPUs: []int{0, 2}, GPUUUIDs: uuids}, "2 GPUs": {GPUUUIDs: uuids}, "": {}} {
		if got := cardsCell(j).text; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPendingJobsAreNamedWithTheirReason(t *testing.T) {
	var stderr strings.Builder
	term := &Terminal{report: new(report.Report), err: stream{Writer: &stderr}}
	term.NotePendingJobs([]hosts.Result[[]job.Job]{{Host: "gpu1", Value: []job.Job{
		{ID: "a", Name: "first", State: job.Running},
		{ID: "b", Name: "second", State: job.Pending, Note: "no free GPU"},
	}}})
	const want = "second is pending: no free GPU\n"
	if got := stderr.String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
