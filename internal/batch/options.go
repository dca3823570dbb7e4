package batch

import (
	"errors"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/tree"
	"github.com/fleet/fleet/remote"
)

// Options say what to do with a batch. With none, it is started or resumed, and followed to its end.
type Options struct {
	Detach      bool // return once every task is on a host
	Status      bool // only look
	Cancel      bool // empty the queues, and stop what runs
	Pause       bool // start no more tasks until the batch is resumed
	RetryFailed bool // run failed, lost and stopped tasks again, with today's code
	Fresh       bool // cancel, and run every task again
	Mix         bool // let new tasks run with other code than the rest had
	DryRun      bool
	MaxUpload   int64 // bytes; 0 for config.DefaultMaxUpload
	// Notify is a URL that is told of the end, in the place of the configuration's.
	Notify job.Secret

	// Hosts, if not nil, returns the configuration and the set of hosts as they are now, so that the batch follows edits.
	Hosts func() (*config.Config, []remote.Target, error)
	// Observer may be nil. Warnings then go where those of SSH do.
	Observer Observer
}

// Check returns a usage error if the options contradict each other.
func (o Options) Check() error {
	modes := 0
	for _, isSet := range []bool{o.Status, o.Cancel, o.Pause, o.Fresh, o.RetryFailed} {
		if isSet {
			modes++
		}
	}
	if modes > 1 || o.Detach && o.needsNoCode() {
		return hint.Usage(errors.New("these flags contradict each other"),
			"give one of --status, --cancel, --pause, --fresh and --retry-failed; --detach goes with the last two")
	}
	if o.Mix && (o.needsNoCode() || o.Fresh) {
		return hint.Usage(errors.New("--mix goes with none of --status, --cancel, --pause and --fresh"), "leave one of them out")
	}
	if o.Notify != "" && o.needsNoCode() {
		return hint.Usage(errors.New("--notify goes with none of --status, --cancel and --pause"), "give it when you start or resume the batch")
	}
	return nil
}

// needsNoCode reports whether the options only concern the tasks that the hosts have.
func (o Options) needsNoCode() bool { return o.Status || o.Cancel || o.Pause }

// ErrSudo refuses a batch on hosts that are used through sudo.
var ErrSudo = hint.Usage(errors.New("batch does not take --sudo: its workers run with nobody there to give a password"),
	"have the login added to the docker group, or run the tasks bare")

func (o Options) withDefaults(pool *hosts.Pool) Options {
	if o.Observer == nil {
		o.Observer = warningsOnly(pool.Options.SSH.Warn)
	}
	if o.Hosts == nil {
		o.Hosts = func() (*config.Config, []remote.Target, error) {
			var targets []remote.Target
			for _, h := range pool.Hosts {
				targets = append(targets, h.Target)
			}
			return new(*pool.Config), targets, nil
		}
	}
	return o
}

// An Observer hears how a batch goes. Warn is called from many goroutines.
type Observer interface {
	Warn(message string)
	BatchStarted(name string, tasks, hosts int)
	WouldUpload(tree.Listing) // in a dry run
	TaskChanged(Task)
	BatchProgress(Progress)
}

// warningsOnly is the Observer that passes warnings to a function, which may be nil.
type warningsOnly func(message string)

func (warn warningsOnly) Warn(message string) {
	if warn != nil {
		warn(message)
	}
}

func (warningsOnly) BatchStarted(string, int, int) {}
func (warningsOnly) WouldUpload(tree.Listing)      {}
func (warningsOnly) TaskChanged(Task)              {}
func (warningsOnly) BatchProgress(Progress)        {}
