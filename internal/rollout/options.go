package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/remote"
)

// RolloutConfig is a [rollout.NAME] table. The name is that of a field in the Go API.
type RolloutConfig = config.Rollout

// Options say what a rollout starts, and how.
type Options struct {
	Name string // of the container
	RolloutConfig

	GPUModel     string // part of the name of the cards that count
	GPUMemoryMiB int    // the least that they have
	Probe        hosts.ProbeOptions
	Share        bool // take cards that are busy too
	Adopt        bool // replace a container that no rollout started

	Ship bool   // copy the image, in place of a pull
	From string // the host that Ship takes it from; "" for this machine

	Batch, BatchPercent int  // hosts in a wave; both 0 for all at once
	MaxFailures         *int // no wave begins once more hosts have failed; nil for no limit

	Repeat int  // 0 for once
	Cold   bool // remove the container and its image before each timed run
	Stop   bool // only stop
	DryRun bool
}

func (r *rollout) checkOptions() error {
	refuse := func(problem, next string) error { return hint.Usage(errors.New(problem), "%s", next) }
	key, next := r.Validate(r.Name)
	switch {
	case next != nil && key == "":
		return refuse(fmt.Sprintf("%q cannot name a container", r.Name), next.Error())
	case next != nil:
		return refuse(key+" has a value that cannot be used", next.Error())
	case r.Stop && (r.Ship || r.Cold || r.Repeat > 1):
		return refuse("--stop goes with none of --ship, --repeat and --cold", "leave one of them out")
	case r.Image == "" && !r.Stop:
		return refuse("rollout "+r.Name+" has no image", "give --image, or set image under [rollout."+r.Name+"] in fleet.toml")
	case r.Cold && r.Pull == config.PullNever && !r.Ship:
		return refuse("--cold removes the image, and --pull never would not bring it back", "use --pull always or --ship")
	case r.Cold && r.Ship && r.shipsFromOneOfItsHosts():
		return refuse("--cold would remove the image from the host that it is shipped from", "leave that host out with 'excluding'")
	case r.Cold && r.Batch+r.BatchPercent > 0:
		return refuse("--cold stops all hosts at once, so it does not go with --batch", "leave one of them out")
	case r.GPUs < config.AllCards || min(r.Batch, r.BatchPercent) < 0 || min(r.ReadyTimeout, r.StopTimeout, r.PullTimeout) < 0:
		return refuse("a count or a time is negative", "give 0 or more")
	}
	return nil
}

func (r *rollout) applyDefaults() {
	if r.GPUs == 0 && r.GPUIDs != nil {
		r.GPUs = config.AllCards
	}
	r.ReadyTimeout = cmp.Or(r.ReadyTimeout, config.Timeout(time.Minute))
	r.StopTimeout = cmp.Or(r.StopTimeout, config.Timeout(10*time.Second))
	r.PullTimeout = cmp.Or(r.PullTimeout, config.Timeout(10*time.Minute))
}

// readEnv reads the project's .env, and gives a name that stands alone in Env the value of the caller's shell.
func (r *rollout) readEnv() (err error) {
	if r.pool.Config.IsProject() && !r.Stop {
		r.dotenv, err = r.pool.Config.JobEnv()
		if err != nil {
			return err
		}
	}
	var env []string
	for _, entry := range r.Env {
		value, inShell := os.LookupEnv(entry)
		switch {
		case strings.Contains(entry, "="):
			env = append(env, entry)
		case inShell:
			env = append(env, entry+"="+value)
		case !r.Stop && !slices.Contains(r.dotenv.Names(), entry):
			return hint.Usage(errors.New("env: your shell has no variable "+entry), "export it, set it in .env, or write %s=VALUE", entry)
		}
	}
	r.Env = env
	return nil
}

func (r *rollout) shipsFromOneOfItsHosts() bool {
	from, _ := remote.ParseTarget(cmp.Or(r.From, remote.Local)) // a bad name is reported when it is used
	return slices.ContainsFunc(r.pool.Hosts, func(h *hosts.Host) bool {
		return strings.EqualFold(h.Target.Host, from.Host) && h.Target.Port == from.Port
	})
}
