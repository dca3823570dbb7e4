//go:build linux

package prepare

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/runtime/compose"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const pollInterval = 300 * time.Millisecond

// The conditions that a dependency is waited for.
const (
	healthy   = "healthy"
	completed = "completed"
)

var anonymousVolume = regexp.MustCompile(`^[0-9a-f]{64}$`)

type dependencies struct {
	protocol.Dependencies
	dirs    hostdir.Dirs
	running map[string][]string
}

func startDependencies(ctx context.Context, dirs hostdir.Dirs, order protocol.Dependencies) protocol.DependenciesStarted {
	d := &dependencies{Dependencies: order, dirs: dirs, running: map[string][]string{}}
	started := protocol.DependenciesStarted{Running: d.running}
	if err := d.start(ctx); err != nil {
		started.Failure = job.Text(err.Error())
	}
	return started
}

func (d *dependencies) start(ctx context.Context) error {
	for _, service := range d.Services {
		if err := d.renewIfEnded(ctx, service); err != nil {
			return err
		}
	}
	// Others wait for the lock on networks, so nothing is started under it.
	if !compose.NetworksExist(ctx, d.Project.Networks) {
		if err := d.create(ctx, append([]string{"--no-recreate"}, d.Services...)...); err != nil {
			return err
		}
	}
	if err := d.up(ctx, append([]string{"-d", "--no-recreate"}, d.Services...)...); err != nil {
		return err
	}
	if err := d.await(ctx, d.Healthy, healthy); err != nil {
		return err
	}
	return d.await(ctx, d.Completed, completed)
}

func (d *dependencies) up(ctx context.Context, args ...string) error {
	_, err := docker.Output(cancellable(compose.Command(ctx, d.Project, append([]string{"-f", "-", "up"}, args...)...)))
	return err
}

func (d *dependencies) create(ctx context.Context, args ...string) error {
	return compose.WithNetworks(ctx, d.dirs, d.Project.Networks, func() error {
		return d.up(ctx, append([]string{"--no-start"}, args...)...)
	})
}

// containers returns the ids of those of a service that docker ps lists with these options.
func (d *dependencies) containers(ctx context.Context, service string, options ...string) ([]string, error) {
	ids, err := docker.Call(ctx, slices.Concat([]string{
		"ps", "-q", "-f", "label=com.docker.compose.project=" + d.Project.Project,
		"-f", "label=com.docker.compose.service=" + service, "-f", "label=com.docker.compose.oneoff=False",
	}, options)...)
	return strings.Fields(ids), err
}

// renewIfEnded notes the images of a service that runs.
func (d *dependencies) renewIfEnded(ctx context.Context, service string) error {
	running, err := d.containers(ctx, service)
	if err != nil {
		return err
	}
	if len(running) > 0 {
		// They serve only a warning, and a container may have gone meanwhile.
		images, _ := docker.Call(ctx, append([]string{"inspect", "--format", "{{.Config.Image}}"}, running...)...)
		d.running[service] = strings.Fields(images)
		return nil
	}
	ended, err := d.containers(ctx, service, "-a", "-f", "status=exited")
	if err != nil || len(ended) == 0 {
		return err
	}
	// Compose 1 hands anonymous volumes on by a field of the image that API 1.45 (Docker 26) dropped, and the containerd store never had.
	volumes, err := docker.Call(ctx, append([]string{"inspect", "--format", "{{range .Mounts}} {{.Name}} {{end}}"}, ended...)...)
	if err == nil && !slices.ContainsFunc(strings.Fields(volumes), anonymousVolume.MatchString) {
		return d.create(ctx, "--no-deps", "--force-recreate", "--renew-anon-volumes", service)
	}
	version, _ := docker.Call(ctx, "version", "--format", "{{.Server.APIVersion}}")
	if job.Number(strings.TrimPrefix(version, "1.")) >= 45 {
		d.Project.Variables = append([]string{"COMPOSE_API_VERSION=1.44"}, d.Project.Variables...)
	}
	return d.create(ctx, "--no-deps", "--force-recreate", service)
}

func (d *dependencies) await(ctx context.Context, services []string, condition string) error {
	for _, service := range services {
		ids, err := d.containers(ctx, service, "-a")
		if err != nil {
			return err
		}
		for _, id := range ids {
			if !becomes(ctx, id, condition) {
				output, _ := exec.CommandContext(ctx, "docker", "logs", "--tail", "10", id).CombinedOutput()
				return fmt.Errorf("%s\n%s has not become %s", strings.TrimRight(string(output), "\n"), service, condition)
			}
		}
	}
	return nil
}

// becomes waits for as long as a container may yet meet the condition.
func becomes(ctx context.Context, id, condition string) bool {
	const format = "{{.State.Status}} {{.State.ExitCode}} {{if .State.Health}}{{.State.Health.Status}}{{end}}"
	for {
		state, _ := docker.Call(ctx, "inspect", "--format", format, id) // one that has gone has no state
		isRunning := strings.HasPrefix(state, "running ")
		isMet := strings.HasPrefix(state+" ", "exited 0 ")
		mayBeMet := isRunning
		if condition == healthy {
			isMet = isRunning && strings.HasSuffix(state, " healthy")
			mayBeMet = isRunning && strings.HasSuffix(state, " starting")
		}
		if isMet || !mayBeMet || clock.Sleep(ctx, pollInterval) != nil {
			return isMet
		}
	}
}
