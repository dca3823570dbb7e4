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

//go:embed ground.sh
var groundScript string

// A Ground is what the start of a container needs to know of its host.
type Ground struct {
	Home        string
	Image       string   // of the container that has the name
	OthersLogin bool     // the name that was asked about is another person's login
	Unseen      []string // bind sources that only Docker can look at
}

// SurveyGround fails if a bind source is missing, or the container name is being swapped.
func SurveyGround(ctx context.Context, host hostconn.Host, name string, spec Spec, maybeLogin string) (Ground, error) {
	out, err := host.Run(ctx, host.Script(sh.Script{
		Name: "the look at the volumes", Text: groundScript, Args: spec.bindSources(),
		Vars: []sh.Var{{Name: "name", Value: name}, {Name: "maybe_login", Value: maybeLogin}},
	}))
	var (
		ground  Ground
		missing []string
	)
	for line := range strings.SplitSeq(string(out), "\n") {
		switch word, value, _ := strings.Cut(line, " "); word {
		case "locked":
			return ground, ErrSwapUnderWay
		case "container":
			ground.Image = value
		case "home":
			ground.Home = value
		case "login":
			ground.OthersLogin = true
		case "unseen":
			ground.Unseen = append(ground.Unseen, value)
		case "missing":
			missing = append(missing, value)
		}
	}
	if missing != nil {
		return ground, hint.With(fmt.Errorf("there is no %s to mount", strings.Join(missing, ", ")), "create or mount it on the host, or correct volumes")
	}
	return ground, err
}
