package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

var podmanEngine = Engine{
	Runtime:      job.RuntimePodman,
	isInstalled:  "command -v podman",
	isUsable:     "timeout 60 podman image ls --quiet --filter reference=none",
	Inspect:      inspectInPodman,
	Fetch:        pullIfMissing(inspectInPodman, pullWithPodman),
	Check:        honoursAll,
	ExplainStart: explainPodman,
}

func inspectInPodman(ctx context.Context, conn hostconn.Host, name string) (Image, error) {
	const text = `podman image inspect --format '{{.ID}} {{.Config.User}}' -- "$1"`
	out, err := conn.Run(ctx, sh.Script{Name: "podman image inspect", Text: text, Args: []string{name}})
	if exit, failed := errors.AsType[*remote.ExitError](err); failed && strings.Contains(exit.Stderr, "image not known") {
		return Image{}, nil
	}
	if err != nil {
		return Image{}, hint.With(err, "try 'podman image ls' on the host")
	}
	id, user, _ := strings.Cut(strings.TrimSpace(string(out)), " ")
	return Image{ID: "sha256:" + id, User: user}, nil // as Docker spells it, so that a rerun finds it under either
}

func pullWithPodman(ctx context.Context, conn hostconn.Host, name string, log func(string)) error {
	// Podman would refuse a short name, or take it from any registry on its list.
	name = docker.FullReference(name)
	// Podman tells its progress on stderr.
	script := sh.Script{Name: "podman pull", Text: `podman pull -- "$1" 2>&1 >/dev/null`, Args: []string{name}, Timeout: sh.NoTimeout}
	lastLine := ""
	progress := lines.NewWriter(func(line string) {
		lastLine = line
		log(line)
	})
	err := conn.Stream(ctx, script, progress, io.Discard)
	if _, failed := errors.AsType[*remote.ExitError](err); failed {
		return hint.With(fmt.Errorf("cannot pull %s with Podman:\n%s", name, strings.TrimPrefix(lastLine, "Error: ")), "%s", afterPull(lastLine))
	}
	return err
}

// afterPull returns the next step after a pull that has failed with that message.
func afterPull(message string) string {
	switch {
	case strings.Contains(message, "insufficient UIDs or GIDs"):
		return "have the host's admin give your login ranges in /etc/subuid and /etc/subgid, and then run 'podman system migrate' there"
	case strings.Contains(message, "lsetxattr"), strings.Contains(message, "no space left"), strings.Contains(message, "quota exceeded"):
		return "Podman keeps images in your home; name a local disk as graphroot in the host's ~/.config/containers/storage.conf"
	}
	return "check the image's name and its registry, or run 'podman login' on the host"
}

func explainPodman(output string) error {
	failed := fmt.Errorf("the container did not start under Podman:\n%s", output)
	switch {
	case strings.Contains(output, "rlimit"):
		return hint.With(failed, "a rootless container cannot raise a limit above the login's own; lower ulimits, or ask the host's admin")
	case strings.Contains(output, "address already in use"):
		return hint.With(failed, "choose another port")
	}
	return hint.With(failed, "correct that, and try again")
}
