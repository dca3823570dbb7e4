package jobctl

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
)

func TestWhichJobsAreAwaited(t *testing.T) {
	var jobs []job.Job
	add := func(id, launch, service, name string, state job.State) {
		jobs = append(jobs, job.Job{
			ID: id, Launch: launch, Service: service, Name: name, State: state,
			Project: "p", Mine: true, Managed: true, Created: time.Unix(int64(len(jobs)+1), 0),
		})
	}
	add("a", "yesterday", "train", "train_0.a", job.Failed)
	add("b", "today", "train", "train_0", job.Failed)
	add("c", "today", "train", "train_1", job.Running)
	add("d", "", "run", "exp-1.d", job.Failed)
	add("e", "", "run", "exp-1", job.Done)
	add("f", "", "run", "exp-2", job.Done)
	for pattern, want := range map[string]string{"train": "b c", "train_0": "b", "run": "f", "exp-*": "e f", "exp-1.d": "d", "x": ""} {
		ids := Awaited([]hosts.Result[[]job.Job]{{Value: jobs}}, pattern, "p")
		if got := strings.Join(slices.Sorted(maps.Keys(ids)), " "); got != want {
			t.Errorf("%s means %q, want %q", pattern, got, want)
		}
	}
}

func TestTheRankThatFailedStandsForItsJob(t *testing.T) {
	var listed []hosts.Result[[]job.Job]
	for rank, state := range []job.State{job.Stopped, job.Done, job.Failed} {
		listed = append(listed, hosts.Result[[]job.Job]{Value: []job.Job{{ID: "a", State: state, Node: &job.Node{Rank: rank}}}})
	}
	if got := Outcomes(listed); len(got) != 1 || got[0].State != job.Failed {
		t.Errorf("got %+v", got)
	}
}
