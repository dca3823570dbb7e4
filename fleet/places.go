package fleet

import "sync"

const (
	// reservedFiles are left for all but the hosts: the terminal, config files and ssh -G.
	reservedFiles = 48
	// filesPerHost is the most that a host at work needs, as through a ControlMaster.
	filesPerHost = 6
	mostAside    = 1024
)

// defaultPlaces returns how many hosts can be worked on, and how many silent
// ones waited for besides, within a limit on open files.
func defaultPlaces(files int) (atWork, aside int) {
	atWork = min(max((files-reservedFiles)/filesPerHost, 1), DefaultParallel)
	// A host that can be silent is dialled directly, and so are most of its neighbours then.
	return atWork, min(max(files-reservedFiles-2*atWork, 0), mostAside)
}

// places limit the fan-out. A host that does not answer steps aside, so that
// dead hosts wait out their time-outs together and hold up no live one.
type places struct{ atWork, aside chan struct{} }

func newPlaces(atWork, aside int) places {
	return places{make(chan struct{}, atWork), make(chan struct{}, aside)}
}

// A place is one host's.
type place struct {
	places
	mu      sync.Mutex
	waiting bool
	held    chan struct{} // atWork or aside; nil once it is left
}

func (p places) take() *place {
	p.atWork <- struct{}{}
	return &place{places: p, held: p.atWork}
}

func (p *place) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	<-p.held
	p.held = nil
}

// whileWaiting lets the host step aside until wait returns, and then waits for a place at work if there is work to do.
func (p *place) whileWaiting(wait func(stepAside func()) error) error {
	if p == nil {
		return wait(func() {})
	}
	p.mu.Lock()
	p.waiting = true
	p.mu.Unlock()
	err := wait(p.stepAside)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = false
	if err == nil && p.held == p.aside {
		p.atWork <- struct{}{}
		<-p.aside
		p.held = p.atWork
	}
	return err
}

func (p *place) stepAside() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.waiting || p.held != p.atWork {
		return
	}
	select {
	case p.aside <- struct{}{}:
		<-p.atWork
		p.held = p.aside
	default:
	}
}
