// Package slurm is the backend that hands jobs to a Slurm cluster from its login node, and follows
// them with no accounting. docs/formats.md describes what it keeps there.
package slurm

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/slurmlist"
	"github.com/fleet/fleet/remote"
)

const (
	title = slurmlist.Title
	kind  = slurmlist.Kind
)

//go:embed slurm.sh
var library string

// commandTimeout is more than a script allows Slurm's commands.
const commandTimeout = 4 * time.Minute

// A Backend manages the jobs that one login hands to one cluster.
type Backend struct {
	defaults job.SchedulerSettings

	mu        sync.Mutex
	cluster   clusterConfig // once Open has succeeded
	gresTypes map[gresQuery]string
}

var _ backend.Scheduler = (*Backend)(nil)

// New returns the backend of a login node, whose jobs ask for defaults unless they say otherwise.
func New(defaults job.SchedulerSettings) *Backend {
	return &Backend{defaults: defaults, gresTypes: map[gresQuery]string{}}
}

// Capabilities implements backend.Backend. All users of a cluster share its controller, so it is asked seldom.
func (*Backend) Capabilities() backend.Capabilities {
	return backend.Capabilities{Scheduler: title, PollInterval: 30 * time.Second}
}

// Defaults implements backend.Scheduler.
func (b *Backend) Defaults() job.SchedulerSettings { return b.defaults }

func schedulingOf(spec job.Spec) job.Scheduling {
	if spec.Scheduling == nil {
		return job.Scheduling{}
	}
	return *spec.Scheduling
}

// Open implements backend.Backend. It asks the controller for its name and limits, once.
func (b *Backend) Open(ctx context.Context, host hostconn.Host) (hostconn.Host, error) {
	if b.config().name == "" {
		out, err := host.Run(ctx, script(host, sh.Script{Name: "scontrol", Text: `echo "$login" && slurm scontrol show config`}))
		if err != nil {
			return host, explainFailure(err)
		}
		cluster, err := parseConfig(string(out))
		if err != nil {
			return host, err
		}
		b.mu.Lock()
		b.cluster = cluster
		b.mu.Unlock()
	}
	host.Site = b.Cluster().Name
	return host, nil
}

// Cluster implements backend.Scheduler.
func (b *Backend) Cluster() backend.Cluster {
	c := b.config()
	return backend.Cluster{Name: kind + "-" + c.name, Login: c.login, MaxArray: max(c.maxArray, 1)}
}

func (b *Backend) config() clusterConfig {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cluster
}

// A clusterConfig is what a controller tells of itself.
type clusterConfig struct {
	name     string // as a slug
	login    string // that asked
	maxArray int    // tasks; 0 if arrays are turned off
}

var (
	clusterName   = regexp.MustCompile(`(?m)^ClusterName *= *(\S+)`)
	maxArraySize  = regexp.MustCompile(`(?m)^MaxArraySize *= *(\d{1,9})`)
	maxArrayTasks = regexp.MustCompile(`(?mi)^SchedulerParameters *=.*\bmax_array_tasks=(\d{1,9})`)
)

func parseConfig(text string) (clusterConfig, error) {
	name := clusterName.FindStringSubmatch(text)
	if name == nil {
		return clusterConfig{}, hint.With(errors.New("scontrol does not name its cluster"), "check that 'scontrol show config' works there")
	}
	login, _, _ := strings.Cut(text, "\n")
	c := clusterConfig{name: job.Slug(name[1]), login: login}
	if size := maxArraySize.FindStringSubmatch(text); size != nil {
		c.maxArray = job.Number(size[1])
	}
	if tasks := maxArrayTasks.FindStringSubmatch(text); tasks != nil && job.Number(tasks[1]) > 0 {
		c.maxArray = min(c.maxArray, job.Number(tasks[1]))
	}
	return c, nil
}

// script returns s with the functions of slurm.sh in front.
func script(host hostconn.Host, s sh.Script) sh.Script {
	s.Text = library + s.Text
	if s.Timeout == 0 {
		s.Timeout = commandTimeout
	}
	return host.Script(s)
}

// explainFailure says why one of Slurm's commands gave no answer.
func explainFailure(err error) error {
	const notFound = 127
	exit, isExit := errors.AsType[*remote.ExitError](err)
	switch {
	case !isExit:
		return err
	case exit.Code == notFound:
		return hint.With(fmt.Errorf("%s's commands are not installed here, or not on a login shell's PATH", title),
			`name the cluster's login node, or take scheduler = "slurm" out of fleet.toml`)
	}
	return hint.With(fmt.Errorf("the Slurm controller does not answer: %w", err), "jobs go on; try again when 'squeue' works there")
}

// Wait implements backend.Backend.
func (*Backend) Wait(context.Context, hostconn.Host) (backend.Ticket, error) {
	return nil, errors.ErrUnsupported
}
