package fleet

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

// RolloutOptions say what Rollout starts, and how.
type RolloutOptions struct {
	Name string // of the container
	RolloutConfig

	GPUModel     string // part of the name of the cards that count
	GPUMemoryMiB int    // the least that they have
	Probe        ProbeOptions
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

func (r *rollout) settleOptions() error {
	refuse := func(problem, next string) error { return hint.Usage(errors.New(problem), "%s", next) }
	if err := r.settleEnv(); err != nil {
		return err
	}
	switch key, next := r.Validate(r.Name); {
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
	case r.GPUs < config.AllCards || r.Batch < 0 || r.BatchPercent < 0 || r.ReadyTimeout < 0 || r.StopTimeout < 0 || r.PullTimeout < 0:
		return refuse("a count or a time is negative", "give 0 or more")
	}
	if r.GPUs == 0 && r.GPUIDs != nil {
		r.GPUs = config.AllCards
	}
	r.ReadyTimeout, r.StopTimeout = cmp.Or(r.ReadyTimeout, config.Timeout(time.Minute)), cmp.Or(r.StopTimeout, config.Timeout(10*time.Second))
	r.PullTimeout = cmp.Or(r.PullTimeout, config.Timeout(10*time.Minute))
	return nil
}

// settleEnv reads the project's .env, and gives a name that stands alone in Env the value of the caller's shell.
func (r *rollout) settleEnv() (err error) {
	if config := r.fleet.pool.Config; config.IsProject() && !r.Stop {
		r.dotenv, err = config.JobEnv()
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
		case !r.Stop && !r.dotenv.Has(entry):
			return hint.Usage(errors.New("env: your shell has no variable "+entry), "export it, set it in .env, or write %s=VALUE", entry)
		}
	}
	r.Env = env
	return nil
}

func (r *rollout) shipsFromOneOfItsHosts() bool {
	from, _ := remote.ParseTarget(cmp.Or(r.From, remote.Local)) // a bad name is reported when it is used
	return slices.ContainsFunc(r.fleet.pool.Hosts, func(h *hosts.Host) bool {
		return strings.EqualFold(h.Target.Host, from.Host) && h.Target.Port == from.Port
	})
}
