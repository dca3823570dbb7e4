package kept

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/fleet/fleet/remote/internal/login"
	"github.com/fleet/fleet/remote/internal/master"
	"github.com/fleet/fleet/remote/internal/syncx"
	"github.com/fleet/fleet/remote/internal/transport"
)

// A sharedLogin is a command's transport through a keeper. It logs in again when other commands have taken all of sshd's sessions.
type sharedLogin struct {
	dialer *Dialer
	hops   []login.Hop
	link   string

	replacing syncx.Mutex
	hasFailed bool // at replacing, which is not tried again

	mu       sync.Mutex
	clients  []*master.Client // new streams use the last
	isClosed bool
}

func (s *sharedLogin) connect(
	ctx context.Context, firstLine string, onSilent func(),
) (first transport.Channel, spent time.Duration, err error) {
	client, first := s.dialer.reuse(ctx, s.hops[0].Request.Host, s.link, firstLine)
	if client == nil {
		client, spent, err = s.dialer.logIn(ctx, s.hops, onSilent)
	}
	if err == nil {
		s.add(client)
	}
	return first, spent, err
}

func (s *sharedLogin) add(client *master.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients = append(s.clients, client)
	if s.isClosed {
		_ = client.Close()
	}
}

func (s *sharedLogin) current() *master.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clients[len(s.clients)-1]
}

// replace reports whether there is a login to take the place of a crowded one.
func (s *sharedLogin) replace(ctx context.Context, crowded *master.Client) bool {
	defer syncx.PauseTimeout(ctx)()
	unlock, err := s.replacing.Lock(ctx)
	if err != nil {
		return false
	}
	defer unlock()
	if s.hasFailed || s.current() != crowded {
		return !s.hasFailed
	}
	s.dialer.Logf("%s: the kept connection has no session free", s.hops[0].Request.Host)
	drop(ctx, s.link, crowded.Socket())
	client, _, err := s.dialer.logIn(ctx, s.hops, func() {})
	if err != nil {
		s.hasFailed = ctx.Err() == nil
		return false
	}
	s.add(client)
	return true
}

func withSession[T any](ctx context.Context, s *sharedLogin, open func(*master.Client) (T, error)) (T, error) {
	client := s.current()
	session, err := open(client)
	if errors.Is(err, master.ErrCrowded) && s.replace(ctx, client) {
		return open(s.current())
	}
	return session, err
}

func (s *sharedLogin) Start(ctx context.Context, line string, forwardAgent bool) (transport.Channel, error) {
	return withSession(ctx, s, func(c *master.Client) (transport.Channel, error) { return c.Start(ctx, line, forwardAgent) })
}

func (s *sharedLogin) SFTP(ctx context.Context) (io.ReadWriteCloser, error) {
	return withSession(ctx, s, func(c *master.Client) (io.ReadWriteCloser, error) { return c.SFTP(ctx) })
}

func (s *sharedLogin) Dial(ctx context.Context, address string) (net.Conn, error) {
	return s.current().Dial(ctx, address)
}

func (s *sharedLogin) Ping(ctx context.Context) error { return s.current().CheckAlive(ctx) }

func (s *sharedLogin) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isClosed = true
	for _, client := range s.clients {
		err = errors.Join(err, client.Close())
	}
	return err
}
