package report

import (
	"errors"
	"testing"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/remote"
)

func withHosts(statuses ...hosts.Status) *Report {
	r := new(Report)
	for _, status := range statuses {
		r.Hosts = append(r.Hosts, Host{Status: status})
	}
	return r
}

func TestExitCode(t *testing.T) {
	usage := hint.Usage(errors.New("bad flag"), "leave it out")
	lost := &remote.UnreachableError{Err: errors.New("lost")}
	for name, c := range map[string]struct {
		report *Report
		end    Ending
		want   int
	}{
		"a skipped host is no failure":    {withHosts(hosts.OK, hosts.Skipped), Ending{}, 0},
		"failed before unreachable":       {withHosts(hosts.Unreachable, hosts.Failed), Ending{}, 1},
		"the command's own error":         {withHosts(hosts.OK), Ending{Err: errors.New("no job matches")}, 1},
		"usage before all":                {withHosts(hosts.Failed), Ending{Err: usage, OutputFailed: true}, 2},
		"a lost link":                     {withHosts(), Ending{Err: lost}, 3},
		"unreachable before no free GPU":  {withHosts(hosts.Unreachable), Ending{Err: hosts.ErrNoFreeGPU}, 3},
		"no free GPU, also when attached": {withHosts(hosts.Skipped), Ending{Err: hosts.ErrNoFreeGPU, Attached: true}, 4},
		"interrupted before failed":       {withHosts(hosts.Failed), Ending{Interrupted: true}, 130},
		"lost output":                     {withHosts(hosts.OK), Ending{OutputFailed: true}, 1},
		"the job's code":                  {withHosts(hosts.Unreachable), Ending{Attached: true, JobCode: new(7)}, 7},
		"fleet failed while attached":     {withHosts(), Ending{Err: lost, Attached: true}, 125},
		"a job's output was lost":         {withHosts(hosts.OK), Ending{Attached: true, JobCode: new(0), OutputFailed: true}, 125},
	} {
		if got := c.report.ExitCode(c.end); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestAHostHasTheCommandsFieldsBesideItsOwn(t *testing.T) {
	r := new(Report)
	r.Hosts = Hosts([]hosts.Result[[]job.Job]{
		{Host: "gpu1", Status: hosts.OK},
		{Host: "gpu2", Status: hosts.Failed, Err: hint.With(errors.New("a <b>"), "try c")},
	}, NewJobs)
	want := `{"schema":1,"error":null,"hint":null,"warnings":[],"hosts":[` +
		`{"host":"gpu1","status":"ok","error":null,"hint":null,"jobs":[]},` +
		`{"host":"gpu2","status":"failed","error":"a <b>","hint":"try c","jobs":[]}]}`
	if got := string(Encode(r.Final(nil))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
