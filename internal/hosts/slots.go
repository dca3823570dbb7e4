package hosts

import "sync"

const (
	// reservedFiles are left for all but the hosts: the terminal, config files and ssh -G.
	reservedFiles = 48
	// filesPerHost is the most that a host at work needs, as through a ControlMaster.
	filesPerHost = 6
	maxSilent    = 1024
)

// defaultSlots returns how many hosts can be worked on, and how many silent
// ones waited for besides, within a limit on open files.
func defaultSlots(files int) (atWork, aside int) {
	atWork = min(max((files-reservedFiles)/filesPerHost, 1), DefaultParallel)
	// A host that can be silent is dialled directly, and so are most of its neighbours then.
	return atWork, min(max(files-reservedFiles-2*atWork, 0), maxSilent)
}

// slots limit the fan-out. A host that does not answer steps aside, so that
// dead hosts wait out their time-outs together and hold up no live one.
type slots struct{ active, silent chan struct{} }

func newSlots(atWork, aside int) slots {
	return slots{make(chan struct{}, atWork), make(chan struct{}, aside)}
}

// A slot is one host's.
type slot struct {
	slots
	mu      sync.Mutex
	waiting bool
	held    chan struct{} // atWork or aside; nil once it is left
}

func (p slots) take() *slot {
	p.active <- struct{}{}
	return &slot{slots: p, held: p.active}
}

func (p *slot) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	<-p.held
	p.held = nil
}

// whileWaiting lets the host step aside until wait returns, and then waits for a place at work if there is work to do.
func (p *slot) whileWaiting(wait func(stepAside func()) error) error {
	if p == nil {
		return wait(func() {})
	}
	p.mu.Lock()
	p.waiting = true
	p.mu.Unlock()
	err := wait(p.markSilent)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = false
	if err == nil && p.held == p.silent {
		p.active <- struct{}{}
		<-p.silent
		p.held = p.active
	}
	return err
}

func (p *slot) markSilent() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.waiting || p.held != p.active {
		return
	}
	select {
	case p.silent <- struct{}{}:
		<-p.active
		p.held = p.silent
	default:
	}
}
