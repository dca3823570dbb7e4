package web

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/remote"
)

// A Board has the latest that is known of every host. Requests only read it, so they cost the hosts nothing.
type Board struct {
	pool     *hosts.Pool
	interval time.Duration
	probe    hosts.ProbeOptions
	indexOf  map[string]int

	mu    sync.Mutex
	hosts []hostState // as pool.Hosts
}

type hostState struct {
	hosts.Watched
	// maxAge is how long a probe holds. A cut link is noticed only later than that.
	maxAge time.Duration
	work   work
	ledger ledger
}

// NewBoard returns a board that begins with these probes, and is to probe again every interval.
func NewBoard(pool *hosts.Pool, first []hosts.Result[gpuprobe.Snapshot], interval time.Duration, probe hosts.ProbeOptions) *Board {
	b := &Board{pool: pool, interval: interval, probe: probe, indexOf: map[string]int{}, hosts: make([]hostState, len(pool.Hosts))}
	for i, h := range pool.Hosts {
		b.indexOf[h.Target.Name] = i
		b.hosts[i].maxAge = max(interval, h.Backend.Capabilities().PollInterval) + pool.Options.SSH.Timeout
		b.hosts[i].Update(first[i])
	}
	return b
}

// watch keeps the board up to date until ctx ends.
func (b *Board) watch(ctx context.Context) {
	show := func(probe hosts.Result[gpuprobe.Snapshot]) {
		b.change(b.indexOf[probe.Host], func(s *hostState) { s.Update(probe) })
	}
	b.pool.WatchAndAsk(ctx, b.interval, b.probe, show, func(i int, snapshot gpuprobe.Snapshot) {
		h := b.pool.Hosts[i]
		conn, err := h.Connect(ctx)
		if err != nil {
			return // the next probe tells
		}
		work := b.state(i).work.updated(ctx, h, conn, snapshot)
		b.change(i, func(s *hostState) { s.work = work })
		ledger := b.state(i).ledger.updated(ctx, h)
		b.change(i, func(s *hostState) { s.ledger = ledger })
	})
}

func (b *Board) state(i int) hostState {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.hosts[i]
}

func (b *Board) states() []hostState {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.hosts)
}

func (b *Board) change(i int, change func(*hostState)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.hosts[i])
}

// glances returns what may be shown of each host.
func (b *Board) glances(now time.Time) (all []hosts.Result[report.Glance]) {
	for _, state := range b.states() {
		all = append(all, state.glance(now))
	}
	return all
}

// problem returns why the host is stale, or nil.
func (s hostState) problem(now time.Time) error {
	// By the wall clock, since the monotonic one stands still while a laptop sleeps.
	if s.Latest.Err == nil && now.Round(0).Sub(s.Seen) > s.maxAge {
		return hosts.Skip(fmt.Errorf("no new answer in %s", s.maxAge))
	}
	return s.Latest.Err
}

func (s hostState) glance(now time.Time) hosts.Result[report.Glance] {
	problem := s.problem(now)
	result := hosts.Result[report.Glance]{Host: s.Latest.Host, Status: hosts.StatusOf(problem), Value: report.Glance{
		Snapshot: s.Good.WithKeepers(), Queue: s.work.queue, Jobs: s.work.jobs, Seen: s.Seen, IsStale: problem != nil,
	}}
	for _, warning := range slices.Concat(s.Good.Warnings, s.work.warnings()) {
		result.Value.Warnings = append(result.Value.Warnings, firstLine(warning))
	}
	if problem != nil {
		result.Err = hint.With(errors.New(brief(problem)), "'fleet on %s doctor' finds the layer at fault", s.Latest.Host)
		result.Value.Snapshot = asStale(s.Good)
	}
	return result
}

// brief leaves out what a host has printed, which may be anything.
func brief(err error) string {
	if exit, ok := errors.AsType[*remote.ExitError](err); ok {
		err = &remote.ExitError{Script: exit.Script, Code: exit.Code}
	}
	return firstLine(err.Error())
}

func firstLine(message string) string {
	first, _, _ := strings.Cut(message, "\n")
	return first
}

// asStale keeps which cards there were and who had them. What was free then may not be now.
func asStale(last gpuprobe.Snapshot) gpuprobe.Snapshot {
	stale := gpuprobe.Snapshot{GPUs: slices.Clone(last.GPUs)}
	for i := range stale.GPUs {
		gpu := &stale.GPUs[i]
		gpu.State = gpuprobe.Unknown
		gpu.Reason = "its host is stale"
		gpu.MemoryUsedMiB = nil
		gpu.Utilization = nil
		gpu.IdleSince = time.Time{}
	}
	return stale
}
