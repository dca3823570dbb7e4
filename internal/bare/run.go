package bare

import (
	_ "embed"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed run.sh
var runScript string

// A Run is one bare job.
type Run struct {
	ID       string
	Record   Record
	GPUs     []int
	GPUUUIDs []string
	Command  string   // shell text
	Env      []string // NAME=VALUE
	Dir      string   // in a stage's frozen files; "" for the login's home
	Timeout  time.Duration
}

// Script returns the script that runs the job, for a claim's keeper. With a Dir
// it needs the functions of its stage. It reports "ID NAME".
func (r Run) Script() sh.Script {
	command := r.Command
	if len(r.Env) > 0 {
		// bash shows the line that has a syntax error, so the values must not be on it.
		command = "export " + sh.Quote(r.Env...) + "; eval " + sh.Quote(command)
	}
	return sh.Script{Text: Library() + runScript, Vars: []sh.Var{
		{Name: "job_id", Value: r.ID}, {Name: "name", Value: r.Record.Name}, {Name: "record", Value: r.Record.String()},
		{Name: "gpu_indexes", Value: job.JoinIndexes(r.GPUs)}, {Name: "gpu_uuids", Value: strings.Join(r.GPUUUIDs, ",")},
		{Name: "work_dir", Value: r.Dir}, sh.Flag("staged", r.Dir != ""),
		{Name: "bare_command", Value: command}, sh.Seconds("bare_timeout", r.Timeout),
	}}
}

// EndsAtLogout reads from a Script's report whether LogoutWarning applies.
func EndsAtLogout(report string) bool { return strings.HasSuffix(report, " logout-kills") }
