// Package docker is the client's side of a host's Docker: images, logins, and containers as jobs.
package docker

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

var (
	//go:embed list.sh
	listScript string
	//go:embed stop.sh
	stopScript string
	//go:embed halt.sh
	haltScript string
	//go:embed remove.sh
	removeScript string
)

// Manager manages containers as jobs.
type Manager struct{}

// Kind implements hostconn.Manager.
func (Manager) Kind() string { return job.KindContainer }

// ListScript implements hostconn.Manager.
func (Manager) ListScript() (name, text string) {
	return "docker ps", container.InventoryScript + listScript
}

// ReadList implements hostconn.Manager. A host without Docker has no containers.
func (Manager) ReadList(host hostconn.Host, out []byte, err error) ([]job.Job, error) {
	if timeout := new(remote.TimeoutError); errors.As(err, &timeout) {
		return nil, hint.With(err, "try 'docker ps' on the host")
	} else if err != nil {
		return nil, err
	}
	lines := strings.Split(string(out), "\n")
	inventory := container.ParseInventory(lines)
	err = inventory.Err()
	switch {
	case !inventory.HasDocker():
		return nil, nil
	case err != nil && inventory.Access != container.Broken && !slices.Contains(lines, "has-run"):
		return nil, hostconn.CannotSee(fmt.Errorf("containers are not listed: %w; %s", err, hint.Of(err)))
	case err != nil:
		return nil, err
	}
	me := job.NewPerson(strings.TrimPrefix(lines[0], "login "), host.Owner)
	stopped := map[string]bool{}
	for _, line := range lines {
		if id, ok := strings.CutPrefix(line, "stopped "); ok {
			stopped[id] = true
		}
	}
	var jobs []job.Job
	for _, c := range inventory.Containers {
		marks := container.StopMarks{Stopped: stopped[c.ID], Killed: stopped[c.ID+".killed"], TimedOut: stopped[c.ID+".timed-out"]}
		marks.Yielded, marks.Outgrown = stopped[c.ID+".yielded"], stopped[c.ID+".outgrown"]
		marks.Strayed, marks.Idle = stopped[c.ID+".strayed"], stopped[c.ID+".idle"]
		marks.Stopped = marks.Stopped || marks.Idle
		jobs = append(jobs, inventory.Describe(c, me, marks))
	}
	return jobs, nil
}

// A label can hold anything, and the id becomes part of a path.
var safeID = regexp.MustCompile(`^[0-9a-z]+$`)

// Stop implements hostconn.Manager.
func (Manager) Stop(ctx context.Context, host hostconn.Host, jobs []job.Job, grace time.Duration) error {
	var ids []string
	for _, j := range jobs {
		if j.Managed && safeID.MatchString(j.ID) {
			ids = append(ids, j.ID)
		}
	}
	_, err := host.Run(ctx, host.Script(sh.Script{
		Name: "docker stop", Text: stopScript, Args: job.Handles(jobs), Timeout: grace + time.Minute,
		Vars: []sh.Var{sh.Grace(grace), {Name: "job_ids", Value: strings.Join(ids, " ")}},
	}))
	return err
}

// Halt returns a script that stops the job with that id once it has started. It
// leaves alone a job that is being stopped already, which may have more grace.
func Halt(id string, grace time.Duration) sh.Script {
	return sh.Script{
		Name: "docker stop", Text: haltScript + stopScript, Timeout: grace + 6*time.Minute, // Compose has five to start it
		Vars: []sh.Var{sh.Grace(grace), {Name: "job_ids", Value: id}},
	}
}

// Remove implements hostconn.Manager.
func (Manager) Remove(ctx context.Context, host hostconn.Host, jobs []job.Job) error {
	_, err := host.Run(ctx, host.Script(sh.Script{Name: "docker rm", Text: removeScript, Args: job.Handles(jobs), Timeout: 10 * time.Minute}))
	return err
}

// DropRestartPolicy keeps a stopped container from coming back with dockerd, on cards that others have by then.
func DropRestartPolicy(ctx context.Context, conn *remote.Conn, container string) error {
	_, err := conn.Run(ctx, sh.Script{
		Name: "docker update", Args: []string{container},
		Text: `docker update --restart=no "$1" || ! docker container inspect "$1" 2>/dev/null`,
	})
	return err
}
