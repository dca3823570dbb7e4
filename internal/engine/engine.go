// Package engine chooses the program that runs images on a host, and has it get an image.
// What starts the container is the helper's runtime of the same name.
package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// An Engine is a program that runs images.
type Engine struct {
	// Runtime is what a job's Spec calls it.
	Runtime string
	// isInstalled and isUsable are commands of sh that succeed if it is. The first starts nothing.
	isInstalled, isUsable string

	// Inspect returns the host's image of that name or id, or none.
	Inspect func(ctx context.Context, conn hostconn.Host, name string) (Image, error)
	// pull fetches an image from its registry, and passes on the engine's lines.
	pull func(ctx context.Context, conn hostconn.Host, name string, log func(line string)) error
	// ExplainStart turns what a failed start printed into an error with a next step.
	ExplainStart func(output string) error
}

// An Image is one that an engine has. The zero value is none.
type Image struct {
	ID   string // one word, which names the same content for good
	User string // that it runs as; "" for root
}

// standIns take Docker's place where that cannot be used, the first before the others.
var standIns = []Engine{podmanEngine}

// Choose returns the engine of a host: Docker if the login can use it, and else the first stand-in that it can.
// With none of them it is Docker too, whose errors say what is wrong.
func Choose(ctx context.Context, conn hostconn.Host) (Engine, error) {
	chosen, _, err := choose(ctx, conn)
	return chosen, err
}

// lookScript takes a stand-in's tests with Docker's between them, and its name. It prints that name, or else why it is of no use.
const lookScript = `if { %s && ! { %s; }; } >/dev/null 2>&1; then
	if _said=$({ %s; } 2>&1 >/dev/null); then echo %s; exit; fi
	printf '%%s fails: %%s\n' %[4]s "$(printf '%%s\n' "${_said:-no answer}" | tail -n 1)"
fi
`

// choose also returns what is wrong with the stand-ins that are installed and were passed over.
func choose(ctx context.Context, conn hostconn.Host) (_ Engine, troubles []string, err error) {
	var text strings.Builder
	for _, e := range standIns {
		fmt.Fprintf(&text, lookScript, e.isInstalled, dockerEngine.isUsable, e.isUsable, e.Runtime)
	}
	out, err := conn.Run(ctx, conn.Script(sh.Script{Name: "the look for a container engine", Text: text.String()}))
	for line := range strings.Lines(string(out)) {
		line = strings.TrimSpace(line)
		if i := slices.IndexFunc(standIns, func(e Engine) bool { return e.Runtime == line }); i >= 0 {
			return standIns[i], troubles, err
		}
		troubles = append(troubles, line)
	}
	return dockerEngine, troubles, err
}

// IsDocker reports whether e is no stand-in.
func (e Engine) IsDocker() bool { return e.Runtime == job.RuntimeDocker }

// Name returns what people call e.
func (e Engine) Name() string { return strings.ToUpper(e.Runtime[:1]) + e.Runtime[1:] }

// Fetch pulls an image if the host lacks it.
func (e Engine) Fetch(ctx context.Context, conn hostconn.Host, name string, log func(line string)) (Image, error) {
	image, err := e.Inspect(ctx, conn, name)
	if err != nil || image.ID != "" {
		return image, err
	}
	if err := e.pull(ctx, conn, name, log); err != nil {
		return image, err
	}
	return e.Inspect(ctx, conn, name)
}

// HasStandIn reports whether a host runs images without Docker.
func HasStandIn(ctx context.Context, conn hostconn.Host) bool {
	e, err := Choose(ctx, conn)
	return err == nil && !e.IsDocker()
}

// CheckWithoutDocker is for a host whose Docker cannot be used, for the reason noDocker. It returns nil if the work
// takes any engine and the host has a stand-in. Else it adds to that reason what the host has.
func CheckWithoutDocker(ctx context.Context, conn hostconn.Host, noDocker error, takesAnyEngine bool) error {
	e, troubles, err := choose(ctx, conn)
	switch {
	case err != nil:
		return noDocker
	case e.IsDocker() && takesAnyEngine && len(troubles) > 0:
		return hint.With(fmt.Errorf("%w, and %s", noDocker, strings.Join(troubles, ", and ")),
			"have the host's admin repair that, or leave the host out with 'excluding'")
	case e.IsDocker():
		return noDocker
	case takesAnyEngine:
		return nil
	}
	return hint.With(fmt.Errorf("%w; the host has %s, which runs images, but services, builds and rollouts take Docker", noDocker, e.Name()),
		"name an image with 'fleet run --image IMAGE' or a batch's image, or leave the host out with 'excluding'")
}
