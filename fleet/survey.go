package fleet

import (
	"context"
	"errors"
	"slices"

	"github.com/fleet/fleet/internal/straggler"
	"github.com/fleet/fleet/remote"
)

// errLate stands for the answer of a host that others have gone ahead of.
var errLate = skip{errors.New("passed over, since it had not answered when others had")}

// A survey asks hosts in the background, so that a command can go on without
// the stragglers, and still hear from them later.
type survey[T any] struct {
	fleet   *Fleet
	take    func(i int, value T, err error) // i is the place among the fleet's hosts
	answers chan answer[T]
	pending map[int]bool
	cancels []context.CancelFunc
}

type answer[T any] struct {
	index int
	host  *host
	value T
	err   error
}

func newSurvey[T any](f *Fleet, take func(i int, value T, err error)) *survey[T] {
	return &survey[T]{fleet: f, take: take, answers: make(chan answer[T], len(f.hosts)), pending: map[int]bool{}}
}

// ask starts work for the hosts at these places, unless it is under way there. work
// gets a copy of the host, which replaces the original when its answer is taken.
func (s *survey[T]) ask(ctx context.Context, places []int, work func(ctx context.Context, i int, h *host) (T, error)) {
	places = slices.DeleteFunc(slices.Clone(places), func(i int) bool { return s.pending[i] })
	if len(places) == 0 {
		return
	}
	copies := make([]*host, len(places))
	for n, i := range places {
		original := s.fleet.hosts[i]
		copied := *original
		copies[n] = &copied
		original.conn, original.warnings = nil, nil
		s.pending[i] = true
	}
	ctx, cancel := context.WithCancel(ctx)
	s.cancels = append(s.cancels, cancel)
	answers := make([]answer[T], len(places))
	go s.fleet.fanOut(copies, s.fleet.options.Parallel, func(n int, h *host) error {
		value, err := work(ctx, places[n], h)
		answers[n] = answer[T]{places[n], h, value, err}
		return err
	}, func(n int) { s.answers <- answers[n] })
}

// await takes answers until all are in, or enough is true and the stragglers have had their grace.
func (s *survey[T]) await(enough func() bool) {
	s.awaitBy(straggler.Policy{Enough: enough, Grace: straggler.DefaultGrace, Hold: s.fleet.IsAsking})
}

func (s *survey[T]) awaitAll() { s.awaitBy(straggler.Policy{}) }

func (s *survey[T]) awaitBy(policy straggler.Policy) {
	straggler.Await(s.answers, len(s.pending), func(a answer[T]) {
		s.adopt(a)
		s.take(a.index, a.value, a.err)
	}, policy)
}

func (s *survey[T]) adopt(a answer[T]) {
	delete(s.pending, a.index)
	*s.fleet.hosts[a.index] = *a.host
}

func (s *survey[T]) hasStragglers() bool { return len(s.pending) > 0 }

// close ends the work that is still under way, and drops its answers.
func (s *survey[T]) close() {
	for _, cancel := range s.cancels {
		cancel()
	}
	for s.hasStragglers() {
		a := <-s.answers
		s.adopt(a)
		if remote.IsUnreachable(a.err) || errors.Is(a.err, context.Canceled) {
			s.fleet.hosts[a.index].disconnect()
		}
	}
}
