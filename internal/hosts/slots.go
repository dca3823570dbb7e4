package hosts

import "sync"

const (
	// reservedFiles are left for all but the hosts: the terminal, config files and ssh -G.
	reservedFiles = 48
	// filesPerHost is the most that a host at work needs, as through a ControlMaster.
	filesPerHost = 6
	maxSilent    = 1024

	// maxKept bounds the idle logins that one command leaves. filesPerKept allows for four sessions on each.
	maxKept      = 256
	filesPerKept = 20
)

// canKeep reports whether the logins to so many hosts are kept, within a limit on open files.
func canKeep(hosts, files int) bool {
	return hosts <= maxKept && reservedFiles+hosts*filesPerKept <= files
}

// defaultSlots returns how many hosts can be worked on, and how many silent
// ones waited for besides, within a limit on open files.
func defaultSlots(files int) (active, silent int) {
	active = min(max((files-reservedFiles)/filesPerHost, 1), DefaultParallel)
	// Only directly dialled hosts can be silent, and those need about two files each.
	return active, min(max(files-reservedFiles-2*active, 0), maxSilent)
}

// slots limit the fan-out. A host that does not answer trades its active slot for a silent
// one, so that dead hosts time out together and hold up no live one.
type slots struct {
	mu    sync.Mutex
	freed sync.Cond
	// freeActive is below zero while more hosts are at work than the limit allows.
	freeActive int
	freeSilent int
}

func newSlots(active, silent int) *slots {
	s := &slots{freeActive: active, freeSilent: silent}
	s.freed.L = &s.mu
	return s
}

func (s *slots) awaitActive() {
	for s.freeActive <= 0 {
		s.freed.Wait()
	}
}

func (s *slots) releaseActive() {
	s.freeActive++
	s.freed.Signal()
}

type slotState int

const (
	slotActive slotState = iota
	slotSilent
	slotReleased
)

// A slot is the one that a host holds. The lock of its slots guards it.
type slot struct {
	*slots
	state     slotState
	isWaiting bool
}

func (s *slots) take() *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaitActive()
	s.freeActive--
	return &slot{slots: s}
}

func (s *slot) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state == slotSilent {
		s.freeSilent++
	} else {
		s.releaseActive()
	}
	s.state = slotReleased
}

// whileDialing runs dial, which may mark the host as silent. If it succeeds, the host waits for an active slot again.
func (s *slot) whileDialing(dial func(markSilent func()) error) error {
	if s == nil {
		return dial(func() {})
	}
	return s.whileWaiting(dial, s.awaitActive)
}

// whileStarting is whileDialing for a host's first script. That runs already, and so does its
// time-out, so the host goes on at once. Hosts that have yet to begin wait longer instead.
func (s *slot) whileStarting(start func(markSilent func()) error) error {
	if s == nil {
		return start(func() {})
	}
	return s.whileWaiting(start, func() {})
}

func (s *slot) whileWaiting(wait func(markSilent func()) error, awaitTurn func()) error {
	s.mu.Lock()
	s.isWaiting = true
	s.mu.Unlock()
	err := wait(s.markSilent)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isWaiting = false
	if err == nil && s.state == slotSilent {
		awaitTurn()
		s.freeActive--
		s.freeSilent++
		s.state = slotActive
	}
	return err
}

func (s *slot) markSilent() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isWaiting && s.state == slotActive && s.freeSilent > 0 {
		s.freeSilent--
		s.releaseActive()
		s.state = slotSilent
	}
}
