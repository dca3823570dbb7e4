//go:build linux

package prepare

import (
	"context"
	"errors"
	"os/exec"
	"strings"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/runtime/compose"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/job"
)

const maxDocument = 16 << 20

var errHugeDocument = errors.New("the rendered project is larger than 16 MiB")

func render(ctx context.Context, order protocol.Render) (protocol.Rendered, error) {
	// Asking first whether there is such a command would cost nearly as much as the render.
	rendered, err := renderWith(ctx, order, "docker", "compose")
	if err != nil {
		return rendered, err
	}
	if rendered.Refused && !hasComposePlugin(ctx) {
		if _, err := exec.LookPath("docker-compose"); err != nil {
			return protocol.Rendered{}, nil //nolint:nilerr // the result says that there is no Compose
		}
		rendered, err = renderWith(ctx, order, "docker-compose")
	}
	if strings.Contains(string(rendered.Document), "runtime: ") {
		names, _ := docker.Call(ctx, "info", "--format", "{{range $name, $_ := .Runtimes}}{{$name}} {{end}}") // none means unknown
		rendered.Runtimes = strings.Fields(names)
	}
	return rendered, err
}

func hasComposePlugin(ctx context.Context) bool {
	_, err := docker.Call(ctx, "compose", "version")
	return err == nil
}

func renderWith(ctx context.Context, order protocol.Render, command ...string) (protocol.Rendered, error) {
	var args []string
	for _, file := range order.Files {
		args = append(args, "-f", file)
	}
	order.Project.Command = command
	cmd := cancellable(compose.Command(ctx, order.Project, append(args, "config")...))
	var stdout, stderr cappedText
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	if stdout.overflowed {
		return protocol.Rendered{}, errHugeDocument
	}
	rendered := protocol.Rendered{Command: command, Stderr: job.Text(stderr.text)}
	// A docker that has no such command may print its help, and succeed.
	rendered.Refused = err != nil || !strings.Contains(string(stdout.text), "services:")
	if !rendered.Refused {
		rendered.Document = job.Text(stdout.text)
	}
	return rendered, nil
}

type cappedText struct {
	text       []byte
	overflowed bool
}

func (c *cappedText) Write(p []byte) (int, error) {
	if len(c.text)+len(p) > maxDocument {
		c.overflowed = true
		return 0, errHugeDocument
	}
	c.text = append(c.text, p...)
	return len(p), nil
}
