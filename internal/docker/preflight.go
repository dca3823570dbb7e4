package docker

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed preflight.sh
var preflightScript string

// A Preflight is what the start of a container needs to know of its host.
type Preflight struct {
	HiddenSources  []string // bind sources that only Docker can look at
	IsBeingSwapped bool     // a rollout holds the lock of the name
	IsOthersLogin  bool     // the user that was asked about is another person's login
}

// RunPreflight fails if one of spec's bind sources is missing. name is a container's, and user its likely owner; both may be "".
func RunPreflight(ctx context.Context, host hostconn.Host, spec Spec, name, user string) (Preflight, error) {
	out, err := host.Run(ctx, host.Script(sh.Script{
		Name: "the look at the volumes", Text: preflightScript, Args: spec.bindSources(),
		Vars: []sh.Var{{Name: "name", Value: name}, {Name: "user", Value: user}},
	}))
	var found Preflight
	var missing []string
	for line := range strings.SplitSeq(string(out), "\n") {
		word, value, _ := strings.Cut(line, " ")
		switch word {
		case "locked":
			found.IsBeingSwapped = true
		case "login":
			found.IsOthersLogin = true
		case "hidden":
			found.HiddenSources = append(found.HiddenSources, value)
		case "missing":
			missing = append(missing, value)
		}
	}
	if missing != nil {
		return found, hint.With(fmt.Errorf("there is no %s to mount", strings.Join(missing, ", ")),
			"create or mount it on the host, or correct volumes")
	}
	return found, err
}
