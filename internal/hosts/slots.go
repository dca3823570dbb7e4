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
type slots struct{ active, silent chan struct{} }

func newSlots(active, silent int) slots {
	return slots{make(chan struct{}, active), make(chan struct{}, silent)}
}

// A slot is the one that a host holds.
type slot struct {
	slots
	mu      sync.Mutex
	waiting bool
	held    chan struct{} // active or silent; nil once released
}

func (s slots) take() *slot {
	s.active <- struct{}{}
	return &slot{slots: s, held: s.active}
}

func (s *slot) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	<-s.held
	s.held = nil
}

// whileWaiting runs wait, which may mark the host as silent. If wait succeeds, the host takes an active slot again.
func (s *slot) whileWaiting(wait func(markSilent func()) error) error {
	if s == nil {
		return wait(func() {})
	}
	s.mu.Lock()
	s.waiting = true
	s.mu.Unlock()
	err := wait(s.markSilent)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = false
	if err == nil && s.held == s.silent {
		s.active <- struct{}{}
		<-s.silent
		s.held = s.active
	}
	return err
}

func (s *slot) markSilent() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.waiting || s.held != s.active {
		return
	}
	select {
	case s.silent <- struct{}{}:
		<-s.active
		s.held = s.silent
	default:
	}
}
