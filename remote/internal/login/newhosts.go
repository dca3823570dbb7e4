package login

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/remote/internal/prompt"
	"github.com/fleet/fleet/remote/internal/sshconfig"
	"github.com/fleet/fleet/remote/internal/syncx"
)

const (
	// gatherGap bridges the moments between the steps of a dial.
	gatherGap = 150 * time.Millisecond
	// gatherTimeout is how long hosts that do not answer may delay the question.
	gatherTimeout = 3 * time.Second
)

// A newKey is an unknown key as the user is shown it.
type newKey struct{ name, fingerprint, remark string }

type trust int

const (
	unasked trust = iota
	trusted
	distrusted
)

// newHosts gathers the unknown keys of concurrent dials into one question.
type newHosts struct {
	asking syncx.Mutex

	mu           sync.Mutex
	answers      map[newKey]trust
	expected     map[sshconfig.Request]struct{}
	busy         int
	lastProgress time.Time
}

// underWay marks work that may yet turn up an unknown key.
func (n *newHosts) underWay() (done func()) {
	count := func(change int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.busy += change
		n.lastProgress = time.Now()
	}
	count(1)
	return func() { count(-1) }
}

func (n *newHosts) isQuiet() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	quiet := time.Since(n.lastProgress)
	return n.busy == 0 && quiet > gatherGap || quiet > gatherTimeout
}

func (n *newHosts) expect(wanted sshconfig.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.expected == nil {
		n.expected = map[sshconfig.Request]struct{}{}
	}
	n.expected[wanted] = struct{}{}
}

func (n *newHosts) unexpect(wanted sshconfig.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.expected, wanted)
}

func (n *newHosts) takeExpected() []sshconfig.Request {
	n.mu.Lock()
	defer n.mu.Unlock()
	expected := slices.Collect(maps.Keys(n.expected))
	n.expected = nil
	return expected
}

func (n *newHosts) add(seen newKey) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.answers == nil {
		n.answers = map[newKey]trust{}
	}
	if _, present := n.answers[seen]; !present {
		n.answers[seen] = unasked
	}
}

func (n *newHosts) answer(seen newKey) trust {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.answers[seen]
}

func (n *newHosts) pending() []newKey {
	n.mu.Lock()
	defer n.mu.Unlock()
	var pending []newKey
	for seen, answer := range n.answers {
		if answer == unasked {
			pending = append(pending, seen)
		}
	}
	slices.SortFunc(pending, func(a, b newKey) int { return strings.Compare(a.name, b.name) })
	return pending
}

// decide returns the answer for a key that was added. The first dial to need
// one asks for all.
func (n *newHosts) decide(ctx context.Context, user *prompt.User, seen newKey) (trust, error) {
	defer syncx.PauseTimeout(ctx)()
	unlock, err := n.asking.Lock(ctx)
	if err != nil {
		return unasked, err
	}
	defer unlock()
	if answer := n.answer(seen); answer != unasked {
		return answer, nil
	}
	for !n.isQuiet() {
		if err := clock.Sleep(ctx, gatherGap/3); err != nil {
			return unasked, err
		}
	}
	pending := n.pending()
	yes, err := user.Confirm(ctx, newHostsQuestion(pending))
	if err != nil {
		return unasked, err
	}
	answer := distrusted
	if yes {
		answer = trusted
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, asked := range pending {
		n.answers[asked] = answer
	}
	return answer, nil
}

func newHostsQuestion(pending []newKey) string {
	opening, closing := "This host is new:", "Trust its key from now on?"
	if len(pending) > 1 {
		opening, closing = fmt.Sprintf("These %d hosts are new:", len(pending)), "Trust their keys from now on?"
	}
	width := 0
	for _, seen := range pending {
		width = max(width, len(seen.name))
	}
	lines := []string{opening}
	for _, seen := range pending {
		lines = append(lines, strings.TrimRight(fmt.Sprintf("  %-*s  %s  %s", width, seen.name, seen.fingerprint, seen.remark), " "))
	}
	return strings.Join(append(lines, closing), "\n")
}
