package kept

import (
	"context"
	"net"
	"os"
	"sync"
	"time"

	"github.com/fleet/fleet/remote/internal/login"
	"github.com/fleet/fleet/remote/internal/master"
	"github.com/fleet/fleet/remote/internal/transport"
)

const (
	// readySessions is what a launch opens at once.
	readySessions = 4
	// clockInterval is how soon a laptop that wakes up sees that a login's time has run out.
	clockInterval = time.Second
)

// A keptLogin is one that a keeper serves.
type keptLogin struct {
	conn     *login.Conn
	listener *net.UnixListener
	link     string

	ended chan struct{}
	end   func()

	mu       sync.Mutex
	keepFor  time.Duration
	users    int
	lastUsed time.Time // by the wall clock, since the monotonic one stands still while a laptop sleeps
}

// publish makes the link. If another command's login has got there first, this one ends with its own command.
func publish(conn *login.Conn, listener *net.UnixListener, link string, keepFor time.Duration) *keptLogin {
	l := &keptLogin{conn: conn, listener: listener, link: link, keepFor: keepFor, ended: make(chan struct{})}
	socket := listener.Addr().String()
	if os.Symlink(socket, link) != nil {
		l.keepFor = 0
	}
	l.end = sync.OnceFunc(func() {
		unlink(link, socket)
		_ = listener.Close()
		_ = conn.Close()
		close(l.ended)
	})
	transport.KeepSessionsReady(conn.Transport, readySessions)
	return l
}

// use keeps the login from ending for want of use, until done is called.
func (l *keptLogin) use() (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users++
	return func() {
		l.mu.Lock()
		l.users--
		l.lastUsed = time.Now().Round(0)
		l.mu.Unlock()
		l.endIfIdle()
	}
}

func (l *keptLogin) endIfIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users == 0 && time.Since(l.lastUsed).Abs() >= l.keepFor {
		l.end()
	}
}

func (l *keptLogin) keepNoLonger() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keepFor = 0
}

// serve returns when the login has ended.
func (l *keptLogin) serve(life context.Context) {
	var serving sync.WaitGroup
	serving.Go(func() { l.accept(&serving) })
	ticker := time.NewTicker(clockInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			l.endIfIdle()
			continue
		case <-l.conn.Ended():
		case <-life.Done():
			l.end()
			return
		case <-l.ended:
		}
		l.end()
		serving.Wait() // commands may have yet to read what the host has sent
		return
	}
}

func (l *keptLogin) accept(serving *sync.WaitGroup) {
	server := master.Server{Login: l.conn, OnStop: l.keepNoLonger}
	for {
		control, err := l.listener.AcceptUnix()
		if err != nil {
			l.end()
			return
		}
		l.endIfIdle()
		done := l.use()
		serving.Go(func() {
			defer control.Close()
			defer done()
			server.Serve(control)
		})
	}
}
