package remote

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/fleet/fleet/remote/internal/syncx"
	"github.com/fleet/fleet/remote/internal/transport"
)

// spareLife bounds how long an unused session holds a process on the host, and a place among MaxSessions.
const spareLife = 2 * time.Second

// awaitLine is what a spare shell runs. A line that arrives cut short is not run.
const awaitLine = `read -r _line && eval "$_line"`

// spares are a connection's open but unused sessions. Each saves its next user two or
// three round trips and the login's rc files. They give way when sshd refuses a session.
type spares struct {
	sftp, rootSFTP spare[*sftpSession]
	shell          spare[transport.Channel]
	wantsShell     bool

	mu      sync.Mutex
	lastUse time.Time
	// others close the sessions that callers hold and can do without.
	others map[*func()]bool
	// ahead has the scripts of StartAhead, by their source.
	ahead map[string]*spare[shell]
}

// GiveWay has closeSession called if sshd refuses another session, until forget is.
func (c *Conn) GiveWay(closeSession func()) (forget func()) {
	s := &c.spares
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.others == nil {
		s.others = map[*func()]bool{}
	}
	s.others[&closeSession] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.others, &closeSession)
	}
}

func (s *spares) closeOthers() {
	s.mu.Lock()
	others := s.others
	s.others = nil
	s.mu.Unlock()
	for closeSession := range others {
		(*closeSession)()
	}
}

func (s *spares) closeReady() {
	s.shell.closeIfReady()
	s.sftp.closeIfReady()
	s.rootSFTP.closeIfReady()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, started := range s.ahead {
		started.closeIfReady()
	}
}

// renewShell is called for each script that starts. Only scripts in quick succession
// get a spare, so a single script or a slow poll costs the host nothing more.
func (s *spares) renewShell(t transport.Transport) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wantsShell && time.Since(s.lastUse) < spareLife {
		s.shell.fill(func() (transport.Channel, error) { return t.Start(context.Background(), awaitLine, false) })
	}
	s.lastUse = time.Now()
}

// noteUse is called when a transfer has ended, which the next script follows as closely as it would another script.
func (s *spares) noteUse() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastUse = time.Now()
}

// A spare holds at most one session, which may still be opening.
type spare[T io.Closer] struct {
	mu   sync.Mutex
	held *syncx.Opening[T]
}

// fill calls open in the background, unless there is a session already.
func (s *spare[T]) fill(open func() (T, error)) (called bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held != nil {
		return false
	}
	o := syncx.Open(open)
	s.held = o
	go func() {
		if _, err := o.Wait(); err != nil {
			s.drop(o)
			return
		}
		time.AfterFunc(spareLife, func() { s.drop(o) })
	}()
	return true
}

// drop closes o, unless it has been taken.
func (s *spare[T]) drop(o *syncx.Opening[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held == o {
		s.held = nil
		o.Discard()
	}
}

func (s *spare[T]) current() *syncx.Opening[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held
}

func (s *spare[T]) close() {
	if o := s.current(); o != nil {
		s.drop(o)
	}
}

func (s *spare[T]) closeIfReady() {
	if o := s.current(); o != nil && o.IsDone() {
		s.drop(o)
	}
}

// take waits for a session that is opening. If that fails, the caller opens one and learns why.
func (s *spare[T]) take(ctx context.Context) (session T, ok bool) {
	if ctx.Err() != nil {
		return session, false
	}
	s.mu.Lock()
	o := s.held
	s.held = nil
	s.mu.Unlock()
	if o == nil {
		return session, false
	}
	session, err := o.Take(ctx)
	return session, err == nil
}
