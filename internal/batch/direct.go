package batch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/origin"
	"github.com/fleet/fleet/internal/spool"
)

// directState is the part of a batch that only hosts with cards of their own have.
type directState struct {
	needsCode bool // some task is to run with today's
	fetched   wakeup

	newsOrder *spool.News // nil if the spools are to keep the one that they have
	notifier  *batchHost  // set once this client has seen the end

	ledger    ledger
	news      int // counts the reports that had any
	wasPaused bool
	partial   bool   // a silent host may have folders for more tasks
	doubt     string // why a task with no assignment may have run all the same
}

// A directDispatcher deals a batch's tasks to a queue on each host.
type directDispatcher struct{ *batch }

func (d directDispatcher) open(ctx context.Context) error { return d.gather(ctx) }

func (d directDispatcher) remoteFolders(context.Context) (map[string]bool, error) {
	up := d.up()
	if len(up) == 0 {
		return nil, nil
	}
	dirs := map[string]bool{}
	for _, s := range up {
		maps.Copy(dirs, s.folders)
	}
	d.partial = len(up) < len(d.batchHosts)
	if d.partial {
		d.Observer.Warn("the folders of a host that does not answer are not among the tasks; run the command again when it does")
	}
	return dirs, nil
}

func (d directDispatcher) tasksAreKnown() {
	d.count()
	d.updateSettings()
}

func (d directDispatcher) follow(ctx context.Context) error {
	d.change(d.planNews)
	d.batch.follow(ctx)
	return nil
}

func (d directDispatcher) close(context.Context) {
	var closing sync.WaitGroup
	for _, s := range d.batchHosts {
		closing.Go(func() { s.drop(s.err) })
	}
	closing.Wait()
}

func (d directDispatcher) cancel(ctx context.Context) error {
	if others := d.busyButNotNamed(); others != "" {
		d.Observer.Warn(fmt.Sprintf("the tasks on %s go on; 'fleet on %[1]s' cancels them there", others))
	}
	d.eachHost((*batchHost).canBeCancelled, func(s *batchHost) error {
		s.step("stop")
		if err := s.session.Stop(ctx, stopGrace); err != nil {
			return err
		}
		return s.ask(ctx, new(spool.Orders))
	})
	return nil
}

// busyButNotNamed returns the hosts outside the set on which tasks wait or run, as a SET.
func (b *batch) busyButNotNamed() string {
	busy := map[string]bool{}
	for id := range b.ledger {
		if a := b.ledger.last(id); a.is(spool.Queued, spool.Running) {
			busy[a.To.Spool] = true
		}
	}
	var names []string
	for _, s := range b.batchHosts {
		if !s.wanted && busy[s.spoolID] {
			names = append(names, s.target.Name)
		}
	}
	return strings.Join(names, ",")
}

func (b *batch) limits() gpuprobe.Limits { return b.config.Limits.Load() }

// checkOwnerAndFresh refuses to work with another folder's batch, and to start afresh while tasks go on elsewhere.
func (b *batch) checkOwnerAndFresh(atHome *spool.PlanLocation) error {
	for _, s := range b.batchHosts {
		if errors.Is(s.err, origin.ErrOtherFolder) {
			return fmt.Errorf("%s: %w", s.target.Name, s.err)
		}
	}
	var versions []string
	for id := range b.ledger {
		versions = append(versions, versionOf(b.ledger.last(id).Entry.CodeID))
	}
	if err := b.checkIsOwn(atHome, versions); err != nil {
		return err
	}
	if others := b.busyButNotNamed(); b.Fresh && others != "" {
		return hint.Usage(fmt.Errorf("tasks of %s are under way on %s, and those hosts are not named", b.file.Name, others),
			"name them too, or first run --cancel with 'fleet on %s'", others)
	}
	return nil
}

// fillInEnv gives the values of .env this host's variables.
func (s *batchHost) fillInEnv(ctx context.Context) error {
	dir := job.Placeholder(job.WorkVariable)
	if s.batch.file.inContainers() {
		dir = workInside
	}
	env, err := s.host.Env(ctx, s.batch.code.env, dir)
	s.batch.change(func() { s.env = env })
	return err
}
