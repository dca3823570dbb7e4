package run

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/internal/tree"
)

// Options say what a run starts.
type Options struct {
	// Command is shell text if it is one word, and else an argument list. In a
	// container it may be empty, for the container's own.
	Command []string
	Env     []string // NAME=VALUE
	Name    string   // "" for USER_run_PROGRAM_CARDS
	Timeout time.Duration

	// Terminal is set for a job that has one. A shell needs no Command.
	Terminal *job.Terminal

	// With neither of these, the job is a plain process.
	Image   string
	Service string
	Volumes []string // with Image

	// GPUs is what the job needs. A Count of 0 means 1, unless NoGPU is set.
	GPUs  gpuprobe.Request
	NoGPU bool
	Probe hosts.ProbeOptions
	launch.Turn
	// Wait holds a ticket until a host has room. Queue leaves the job with the hosts, which start it with no client.
	Wait, Queue bool
	// After names a job that must succeed first. The job is then queued on that one's host.
	After string
	// Notify is a URL that is told of the end, in the place of the configuration's.
	Notify job.Secret
	// IsHold starts no command, and only keeps the cards for the user's other jobs, until Timeout.
	IsHold bool
	DryRun bool
	// SkipStragglers makes Start return as soon as the job has started. Hosts that
	// have not answered by then are Skipped, and not waited for to learn why.
	SkipStragglers bool
	// WillAttach says that the caller follows the job as soon as it has started, which then costs no round trip.
	WillAttach bool

	// Nodes is how many hosts the job runs on, with GPUs on each. With 0 it runs on
	// one, and is told nothing of ranks.
	Nodes int
	// MasterAddr is, with Nodes, the address or name of the fleet's first host, which
	// is then rank 0, or a subnet that the ranks meet on; "" lets fleet choose.
	MasterAddr string

	// Slurm is laid over the configuration's, for a fleet that is one login node.
	Slurm job.SchedulerSettings

	Dir       string // the local folder, in the project, that the job starts in; "" for the root
	NoUpload  bool
	MaxUpload int64 // bytes; 0 for config.DefaultMaxUpload
	// OnUpload, if not nil, is told in a dry run what would be uploaded.
	OnUpload func(tree.Listing)

	repeats *repetition // set by Repeating
}

func (o Options) isShell() bool { return o.Terminal != nil && o.Terminal.IsShell }

func (o Options) spec(project string) job.Spec {
	if o.repeats != nil {
		return o.repeats.spec
	}
	spec := job.Spec{
		GivenNames: job.VariableNames(o.Env),

		Name: o.Name, Project: project, Service: cmp.Or(o.Service, "run"), Script: programOf(o.Command),
		Runtime: job.RuntimeProcess, Command: o.Command, Env: o.Env, Needs: placement.NeedsOf(o.GPUs), Timeout: o.Timeout,
		Scheduling: &job.Scheduling{SchedulerSettings: o.Slurm, Nodes: o.Nodes, MasterAddr: o.MasterAddr},
	}
	spec.Terminal = o.Terminal
	if o.isShell() {
		spec.IsLasting = true
		spec.Script = "shell"
		if o.Service == "" {
			spec.Service, spec.Script = "shell", ""
		}
		if len(o.Command) == 0 {
			spec.Command = job.Words{job.InteractiveShell()}
		}
	}
	switch {
	case o.IsHold:
		// It ends by itself just before its time is up, and so counts as done.
		seconds := max(o.Timeout-time.Second, 0).Seconds()
		spec.IsHold = true
		spec.Service = "hold"
		spec.Script = "gpus"
		spec.Command = job.Words{"sleep", strconv.FormatFloat(seconds, 'f', 0, 64)}
	case o.Service != "":
		spec.Runtime, spec.Command = job.RuntimeCompose, argv(spec.Command)
	case o.Image != "":
		spec.Runtime, spec.Command = job.RuntimeDocker, argv(spec.Command)
	}
	return o.Apply(spec)
}

var exportable = regexp.MustCompile(`^[A-Za-z_]\w*=`)

func (o Options) check() error {
	isBare := o.Image == "" && o.Service == ""
	switch {
	case isBare && !o.IsHold && !o.isShell() && strings.TrimSpace(strings.Join(o.Command, "")) == "":
		return hint.Usage(errors.New("run needs a command"), "as in: fleet run -- python train.py")
	case o.Image != "" && o.Service != "":
		return hint.Usage(errors.New("--image and --service both say what to run in"), "leave one of them out")
	case len(o.Volumes) > 0 && o.Image == "":
		return hint.Usage(errors.New("--volume goes with --image"), "a bare job sees the host's folders, and a service has its compose file")
	case slices.ContainsFunc(o.Env, func(entry string) bool { return !exportable.MatchString(entry) }):
		err := errors.New("a variable's name is not one that a shell takes")
		return hint.Usage(err, "write -e NAME=VALUE, with letters, digits and '_' in NAME")
	case o.Nodes < 0:
		return hint.Usage(errors.New("the count of nodes is negative"), "give 1 or more")
	case o.Nodes > 0 && o.Terminal != nil:
		return hint.Usage(errors.New("a job with --nodes has no one terminal"), "start it without one, and enter it with 'fleet shell JOB'")
	case o.Nodes == 0 && o.MasterAddr != "":
		return hint.Usage(errors.New("--master-addr goes with --nodes"), "add --nodes N, or leave it out")
	}
	if err := o.checkTurn(); err != nil {
		return err
	}
	if err := docker.CheckName(o.Name); o.Name != "" && err != nil {
		return hint.Usage(fmt.Errorf("%q cannot be a job's name", o.Name), "%s", err)
	}
	if err := engine.CheckImage(o.Image); o.Image != "" && err != nil {
		return hint.Usage(fmt.Errorf("%q cannot be an image's name", o.Image), "%s", err)
	}
	if key, err := (docker.Spec{Env: o.Env, Volumes: o.Volumes}).Check(); err != nil {
		return hint.Usage(fmt.Errorf("the job's %s cannot be used", key), "%s", err)
	}
	return nil
}

func (o Options) checkTurn() error {
	switch {
	case o.Wait && (o.Queue || o.After != ""):
		return hint.Usage(errors.New("--wait stays until the job starts, and --queue and --after leave it with the hosts"), "give one of them")
	case o.Retries > 0 && o.Terminal != nil:
		return hint.Usage(errors.New("a job with a terminal is not retried"), "leave --retries out")
	case o.Notify != "" && o.isShell():
		return hint.Usage(errors.New("a shell sends no news of its end"), "leave --notify out, or use 'fleet run -t'")
	case o.IsHold && o.Priority == job.Low:
		return hint.Usage(errors.New("a hold does not yield, so it cannot be low"), "leave --priority out")
	}
	return o.Check(o.GPUs.Count)
}

// checkRanks refuses what the ranks of a job could only do together, with nobody there to see to that.
func (o Options) checkRanks() error {
	switch {
	case o.Nodes > 0 && (o.Queue || o.After != ""):
		return hint.Usage(errors.New("a job with --nodes needs its client to start, so it cannot be queued"), "use --wait --detach")
	case o.Nodes > 0 && o.Retries > 0:
		return hint.Usage(errors.New("a job with --nodes needs its client to start, so it cannot be retried"),
			"leave --retries out; torchrun's --max-restarts starts its workers again")
	case o.Nodes > 0 && o.IdleTimeout > 0:
		return hint.Usage(errors.New("no host of a job with --nodes can tell that all of its cards are idle"), "leave --idle-timeout out")
	case o.Nodes > 0 && o.Priority == job.Low:
		return hint.Usage(errors.New("a job with --nodes cannot yield and go on, so it cannot be low"), "leave --priority out")
	}
	return nil
}
