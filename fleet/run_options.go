package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
)

// RunOptions say what Run starts.
type RunOptions struct {
	// Command is shell text if it is one word, and else an argument list. In a
	// container it may be empty, for the container's own.
	Command []string
	Env     []string // NAME=VALUE
	Name    string   // "" for USER_run_PROGRAM_CARDS
	Timeout time.Duration

	// With neither of these, the job is a plain process.
	Image   string
	Service string
	Volumes []string // with Image

	// GPUs is what the job needs. A Count of 0 means 1, unless NoGPU is set.
	GPUs   gpuprobe.Request
	NoGPU  bool
	Probe  ProbeOptions
	Wait   bool
	DryRun bool
	// SkipStragglers makes Run return as soon as the job has started. Hosts that
	// have not answered by then are Skipped, and not waited for to learn why.
	SkipStragglers bool

	// Nodes is how many hosts the job runs on, with GPUs on each. With 0 it runs on
	// one, and is told nothing of ranks.
	Nodes int
	// MasterAddr is, with Nodes, the address or name of the fleet's first host, which
	// is then rank 0, or a subnet that the ranks meet on; "" lets Run choose.
	MasterAddr string

	// Slurm is laid over the configuration's, for a fleet that is one login node.
	Slurm SlurmConfig

	Dir       string // the local folder, in the project, that the job starts in; "" for the root
	NoUpload  bool
	MaxUpload int64 // bytes; 0 for DefaultMaxUpload
	// OnUpload, if not nil, is told in a dry run what would be uploaded.
	OnUpload func(Upload)
}

func (f *Fleet) newRun(options RunOptions) (*run, error) {
	r := &run{RunOptions: options, fleet: f, looks: make([]Result[gpuprobe.Snapshot], len(f.pool.Hosts)), results: make([]Result[[]Job], len(f.pool.Hosts))}
	if err := cmp.Or(r.checkBackends(), r.check(), r.checkNodes()); err != nil {
		return nil, err
	}
	if r.Service != "" {
		return r, r.loadService()
	}
	files, err := r.loadProject()
	if r.workload = (bareWorkload{r, files}); r.Image != "" {
		r.workload = imageWorkload{r, files}
	}
	return r, err
}

var exportable = regexp.MustCompile(`^[A-Za-z_]\w*=`)

func (r *run) check() error {
	if r.GPUs.Count = max(r.GPUs.Count, 1); r.NoGPU {
		r.GPUs = gpuprobe.Request{}
	}
	isBare, cards := r.Image == "" && r.Service == "", r.GPUs.Count*max(r.Nodes, 1)
	switch tooMany := r.fleet.pool.Config.Limits.CheckCards(cards); {
	case isBare && strings.TrimSpace(strings.Join(r.Command, "")) == "":
		return hint.Usage(errors.New("run needs a command"), "as in: fleet run -- python train.py")
	case r.Image != "" && r.Service != "":
		return hint.Usage(errors.New("--image and --service both say what to run in"), "leave one of them out")
	case len(r.Volumes) > 0 && r.Image == "":
		return hint.Usage(errors.New("--volume goes with --image"), "a bare job sees the host's folders, and a service has its compose file")
	case tooMany != nil && r.scheduler == nil:
		return tooMany
	case slices.ContainsFunc(r.Env, func(entry string) bool { return !exportable.MatchString(entry) }):
		return hint.Usage(errors.New("a variable's name is not one that a shell takes"), "write -e NAME=VALUE, with letters, digits and '_' in NAME")
	}
	if err := docker.CheckName(r.Name); r.Name != "" && err != nil {
		return hint.Usage(fmt.Errorf("%q cannot be a job's name", r.Name), "%s", err)
	}
	if err := docker.CheckImage(r.Image); r.Image != "" && err != nil {
		return hint.Usage(fmt.Errorf("%q cannot be an image's name", r.Image), "%s", err)
	}
	if key, err := (docker.Spec{Env: r.Env, Volumes: r.Volumes}).Check(); err != nil {
		return hint.Usage(fmt.Errorf("the job's %s cannot be used", key), "%s", err)
	}
	return nil
}

var interpreter = regexp.MustCompile(`^(python[\d.]*|bash|sh|env|uv|run|torchrun|accelerate|launch|exec|-.*|.*=.*)$`)

// program returns the word that best names the command: train, for python -u train.py.
func (r *run) program() string {
	words := r.Command
	if len(words) == 1 {
		words = strings.Fields(words[0])
	}
	for _, word := range words[:min(len(words), 6)] {
		if base := path.Base(word); !interpreter.MatchString(word) && !interpreter.MatchString(base) {
			if name := notInNames.ReplaceAllString(strings.TrimSuffix(base, path.Ext(base)), " "); len(name) <= 24 && len(strings.Fields(name)) == 1 {
				return strings.TrimSpace(name)
			}
			break
		}
	}
	return "job"
}

// shellText returns the command for a bare job.
func (r *run) shellText() string {
	if len(r.Command) > 1 {
		return sh.Quote(r.Command...)
	}
	return r.Command[0]
}

// argv returns the command for a container.
func (r *run) argv() []string {
	if len(r.Command) == 1 && strings.ContainsAny(r.Command[0], " \t\n;|&<>()$`\\\"'*?[~=#") {
		return []string{"sh", "-c", r.Command[0]}
	}
	return r.Command
}

func (r *run) loadService() error {
	options := r.fleet.pool.Config.ComposeOptions()
	options.Service, options.Args, options.Env = r.Service, r.argv(), r.Env
	project, err := compose.Load(options)
	if err != nil {
		return err
	}
	if r.Wait {
		project.ReadNow()
	}
	if r.DryRun && r.OnUpload != nil {
		r.OnUpload(project.Files())
	}
	r.workload = serviceWorkload{r, project}
	return nil
}
