// Package engine chooses the program that runs images on a host, and has it get an image.
// What starts the container is the helper's runtime of the same name.
package engine

import (
	"context"
	"fmt"
	"strings"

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
var standIns = []Engine{}

// Choose returns the engine of a host: Docker if the login can use it, and else the first stand-in that it can.
// With none of them it is Docker too, whose errors say what is wrong.
func Choose(ctx context.Context, conn hostconn.Host) (Engine, error) {
	var text strings.Builder
	for _, e := range standIns {
		fmt.Fprintf(&text, "if { %s && ! { %s; } && %s; } >/dev/null 2>&1; then echo %s; exit; fi\n",
			e.isInstalled, dockerEngine.isUsable, e.isUsable, e.Runtime)
	}
	out, err := conn.Run(ctx, conn.Script(sh.Script{Name: "the look for a container engine", Text: text.String()}))
	for _, e := range standIns {
		if e.Runtime == strings.TrimSpace(string(out)) {
			return e, err
		}
	}
	return dockerEngine, err
}

// IsDocker reports whether e is no stand-in.
func (e Engine) IsDocker() bool { return e.Runtime == job.RuntimeDocker }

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
