package batch

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

// An Outcome is how a batch stood when the client left it.
type Outcome struct {
	Name    string
	Results string // the local folder
	Tasks   []Task
	Scripts []string // that a dry run would hand to a scheduler
	Hosts   []hosts.Result[struct{}]
	// IsPaused says that some tasks wait for the batch to be resumed.
	IsPaused bool
}

const stopGrace = 10 * time.Second

// A batch is one run of the engine: it expands the file, finds what is left to do, submits, follows and fetches.
type batch struct {
	Options
	pool       *hosts.Pool
	file       *File
	notify     job.Notify
	code       *code
	home       home
	taskDefs   []*taskDef
	dispatcher dispatcher
	following  atomic.Bool

	mu           sync.Mutex
	config       *config.Config
	batchHosts   []*batchHost
	planLocation spool.PlanLocation
	tasks        []*task
	ids          map[string]bool
	user         string
	scripts      []string // of a dry run
	directState
}

// A dispatcher gets a batch's tasks to cards, and knows what has become of them.
// There is one for hosts with cards of their own, and one for a cluster's scheduler.
type dispatcher interface {
	// open connects, and learns the batch's round and what the hosts have of it.
	open(ctx context.Context) error
	// remoteFolders returns the folders that each_remote names; nil if no host answers.
	remoteFolders(ctx context.Context) (map[string]bool, error)
	// tasksAreKnown is called once the batch has its tasks.
	tasksAreKnown()
	// cancel stops the tasks that wait or run.
	cancel(ctx context.Context) error
	// pause keeps the tasks that wait from starting, until the next submit.
	pause(ctx context.Context) error
	// isPaused reports whether some tasks wait for that. It needs the batch's lock.
	isPaused() bool
	// submit hands over the tasks that are left to do, or plans that in a dry run.
	submit(ctx context.Context) error
	// follow fetches results until the batch is over, or with Detach until it can go on alone.
	follow(ctx context.Context) error
	// describe returns how a task stands. It needs the batch's lock.
	describe(t *task) Task
	// results returns how it went on each host, and what is left of err, which ended the run. It needs the batch's lock.
	results(err error) ([]hosts.Result[struct{}], error)
	close(ctx context.Context)
}

func (b *batch) change(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *batch) submits() bool { return !b.needsNoCode() && !b.DryRun }

// Run does with a batch what options say. A usage error comes with no Outcome.
func Run(ctx context.Context, pool *hosts.Pool, file *File, options Options) (*Outcome, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	if pool.Options.Sudo {
		return nil, ErrSudo
	}
	notify, err := pool.Config.NotifyWith(options.Notify)
	if err != nil {
		return nil, err
	}
	b := &batch{Options: options.withDefaults(pool), pool: pool, file: file, notify: notify, ids: map[string]bool{}}
	if file.submission != nil {
		b.Hosts = file.withinCards(b.Hosts)
	}
	if err := b.chooseDispatcher(); err != nil {
		return nil, err
	}
	defer b.dispatcher.close(ctx)
	if err := b.readProject(); err != nil {
		return nil, err
	}
	// Inputs that depend on the hosts' folders are not known yet.
	if file.EachRemote == "" {
		if err := b.freeze(); err != nil {
			return nil, err
		}
	}
	err = b.run(ctx)
	if hint.IsUsage(err) {
		return nil, err
	}
	outcome, err := b.outcome(err)
	if err != nil {
		return outcome, err
	}
	return outcome, b.fetchCommon(ctx)
}

// chooseDispatcher reads the configuration, and refuses a file that its hosts could never run.
func (b *batch) chooseDispatcher() error {
	cfg, targets, err := b.Hosts()
	if err != nil {
		return err
	}
	b.config = cfg
	b.home = home(ResultsDir(cfg.Root, b.file.Name))
	for _, target := range targets {
		b.batchHosts = append(b.batchHosts, &batchHost{batch: b, target: target, wanted: true})
	}
	scheduler, err := b.pool.Scheduler()
	if err != nil {
		return err
	}
	if scheduler == nil {
		b.ledger = ledger{}
		b.dispatcher = directDispatcher{b}
		return b.file.checkCardLimit(cfg.Limits.MaxGPUs)
	}
	b.dispatcher = &schedulerDispatcher{batch: b, scheduler: scheduler, login: b.batchHosts[0], submissions: map[int]backend.Submission{}}
	return b.file.checkForCluster(scheduler.Capabilities())
}

func (b *batch) run(ctx context.Context) error {
	if err := b.dispatcher.open(ctx); err != nil {
		return err
	}
	if b.file.EachRemote != "" {
		if err := b.expandRemote(ctx); err != nil {
			return err
		}
	}
	b.makeTasks()
	b.dispatcher.tasksAreKnown()
	if (b.Cancel || b.Fresh) && !b.DryRun {
		if err := b.dispatcher.cancel(ctx); err != nil {
			return err
		}
	}
	if b.Pause && !b.DryRun {
		return b.dispatcher.pause(ctx)
	}
	if b.needsNoCode() {
		return nil
	}
	if err := b.dispatcher.submit(ctx); err != nil || b.DryRun {
		return err
	}
	return b.dispatcher.follow(ctx)
}

func (b *batch) outcome(runErr error) (*Outcome, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	results, err := b.dispatcher.results(runErr)
	o := &Outcome{Name: b.file.Name, Results: string(b.home), Tasks: make([]Task, len(b.tasks)), Scripts: b.scripts, Hosts: results}
	for i, t := range b.tasks {
		o.Tasks[i] = b.dispatcher.describe(t)
	}
	o.IsPaused = b.dispatcher.isPaused()
	return o, err
}
