package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/internal/tree"
)

const (
	// DefaultPerHost is the most jobs with cards that a deploy starts on a host.
	DefaultPerHost = 10
	// FirstPort is where a notebook on card 0 is published; other cards add their index.
	FirstPort = 4440
)

// Options say what a deploy starts.
type Options struct {
	Service string
	Script  string   // "" runs the service's own command, as a notebook
	Args    []string // of the script, or in place of the command
	Env     []string // NAME=VALUE
	Files   []string // more compose files; relative ones start at the project's root
	NoDeps  bool

	// GPUs is what each job needs. A Count of 0 means 1, unless NoGPU is set.
	GPUs  gpuprobe.Request
	NoGPU bool
	Probe hosts.ProbeOptions
	launch.Turn

	PerHost int // the most jobs on a host; 0 for DefaultPerHost, 1 with NoGPU, or no limit with Total
	Total   int // if not 0, start exactly so many jobs or none
	Wait    bool
	DryRun  bool
	// Notify is a URL that is told of each job's end, in the place of the configuration's.
	Notify job.Secret
	// OnUpload, if not nil, is told in a dry run what would be uploaded.
	OnUpload func(tree.Listing)

	NoCache, Pull, BuildSSH bool
	BuildOn                 string // the one host that builds, and whose images all others get

	Port   int    // the first to try for a notebook; 0 for FirstPort plus its card's index
	Bind   string // "" for the host's loopback
	NoPort bool
	Token  string // JUPYTER_TOKEN; "" for the project's own, or else a random one
}

func (o Options) withDefaults() (Options, error) {
	if o.PerHost < 0 || o.Total < 0 || o.GPUs.Count < 0 {
		return o, hint.Usage(errors.New("a count is negative"), "give 1 or more")
	}
	switch {
	case o.ShareMiB > 0 && o.Total == 0:
		o.PerHost = cmp.Or(o.PerHost, 1) // a card has room for many
	case o.Total > 0:
		o.PerHost = cmp.Or(o.PerHost, o.Total)
	case o.NoGPU:
		o.PerHost = cmp.Or(o.PerHost, 1)
	default:
		o.PerHost = cmp.Or(o.PerHost, DefaultPerHost)
	}
	o.Bind = cmp.Or(o.Bind, "127.0.0.1")
	if net.ParseIP(o.Bind) == nil {
		return o, hint.Usage(fmt.Errorf("%q is not an IP address", o.Bind), "--bind takes one of the host's, or 0.0.0.0 for all")
	}
	o.GPUs.Count = max(o.GPUs.Count, 1)
	if o.NoGPU {
		o.GPUs = gpuprobe.Request{}
	}
	if o.GPUs.Indexes != nil && len(o.GPUs.Indexes) < o.GPUs.Count {
		err := fmt.Errorf("a job needs %d cards, but --gpu-ids names only %d", o.GPUs.Count, len(o.GPUs.Indexes))
		return o, hint.Usage(err, "name more, or lower --gpus")
	}
	return o, o.Check(o.GPUs.Count)
}

// policy is to fill every host, as far as Total or the configured limit allows.
func (o Options) policy(limits config.Limits) (placement.Policy, error) {
	policy := placement.Policy{Strategy: placement.Spread, PerHost: o.PerHost, Jobs: o.Total, AllOrNone: o.Total > 0}
	if o.NoGPU {
		return policy, nil
	}
	if limits.MaxGPUs > 0 {
		policy.Jobs = cmp.Or(o.Total, limits.MaxGPUs/o.GPUs.Count)
	}
	return policy, limits.CheckCards(o.GPUs.Count * max(o.Total, 1))
}

func (o Options) needs() job.Needs {
	needs := placement.NeedsOf(o.GPUs)
	if o.Script == "" && !o.NoPort {
		needs.Port = &job.PortNeed{First: cmp.Or(o.Port, FirstPort), PlusIndex: o.Port == 0}
	}
	return needs
}
