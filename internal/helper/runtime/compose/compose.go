//go:build linux

// Package compose runs a job as one container of a Compose service.
package compose

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	startTimeout   = 5 * time.Minute
	networkTimeout = 5 * time.Minute
)

type service struct{ docker.Container }

// New implements runtime.New.
func New(dirs hostdir.Dirs, spec job.Spec) runtime.Runtime {
	return &service{docker.Container{Dirs: dirs, Spec: spec}}
}

func (s *service) Start(ctx context.Context, _ runtime.Claim) (job.Start, error) {
	if !s.Spec.Compose.SeesEveryCard {
		if err := docker.CheckCDI(ctx, s.Spec.Compose.Image, s.Spec.Assigned.Access); err != nil {
			return job.Start{}, err
		}
	}
	checkCards := func(details docker.Details) error {
		return details.CheckCards(s.Spec.Assigned.Access.ToolkitIDs, false)
	}
	start, details, err := s.StartWith(ctx, func(name string) error { return s.run(ctx, name) }, checkCards)
	if bindings := details.NetworkSettings.Ports[s.Spec.Compose.MainPort]; len(bindings) > 0 {
		start.Port = job.Number(bindings[0].HostPort)
	}
	return start, err
}

func (s *service) run(ctx context.Context, name string) error {
	project := *s.Spec.Compose
	project.Document = s.Spec.ComposeDocument()
	project.Variables = slices.Concat(project.Variables, s.Spec.ComposeVariables(name))
	args := []string{"-f", "-", "run", "-d", "-T", "--no-deps", "--service-ports", "--name", name, project.Service}
	if s.Spec.Terminal != nil {
		args = []string{"-f", "-", "up", "--no-start", "--no-deps", project.Service}
	} else if project.KeepTerminal {
		// "run -d" gives no terminal, without which a shell ends at once.
		args = []string{"-f", "-", "up", "-d", "--no-deps", project.Service}
	}
	err := WithNetworks(ctx, s.Dirs, project.Networks, func() error {
		ctx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		return docker.WithLogCap(nil, func(capLog bool) error {
			project := project
			if capLog && strings.Count(project.Document, container.LogCapKey) == 1 { // else it is in a user's text
				project.Document = strings.Replace(project.Document, container.LogCapKey, "logging", 1)
			}
			_, err := docker.Output(Command(ctx, project, args...))
			return err
		})
	})
	if err != nil || s.Spec.Terminal == nil {
		return err
	}
	return s.StartCreated(ctx, name)
}

// Command returns a call of the project's Compose. Its stdin is the project's document, which "-f -" reads.
func Command(ctx context.Context, project job.Compose, args ...string) *exec.Cmd {
	dir := string(project.Dir)
	words := slices.Concat(project.Command, []string{"-p", project.Project, "--project-directory", dir})
	if project.EnvFile != "" {
		words = append(words, "--env-file", path.Join(dir, project.EnvFile))
	}
	cmd := exec.CommandContext(ctx, words[0], append(words[1:], args...)...)
	cmd.Dir = dir
	cmd.Env = slices.Concat(os.Environ(), project.Variables, []string{
		"PWD=" + dir, "LC_ALL=C.UTF-8", "COMPOSE_IGNORE_ORPHANS=true", "COMPOSE_REMOVE_ORPHANS=false",
		"COMPOSE_HTTP_TIMEOUT=300", "BUILDKIT_PROGRESS=plain",
	})
	cmd.Stdin = strings.NewReader(project.Document)
	// docker passes SIGTERM on to its plugin, which SIGKILL would leave running.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// WithNetworks calls run, which may create these networks. Docker lets callers that race
// create several of one name, and then no container can join any of them.
func WithNetworks(ctx context.Context, dirs hostdir.Dirs, networks []string, run func() error) error {
	if NetworksExist(ctx, networks) {
		return run()
	}
	if err := claim.MakeSharedDirs(dirs); err != nil {
		return err
	}
	lock, err := flock.Open(dirs.NetworksLock(), os.O_RDONLY, flock.Exclusive, networkTimeout)
	if err != nil {
		return fmt.Errorf("cannot lock %s: %w", dirs.NetworksLock(), err)
	}
	defer lock.Close()
	if NetworksExist(ctx, networks) {
		lock.Close()
	}
	return run()
}

// NetworksExist reports whether Docker has all of these.
func NetworksExist(ctx context.Context, networks []string) bool {
	if len(networks) == 0 {
		return true
	}
	_, err := docker.Call(ctx, append([]string{"network", "inspect"}, networks...)...)
	return err == nil
}
