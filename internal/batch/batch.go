package batch

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/tree"
	"github.com/fleet/fleet/remote"
)

// Options say what to do with a batch. With none, it is started or resumed, and followed to its end.
type Options struct {
	Detach      bool // return once every task is on a host
	Status      bool // only look
	Cancel      bool // empty the queues, and stop what runs
	RetryFailed bool // run failed, lost and stopped tasks again, with today's code
	Fresh       bool // cancel, and run every task again
	Mix         bool // let new tasks run with other code than the rest had
	DryRun      bool
	MaxUpload   int64 // bytes; 0 for config.DefaultMaxUpload

	// Hosts returns the configuration and the set of hosts, as they are now.
	Hosts    func() (*config.Config, []remote.Target, error)
	Observer Observer
}

// An Observer hears how a batch goes. Warn is called from many goroutines.
type Observer interface {
	Warn(message string)
	BatchStarted(name string, tasks, hosts int)
	WouldUpload(tree.Listing) // in a dry run
	TaskChanged(Task)
	BatchProgress(Progress)
}

// An Outcome is how a batch stood when the client left it.
type Outcome struct {
	Name    string
	Results string // the local folder
	Tasks   []Task
	Scripts []string // that a dry run would hand to sbatch
	Hosts   []hosts.Result[struct{}]
}

const stopGrace = 10 * time.Second

type batch struct {
	Options
	pool *hosts.Pool
	file *File
	code *code
	home home

	isOnCluster bool
	needsCode   bool // some task is to run with today's
	following   atomic.Bool
	fetched     bell

	mu      sync.Mutex
	config  *config.Config
	sites   []*site
	ledger  ledger
	news    int // counts the reports that had any
	head    spool.Head
	tasks   []*task
	ids     map[string]bool
	partial bool // a silent host may have folders for more tasks
	user    string
	doubt   string // why a task with no hop may have run all the same
}

func (b *batch) change(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *batch) submits() bool { return !b.Status && !b.Cancel && !b.DryRun }

func (b *batch) limits() gpuprobe.Limits { return b.config.Limits.Load() }

// Run does with a batch what options say. A usage error comes with no Outcome.
func Run(ctx context.Context, pool *hosts.Pool, file *File, options Options) (*Outcome, error) {
	b := &batch{Options: options, pool: pool, file: file, ledger: ledger{}, ids: map[string]bool{}}
	defer b.close()
	if file.submission != nil {
		b.Hosts = file.withinCards(b.Hosts)
	}
	recipes, err := b.readProject()
	// Inputs that depend on the hosts' folders are not known before.
	if err == nil && file.EachRemote == "" {
		err = b.freeze()
	}
	if err != nil {
		return nil, err
	}
	run := b.runOnHosts
	if b.isOnCluster {
		run = b.newCluster().run
	}
	outcome, err := run(ctx, recipes)
	if err == nil {
		err = b.fetchCommon(ctx)
	}
	return outcome, err
}

func (b *batch) runOnHosts(ctx context.Context, recipes []*recipe) (*Outcome, error) {
	err := b.gather(ctx)
	if err == nil {
		err = b.makeTasks(recipes)
	}
	if err == nil && b.file.EachRemote != "" {
		err = b.freeze()
	}
	if err == nil && (b.Cancel || b.Fresh) && !b.DryRun {
		b.cancel(ctx)
	}
	if err == nil && !b.Status && !b.Cancel {
		err = b.submit(ctx)
	}
	if hint.IsUsage(err) {
		return nil, err
	}
	if err == nil && b.submits() {
		b.follow(ctx)
	}
	return b.outcome(), err
}

func (b *batch) close() {
	var closing sync.WaitGroup
	for _, s := range b.sites {
		closing.Go(func() { s.drop(s.err) })
	}
	closing.Wait()
}

func (b *batch) cancel(ctx context.Context) {
	if others := b.busyButNotNamed(); others != "" {
		b.Observer.Warn(fmt.Sprintf("the tasks on %s go on; 'fleet on %[1]s' cancels them there", others))
	}
	b.eachSite(func(s *site) bool { return s.wanted && s.session != nil && s.spoolID != "" }, func(s *site) error {
		s.step("stop")
		if err := s.session.Stop(ctx, stopGrace); err != nil {
			return err
		}
		return s.ask(ctx, new(spool.Orders))
	})
}

// busyButNotNamed returns the hosts outside the set on which tasks wait or run, as a SET.
func (b *batch) busyButNotNamed() string {
	busy := map[string]bool{}
	for id := range b.ledger {
		if h := b.ledger.last(id); h.is(spool.Queued, spool.Running) {
			busy[h.To.Spool] = true
		}
	}
	var names []string
	for _, s := range b.sites {
		if !s.wanted && busy[s.spoolID] {
			names = append(names, s.target.Name)
		}
	}
	return strings.Join(names, ",")
}
