//go:build linux

package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/remote"
)

// A fakeHost is a backend whose cards are a count. The pipeline's connection to it is to this machine.
type fakeHost struct {
	backend.Backend
	lab  *fakeLab
	name string

	cards, free int
	noDocker    bool
	overloaded  bool
	hangs       chan struct{} // a probe waits for it
	// faults has, by step, the errors of its next calls. A nil among them is a call that succeeds.
	faults map[string][]error
	// start, if not nil, is how a start goes.
	start *job.Start
}

type fakeLab struct {
	t     *testing.T
	pool  *hosts.Pool
	hosts map[string]*fakeHost

	mutex  sync.Mutex
	events []string
}

// newLab makes hosts a, b and so on with so many free cards each.
func newLab(t *testing.T, cards ...int) *fakeLab {
	l := &fakeLab{t: t, hosts: map[string]*fakeHost{}}
	var targets []remote.Target
	for i := range cards {
		target, err := remote.ParseTarget(remote.Local)
		if err != nil {
			t.Fatal(err)
		}
		target.Name = string(rune('a' + i))
		targets = append(targets, target)
	}
	l.pool = hosts.New(&config.Config{RemoteDir: t.TempDir()}, targets, hosts.Options{})
	t.Cleanup(func() { l.pool.Close() })
	for i, h := range l.pool.Hosts {
		fake := &fakeHost{lab: l, name: h.Target.Name, cards: cards[i], free: cards[i], faults: map[string][]error{}}
		l.hosts[fake.name], h.Backend = fake, fake
	}
	return l
}

// launch returns each host's status, jobs and error.
func (l *fakeLab) launch(ctx context.Context, request Request) (Outcome, string) {
	l.t.Helper()
	request.Workload = l
	request.Spec.Service, request.Spec.Script = "train", "fit"
	request.Spec.Needs.GPUs = max(request.Spec.Needs.GPUs, 1)
	p := newPipeline(l.pool, request)
	p.waitInterval = time.Millisecond
	p.checkWithoutDocker = func(_ context.Context, _ hostconn.Host, noDocker error, _ bool) error { return noDocker }
	outcome, err := p.run(ctx)
	if err != nil {
		return outcome, "usage: " + err.Error()
	}
	var summary []string
	for _, result := range outcome.Results {
		line := result.Host + " " + string(result.Status)
		for _, j := range result.Value {
			line += " " + string(j.State)
		}
		if result.Err != nil {
			line += " (" + result.Err.Error() + ")"
		}
		summary = append(summary, line)
	}
	prepared, closed := l.did("prepared"), l.did("close")
	if len(prepared) != len(closed) && l.did("dropped") == "" {
		l.t.Errorf("prepared on %s, but closed on %s", prepared, closed)
	}
	return outcome, strings.Join(summary, ", ")
}

// did returns the hosts that took a step, in the order of time.
func (l *fakeLab) did(step string) (names string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, event := range l.events {
		if name, found := strings.CutPrefix(event, step+" "); found {
			names += name
		}
	}
	return names
}

func (h *fakeHost) step(step string) error {
	h.lab.mutex.Lock()
	defer h.lab.mutex.Unlock()
	h.lab.events = append(h.lab.events, step+" "+h.name)
	if len(h.faults[step]) == 0 {
		return nil
	}
	err := h.faults[step][0]
	h.faults[step] = h.faults[step][1:]
	if remote.IsUnreachable(err) {
		h.lab.events = append(h.lab.events, "dropped "+h.name)
	}
	return err
}

func (h *fakeHost) fails(step string, errs ...error) { h.faults[step] = errs }

func (*fakeLab) Expect(hostconn.Host)        {}
func (*fakeHost) ExpectSubmit(hostconn.Host) {}

func (h *fakeHost) Open(_ context.Context, host hostconn.Host) (hostconn.Host, error) {
	return host, nil
}

func (h *fakeHost) snapshot() gpuprobe.Snapshot {
	s := gpuprobe.Snapshot{Login: "ann", Machine: "machine " + string('z'-h.name[0])} // so they are claimed from the last
	for index := range h.cards {
		gpu := gpuprobe.GPU{Index: index, UUID: fmt.Sprint("GPU-", index), State: gpuprobe.Free, MemoryTotalMiB: new(1000)}
		if index >= h.free {
			gpu.State = gpuprobe.Busy
		}
		s.GPUs = append(s.GPUs, gpu)
	}
	if h.noDocker {
		s.Docker = errors.New("no Docker")
	}
	if h.overloaded {
		s.CPUPercent = new(100.0)
	}
	return s
}

// errFreed is no error: as a fault of a probe, it frees the host's cards.
var errFreed = errors.New("freed")

func (h *fakeHost) Probe(ctx context.Context, _ hostconn.Host, _ gpuprobe.Options) (gpuprobe.Snapshot, error) {
	if h.hangs != nil {
		select {
		case <-h.hangs:
		case <-ctx.Done():
			return gpuprobe.Snapshot{}, ctx.Err()
		}
	}
	err := h.step("probe")
	if errors.Is(err, errFreed) {
		h.free, err = h.cards, nil
	}
	return h.snapshot(), err
}

func (h *fakeHost) Submit(_ context.Context, _ hostconn.Host, request backend.Request) (backend.Reservation, error) {
	if err := h.step("claim"); err != nil {
		return nil, err
	}
	policy := placement.Policy{PerHost: len(request.Specs)}
	r := &fakeReservation{host: h}
	for i, assignment := range placement.Place([]placement.Host{{Snapshot: h.snapshot()}}, request.Specs[0], policy)[0].Assignments {
		r.specs = append(r.specs, request.Specs[i])
		r.specs[i].Assigned = assignment
	}
	return r, nil
}

func (h *fakeHost) Stop(context.Context, hostconn.Host, []job.Job, time.Duration) error {
	return h.step("stop")
}

type fakeReservation struct {
	host  *fakeHost
	specs []job.Spec
}

func (r *fakeReservation) Specs() []job.Spec             { return r.specs }
func (r *fakeReservation) IsStarting() bool              { return false }
func (r *fakeReservation) Warnings() []string            { return nil }
func (r *fakeReservation) Release(context.Context) error { return r.host.step("release") }

func (r *fakeReservation) Start(_ context.Context, step func(string)) ([]job.Start, error) {
	step("start")
	starts := make([]job.Start, len(r.specs))
	if err := r.host.step("start"); err != nil {
		return starts, err
	}
	for i, spec := range r.specs {
		starts[i] = *cmp.Or(r.host.start, &job.Start{Handle: spec.ID})
	}
	return starts, nil
}

// Prepare makes the lab the Workload.
func (l *fakeLab) Prepare(_ context.Context, h *hosts.Host, _ hostconn.Host, _ job.Person) (Prepared, error) {
	host := l.hosts[h.Target.Name]
	if err := host.step("prepare"); err != nil {
		return nil, err
	}
	return fakePrepared{host}, host.step("prepared")
}

type fakePrepared struct{ host *fakeHost }

func (p fakePrepared) Complete(spec job.Spec) (job.Spec, error) { return spec, p.host.step("complete") }
func (p fakePrepared) ExplainStart(failure string) error        { return errors.New(failure) }
func (p fakePrepared) Redact(output string) string {
	return strings.ReplaceAll(output, "secret", "***")
}
func (p fakePrepared) Close(context.Context) { _ = p.host.step("close") }

// Link and Join make the lab a Group.
func (l *fakeLab) Link(_ context.Context, members []Member) (errs []error) {
	for _, member := range members {
		errs = append(errs, l.hosts[member.Host.Target.Name].step("link"))
	}
	return errs
}

func (l *fakeLab) Join(member int, spec job.Spec) job.Spec {
	spec.Node = &job.Node{Rank: member}
	return spec
}

// A fakeScheduler takes every job, whatever its own cards.
type fakeScheduler struct {
	backend.Scheduler
	host *fakeHost
}

func (s fakeScheduler) Open(_ context.Context, host hostconn.Host) (hostconn.Host, error) {
	return host, nil
}
func (s fakeScheduler) Cluster() backend.Cluster { return backend.Cluster{Login: "ann"} }

func (s fakeScheduler) Plan(_ context.Context, _ hostconn.Host, spec job.Spec) (job.Job, error) {
	return spec.Job(), s.host.step("plan")
}

func (s fakeScheduler) Submit(_ context.Context, _ hostconn.Host, request backend.Request) (backend.Reservation, error) {
	s.host.start = &job.Start{Handle: "h", Scheduled: &job.Scheduled{Scheduler: "Slurm", ID: "7"}}
	return &fakeReservation{s.host, request.Specs}, nil
}

// Wait gives no ticket, so a launch that waits here goes by its own probes.
func (*fakeHost) Wait(context.Context, hostconn.Host) (backend.Ticket, error) {
	return nil, errors.ErrUnsupported
}

func (fakeScheduler) ExpectSubmit(hostconn.Host) {}
