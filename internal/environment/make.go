package environment

import (
	"context"
	"errors"
	"strings"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/workspace"
)

// shownLines is how much of a failed tool's output its error has.
const shownLines = 20

// Make has a host make e from a frozen stage, unless it has it, and returns e with its folder there. e may be nil.
// dotenv has the values of .env on that host.
func Make(ctx context.Context, h *hosts.Host, stage *workspace.Stage, e *job.Environment, dotenv []string) (*job.Environment, error) {
	if e == nil || e.Recipe == nil {
		return e, nil
	}
	show := h.Log(hosts.InstallStep)
	tail := lines.Tail{Keep: shownLines}
	log := lines.NewWriter(func(line string) {
		line = docker.RedactEnv(line, dotenv)
		tail.Add(line)
		show(line)
	})
	dir, err := stage.MakeEnvironment(ctx, protocol.Environment{Recipe: *e.Recipe, Env: dotenv}, log)
	log.Flush()

	if failure, isFailure := errors.AsType[*protocol.Failure](err); isFailure && failure.Kind != protocol.HostFault {
		message := strings.Join(append([]string{"the environment was not made: " + failure.Message}, tail.Lines...), "\n")
		return nil, hint.With(errors.New(message), "%s", advice(*e.Recipe))
	}
	made := *e
	made.Dir = job.Text(dir)
	return &made, err
}

func advice(recipe job.Recipe) string {
	if recipe.Method == job.BySetup {
		return "correct setup, which sees only the files that 'files' lists; -v shows all its output"
	}
	return "correct " + recipe.From + " or the host, and try again; -v shows all the output"
}
