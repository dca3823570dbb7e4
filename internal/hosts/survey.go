package hosts

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/fleet/fleet/internal/straggler"
	"github.com/fleet/fleet/remote"
)

// ErrLate is the result of a straggler that a command went on without.
var ErrLate = Skip(errors.New("passed over, since it had not answered when others had"))

// A Survey asks hosts in the background, so that a command can go on without
// the stragglers, and still hear from them later.
type Survey[T any] struct {
	pool    *Pool
	take    func(i int, value T, err error)
	answers chan answer[T]
	pending map[int]bool
	cancels []context.CancelFunc
}

type answer[T any] struct {
	index int
	host  *Host
	value T
	err   error
}

// NewSurvey returns a survey of p. Await calls take for each answer, with the index in p.Hosts.
func NewSurvey[T any](p *Pool, take func(i int, value T, err error)) *Survey[T] {
	return &Survey[T]{pool: p, take: take, answers: make(chan answer[T], len(p.Hosts)), pending: map[int]bool{}}
}

// Ask starts work for the hosts at these indexes, unless it is under way there. work
// gets a copy of the host, which replaces the original when its answer is taken.
func (s *Survey[T]) Ask(ctx context.Context, indexes []int, work func(ctx context.Context, i int, h *Host) (T, error)) {
	indexes = slices.DeleteFunc(slices.Clone(indexes), func(i int) bool { return s.pending[i] })
	if len(indexes) == 0 {
		return
	}
	copies := make([]*Host, len(indexes))
	for n, i := range indexes {
		original := s.pool.Hosts[i]
		copied := *original
		copies[n] = &copied
		original.Conn, original.warnings = nil, nil
		s.pending[i] = true
	}
	ctx, cancel := context.WithCancel(ctx)
	s.cancels = append(s.cancels, cancel)
	answers := make([]answer[T], len(indexes))
	go s.pool.fanOut(copies, s.pool.Options.Parallel, func(n int, h *Host) error {
		value, err := work(ctx, indexes[n], h)
		answers[n] = answer[T]{indexes[n], h, value, err}
		return err
	}, func(n int) { s.answers <- answers[n] })
}

// Await takes answers until all are in, or enough is true and the stragglers have had their grace.
func (s *Survey[T]) Await(enough func() bool) {
	s.AwaitBy(straggler.Policy{Enough: enough, Grace: straggler.DefaultGrace, Hold: s.pool.IsAsking})
}

// AwaitAll takes answers until all are in.
func (s *Survey[T]) AwaitAll() { s.AwaitBy(straggler.Policy{}) }

// AwaitBy takes answers until all are in, or policy lets the rest go.
func (s *Survey[T]) AwaitBy(policy straggler.Policy) {
	straggler.Await(s.answers, len(s.pending), func(a answer[T]) {
		s.adopt(a)
		s.take(a.index, a.value, a.err)
	}, policy)
}

func (s *Survey[T]) adopt(a answer[T]) {
	delete(s.pending, a.index)
	*s.pool.Hosts[a.index] = *a.host
}

// HasStragglers reports whether an answer is still to be taken.
func (s *Survey[T]) HasStragglers() bool { return len(s.pending) > 0 }

// Close ends the work that is still under way, and drops its answers.
func (s *Survey[T]) Close() {
	for _, cancel := range s.cancels {
		cancel()
	}
	for s.HasStragglers() {
		a := <-s.answers
		s.adopt(a)
		if remote.IsUnreachable(a.err) || errors.Is(a.err, context.Canceled) {
			s.pool.Hosts[a.index].Disconnect()
		}
	}
}

// IsPending reports whether the answer of the host at index i is still to be taken.
func (s *Survey[T]) IsPending(i int) bool { return s.pending[i] }

// Pending returns the indexes of the hosts whose answers are still to be taken.
func (s *Survey[T]) Pending() []int { return slices.Sorted(maps.Keys(s.pending)) }
