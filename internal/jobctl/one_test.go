package jobctl

import (
	"slices"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/job"
)

func TestMeant(t *testing.T) {
	on := func(host, id string, state job.State, minute int64) Found {
		return Found{host, job.Job{ID: id, State: state, Created: time.Unix(60*minute, 0)}}
	}
	with := func(j Found, change func(*job.Job)) Found {
		change(&j.Job)
		return j
	}
	yielded := func(j *job.Job) { j.Yielded = true }
	waits := func(j *job.Job) { j.WillRunAs = job.KindProcess }
	rank := func(n int) func(*job.Job) { return func(j *job.Job) { j.Node = &job.Node{Rank: n} } }
	for name, test := range map[string]struct {
		listed []Found
		want   []string // hosts
	}{
		"none":                    {},
		"a live one before ended": {[]Found{on("a", "1", job.Done, 2), on("b", "2", job.Running, 1)}, []string{"b"}},
		"the last of the ended":   {[]Found{on("a", "1", job.Done, 1), on("b", "2", job.Failed, 3), on("c", "3", job.Done, 2)}, []string{"b"}},
		"all that are live":       {[]Found{on("a", "1", job.Running, 1), on("b", "2", job.Pending, 2)}, []string{"a", "b"}},
		"one wait of several":     {[]Found{with(on("a", "1", job.Pending, 1), waits), with(on("b", "1", job.Pending, 1), waits)}, []string{"a"}},
		"where it has started":    {[]Found{with(on("a", "1", job.Pending, 1), waits), on("b", "1", job.Running, 1)}, []string{"b"}},
		"the last attempt":        {[]Found{with(on("a", "1", job.Stopped, 1), yielded), on("b", "1", job.Done, 1)}, []string{"b"}},
		"ranks in order, ended ones too": {
			[]Found{with(on("a", "1", job.Running, 1), rank(1)), with(on("b", "1", job.Done, 1), rank(0))}, []string{"b", "a"},
		},
	} {
		var got []string
		for _, j := range Meant(Results(test.listed)) {
			got = append(got, j.Host)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got those on %v, want %v", name, got, test.want)
		}
	}
}
