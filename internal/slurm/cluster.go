// Package slurm hands jobs to a Slurm cluster from its login node, and follows
// them with no accounting. docs/slurm.md describes what it keeps there.
package slurm

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

// Kind is the kind of the jobs that Slurm runs, and the scheduler's name in fleet.toml.
const Kind = "slurm"

//go:embed slurm.sh
var library string

// askTimeout is more than a script allows Slurm's commands.
const askTimeout = 4 * time.Minute

func script(host hostconn.Host, s sh.Script) sh.Script {
	if s.Text = library + s.Text; s.Timeout == 0 {
		s.Timeout = askTimeout
	}
	return host.Script(s)
}

// A Cluster is what a controller tells of itself.
type Cluster struct {
	Name     string // as a slug
	Login    string // that asked
	MaxArray int    // tasks; 0 if arrays are turned off
}

var (
	clusterName   = regexp.MustCompile(`(?m)^ClusterName *= *(\S+)`)
	maxArraySize  = regexp.MustCompile(`(?m)^MaxArraySize *= *(\d{1,9})`)
	maxArrayTasks = regexp.MustCompile(`(?mi)^SchedulerParameters *=.*\bmax_array_tasks=(\d{1,9})`)
)

// Describe asks the host's controller for its name and limits.
func Describe(ctx context.Context, host hostconn.Host) (Cluster, error) {
	out, err := host.Run(ctx, script(host, sh.Script{Name: "scontrol", Text: `echo "$login" && slurm scontrol show config`}))
	if err != nil {
		return Cluster{}, explainSilence(err)
	}
	return parseConfig(string(out))
}

func parseConfig(text string) (Cluster, error) {
	name := clusterName.FindStringSubmatch(text)
	if name == nil {
		return Cluster{}, hint.With(errors.New("scontrol does not name its cluster"), "check that 'scontrol show config' works there")
	}
	login, _, _ := strings.Cut(text, "\n")
	c := Cluster{Name: job.Slug(name[1]), Login: login}
	if size := maxArraySize.FindStringSubmatch(text); size != nil {
		c.MaxArray = job.Number(size[1])
	}
	if tasks := maxArrayTasks.FindStringSubmatch(text); tasks != nil && job.Number(tasks[1]) > 0 {
		c.MaxArray = min(c.MaxArray, job.Number(tasks[1]))
	}
	return c, nil
}

func explainSilence(err error) error {
	const notFound = 127
	exit, isExit := errors.AsType[*remote.ExitError](err)
	switch {
	case !isExit:
		return err
	case exit.Code == notFound:
		return hint.With(errors.New("Slurm's commands are not installed here, or not on a login shell's PATH"), //nolint:staticcheck // a name
			`name the cluster's login node, or take scheduler = "slurm" out of fleet.toml`)
	}
	return hint.With(fmt.Errorf("the Slurm controller does not answer: %w", err), "jobs go on; try again when 'squeue' works there")
}

// Pause is how long to leave the controller alone after following jobs for so long.
func Pause(followed time.Duration) time.Duration {
	return min(max(followed/10, 2*time.Second), 30*time.Second)
}
