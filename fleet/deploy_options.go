package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

const (
	// DefaultPerHost is the most jobs with cards that a deploy starts on a host.
	DefaultPerHost = 10
	// FirstPort is where a notebook on card 0 is published; other cards add their index.
	FirstPort = 4440
)

// DeployOptions say what Deploy starts.
type DeployOptions struct {
	Service string
	Script  string   // "" runs the service's own command, as a notebook
	Args    []string // of the script, or in place of the command
	Env     []string // NAME=VALUE
	Files   []string // more compose files; relative ones start at the project's root
	NoDeps  bool

	// GPUs is what each job needs. A Count of 0 means 1, unless NoGPU is set.
	GPUs  gpuprobe.Request
	NoGPU bool
	Probe ProbeOptions

	PerHost int // the most jobs on a host; 0 for DefaultPerHost, 1 with NoGPU, or no limit with Total
	Total   int // if not 0, start exactly so many jobs or none
	Wait    bool
	DryRun  bool
	// OnUpload, if not nil, is told in a dry run what would be uploaded.
	OnUpload func(Upload)

	NoCache, Pull, BuildSSH bool
	BuildOn                 string // the one host that builds, and whose images all others get

	Port   int    // the first to try for a notebook; 0 for FirstPort plus its card's index
	Bind   string // "" for the host's loopback
	NoPort bool
	Token  string // JUPYTER_TOKEN; "" for the project's own, or else a random one
}

func (f *Fleet) newDeploy(options DeployOptions) (*deploy, error) {
	d := &deploy{DeployOptions: options, fleet: f, launch: job.NewID(), maxJobs: options.Total}
	if err := d.settleOptions(); err != nil {
		return nil, err
	}
	o := f.pool.Config.ComposeOptions()
	o.Service, o.Script, o.Args, o.Env, o.Files, o.NoDeps = d.Service, d.Script, d.Args, d.Env, d.Files, d.NoDeps
	o.NoCache, o.Pull, o.BuildSSH = o.NoCache || d.NoCache, d.Pull, d.BuildSSH
	var err error
	d.project, err = compose.Load(o)
	if err != nil {
		return nil, err
	}
	if d.Wait {
		d.project.ReadNow()
	}
	if d.DryRun && d.OnUpload != nil {
		d.OnUpload(d.project.Files())
	}
	if logf, names := f.pool.Options.SSH.Logf, d.project.CallerVariables(); logf != nil && len(names) > 0 {
		logf("passing on from your shell: %v", names)
	}
	if d.BuildOn != "" {
		h, err := f.pool.Lookup(d.BuildOn)
		if err != nil {
			return nil, err
		}
		d.builder = &builder{site: site{Host: h, deploy: d}}
	}
	for _, h := range f.pool.Hosts {
		d.sites = append(d.sites, &site{Host: h, deploy: d})
	}
	return d, nil
}

func (d *deploy) settleOptions() error {
	switch {
	case d.Total > 0:
		d.PerHost = cmp.Or(d.PerHost, d.Total)
	case d.NoGPU:
		d.PerHost = cmp.Or(d.PerHost, 1)
	default:
		d.PerHost = cmp.Or(d.PerHost, DefaultPerHost)
	}
	if d.Bind = cmp.Or(d.Bind, "127.0.0.1"); net.ParseIP(d.Bind) == nil {
		return hint.Usage(fmt.Errorf("%q is not an IP address", d.Bind), "--bind takes one of the host's, or 0.0.0.0 for all")
	}
	if d.PerHost < 0 || d.Total < 0 || d.GPUs.Count < 0 {
		return hint.Usage(errors.New("a count is negative"), "give 1 or more")
	}
	if d.NoGPU {
		d.GPUs = gpuprobe.Request{}
		return nil
	}
	d.GPUs.Count = max(d.GPUs.Count, 1)
	if d.GPUs.Indexes != nil && len(d.GPUs.Indexes) < d.GPUs.Count {
		return hint.Usage(fmt.Errorf("a job needs %d cards, but --gpu-ids names only %d", d.GPUs.Count, len(d.GPUs.Indexes)), "name more, or lower --gpus")
	}
	limits := d.fleet.pool.Config.Limits
	if limits.MaxGPUs > 0 {
		d.maxJobs = cmp.Or(d.Total, limits.MaxGPUs/d.GPUs.Count)
	}
	return limits.CheckCards(d.GPUs.Count * max(d.Total, 1))
}
