package gpuprobe

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe/internal/amd"
	"github.com/fleet/fleet/gpuprobe/internal/nvidia"
	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/sh"
)

var (
	//go:embed probe.sh
	probeScript string
	//go:embed holders.sh
	holdersScript string
)

const (
	defaultTimeout = 10 * time.Second
	maxProbeOutput = 32 << 20
)

// Options steer a probe. The zero value is the default.
type Options struct {
	// Timeout is how long to wait for nvidia-smi and Docker; 0 means 10 seconds.
	Timeout time.Duration
	// AllowGPUs are the indexes of the only cards that may be used; nil allows all.
	AllowGPUs []int
	// IgnoreContainers are globs on the names and images of containers that hold
	// only the cards they compute on; nil means the known monitors.
	IgnoreContainers []string
	// Exec asks every running container for its device nodes.
	Exec bool
	// RemoteDir is where the login's uploads lie; "" means ~/.fleet.
	RemoteDir string
	// Ports lists the TCP ports that something listens on, which takes a host with much memory a moment.
	Ports bool
	// NoLinks leaves out how NVIDIA's cards are linked, which takes a call of nvidia-smi on a host where no job has started yet.
	NoLinks bool

	// Launching is for a caller that has the host's launch lock. The probe then removes dead
	// claims, and spends no time on measuring the load.
	Launching bool
	// LockedClaims are the paths of claims that the caller has just found locked. The probe spends no process on checking those.
	LockedClaims []string `json:"-"`
	// Scope leaves out what the caller has no use for.
	Scope Scope
}

// A Scope is how much of a host a probe looks at.
type Scope int

// The scopes.
const (
	Everything Scope = iota
	// Holders leaves out the load and the samples, and the tickets and ledgers, which the helper reads by itself.
	Holders
	// Processes leaves out Docker too. It does not tell which cards are free.
	Processes
)

func (o Options) timeout() time.Duration {
	if o.Timeout == 0 {
		return defaultTimeout
	}
	return o.Timeout
}

func (o Options) ignoredContainers() []string {
	if o.IgnoreContainers == nil {
		return knownMonitors
	}
	return o.IgnoreContainers
}

func (o Options) script() sh.Script {
	containers := "inspect"
	if o.Scope == Processes {
		containers = "none"
	} else if o.Exec {
		containers = "exec"
	}
	return hostdir.Script(o.RemoteDir, sh.Script{
		Name: "probe", Text: container.InventoryScript + holdersScript + nvidia.Script + amd.Script + probeScript + "end_with_client\nprobe",
		Vars: []sh.Var{
			{Name: "containers", Value: containers},
			{Name: "locked_claims", Value: strings.Join(o.LockedClaims, "><")},
			sh.Flag("launching", o.Launching),
			sh.Flag("links", !o.NoLinks && o.Scope != Processes),
			sh.Flag("ports", o.Ports),
			sh.Flag("brief", o.Scope != Everything),
		},
	})
}

// A Shell runs scripts on a host, as a *remote.Conn does.
type Shell interface {
	Lines(ctx context.Context, script sh.Script) iter.Seq2[string, error]
}

// Probe looks at a host, with one command. What does not answer in time makes
// cards unknown, and is no error.
func Probe(ctx context.Context, shell Shell, options Options) (Snapshot, error) {
	deadline, cancel := context.WithTimeout(ctx, options.timeout())
	defer cancel()
	var output sections
	size := 0
	for line, err := range shell.Lines(deadline, options.script()) {
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			break
		}
		if err != nil {
			return Snapshot{}, err
		}
		size += len(line) + 1
		if size > maxProbeOutput {
			return Snapshot{}, errors.New("the host's answer is larger than 32 MiB")
		}
		output.add(line)
		if output.host.whole {
			break
		}
	}
	if len(output.host.lines) == 0 {
		err := fmt.Errorf("%w in %s", sh.ErrNoAnswer, options.timeout().Round(time.Second))
		return Snapshot{}, hint.With(err, "try again with a longer --connect-timeout")
	}
	return classify(output, options)
}
