// Package engine chooses the program that runs images on a host, and has it get an image.
// What starts the container is the helper's runtime of the same name.
package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/apptainer"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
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
	Inspect inspectFunc
	// Fetch returns the image that a job of that name is to run in. If it has to pull, it passes on the engine's lines.
	Fetch fetchFunc
	// Check returns why the engine cannot run a container as it is described.
	Check func(job.Container) error
	// ExplainStart turns what a failed start printed into an error with a next step.
	ExplainStart func(output string) error
}

// An Image is one that an engine has. The zero value is none.
type Image struct {
	ID   string // one word, which names the same content for good
	User string // that it runs as; "" for root
	// Defaults are set by an engine that leaves it to fleet to honour them.
	Defaults job.ImageDefaults
	Warning  string
}

type (
	inspectFunc = func(ctx context.Context, conn hostconn.Host, name string) (Image, error)
	pullFunc    = func(ctx context.Context, conn hostconn.Host, name string, log func(line string)) error
	fetchFunc   = func(ctx context.Context, conn hostconn.Host, name string, log func(line string)) (Image, error)
)

func honoursAll(job.Container) error { return nil }

// CheckImage returns what to do about a name that no engine takes.
func CheckImage(name string) error {
	if apptainer.IsFile(name) {
		return nil
	}
	if err := apptainer.CheckName(name); err != nil {
		return err
	}
	return docker.CheckImage(name)
}

// standIns take Docker's place where that cannot be used, the first before the others.
var standIns = []Engine{podmanEngine, newApptainer(protocol.SIFRequest{})}

// Choose returns the engine of a host: Docker if the login can use it, and else the first stand-in that it can.
// With none of them it is Docker too, whose errors say what is wrong.
func Choose(ctx context.Context, conn hostconn.Host) (Engine, error) {
	chosen, _, err := Look(ctx, conn)
	return chosen, err
}

// For returns the engine that runs an image on a host. On a cluster that is Apptainer, which may come with one of these modules.
func For(ctx context.Context, h *hosts.Host, conn hostconn.Host, image string, modules []string) (Engine, error) {
	switch {
	case !h.Backend.Capabilities().Docker:
		return newApptainer(protocol.SIFRequest{IsLoginNode: true, Modules: modules}), nil
	case !apptainer.IsFile(image) && !apptainer.IsID(image):
		return Choose(ctx, conn)
	}
	found, err := conn.Run(ctx, conn.Script(sh.Script{Name: lookName, Text: apptainer.Library + `! find_apptainer || echo "$apptainer"`}))
	if err == nil && len(found) == 0 {
		err = hosts.Skip(errNoApptainer)
	}
	return newApptainer(protocol.SIFRequest{}), err
}

const lookName = "the look for a container engine"

// lookScript takes a stand-in's tests with Docker's between them, and its name. It prints that name, or else why it is of no use.
const lookScript = `if { %s && ! { %s; }; } >/dev/null 2>&1; then
	if _out=$({ %s; } 2>&1 >/dev/null); then echo %s; exit; fi
	printf '%%s fails: %%s\n' %[4]s "$(printf '%%s\n' "${_out:-no answer}" | tail -n 1)"
fi
`

// Look is Choose, and also returns what is wrong with the stand-ins that are installed and were passed over.
func Look(ctx context.Context, conn hostconn.Host) (_ Engine, troubles []string, err error) {
	var text strings.Builder
	text.WriteString(apptainer.Library)
	for _, e := range standIns {
		fmt.Fprintf(&text, lookScript, e.isInstalled, dockerEngine.isUsable, e.isUsable, e.Runtime)
	}
	out, err := conn.Run(ctx, conn.Script(sh.Script{Name: lookName, Text: text.String()}))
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

// pullIfMissing returns a Fetch that takes the host's image, if it has one of that name.
func pullIfMissing(inspect inspectFunc, pull pullFunc) fetchFunc {
	return func(ctx context.Context, conn hostconn.Host, name string, log func(line string)) (Image, error) {
		image, err := inspect(ctx, conn, name)
		if err != nil || image.ID != "" {
			return image, err
		}
		if err := pull(ctx, conn, name, log); err != nil {
			return image, err
		}
		return inspect(ctx, conn, name)
	}
}

// CheckWithoutDocker is for a host whose Docker cannot be used, for the reason noDocker. It returns nil if the work
// takes any engine and the host has a stand-in. Else it adds to that reason what the host has.
func CheckWithoutDocker(ctx context.Context, conn hostconn.Host, noDocker error, takesAnyEngine bool) error {
	e, troubles, err := Look(ctx, conn)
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
