package docker

import (
	_ "embed"
	"time"

	"github.com/fleet/fleet/internal/sh"
)

// NameScript defines the sh function "free_name".
//
//go:embed name.sh
var NameScript string

var (
	//go:embed run.sh
	runScript string
	//go:embed timeout.sh
	timeoutScript string
)

// RunScript returns the script that runs one container, for a claim's keeper. If
// staged, it needs the functions of a stage. It reports "CONTAINER NAME".
func (s Spec) RunScript(c Instance, staged bool) sh.Script {
	script := s.Script(c, NameScript+OutlastScript+runScript)
	script.Vars = append(script.Vars, sh.Flag("staged", staged), sh.Var{Name: "job_id", Value: c.Labels.Job},
		sh.Var{Name: "name", Value: c.Labels.Name}, sh.Var{Name: "owner", Value: c.Labels.Owner}, sh.Var{Name: "image", Value: c.Image})
	return script
}

// WithTimeout makes a keeper's script stop its container after timeout, unless that is 0.
func WithTimeout(script sh.Script, timeout time.Duration) sh.Script {
	if timeout > 0 {
		script.Vars = append(script.Vars, sh.Seconds("time_allowed", timeout))
		script.Text = timeoutScript + script.Text
	}
	return script
}

// OutlastScript defines the sh function "outlast".
//
//go:embed outlast.sh
var OutlastScript string
