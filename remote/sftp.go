package remote

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pkg/sftp"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/listlimit"
	"github.com/fleet/fleet/remote/internal/transport"
)

const (
	// stallTimeout ends a session on which the host says nothing, as on a hung NFS mount.
	stallTimeout = 2 * time.Minute
	// requestsPerFile, of 32 KiB each, keep the 2 MiB window of an SSH channel full.
	requestsPerFile = 96
)

var errStalled = &TimeoutError{Script: "SFTP", After: stallTimeout}

//go:embed sftp_server.sh
var sftpServerScript string

// SFTP runs work with a client that it must neither close nor keep. SFTP calls take no
// context, so when ctx ends the session is closed, and SFTP returns without waiting for work.
// After a success the session stays open for a moment, for the next call.
func (c *Conn) SFTP(ctx context.Context, work func(context.Context, *sftp.Client) error) error {
	c = c.ForFiles()
	session, ok := c.spareSFTP().take(ctx)
	if !ok {
		opened, err := c.openSFTP(ctx, c.watchdog.watch)
		if err != nil {
			return err
		}
		session = opened
	}
	err := c.useSFTP(ctx, session, work)
	c.spares.noteUse()
	if err != nil || !c.spareSFTP().fill(func() (*sftpSession, error) { return session, nil }) {
		_ = session.Close()
	}
	return err
}

// StartSFTP opens a session in the background, for a call of SFTP that is to follow soon.
func (c *Conn) StartSFTP() {
	c = c.ForFiles()
	c.spareSFTP().fill(func() (*sftpSession, error) { return c.openSFTP(context.Background(), c.watchdog.limit) })
}

func (c *Conn) spareSFTP() *spare[*sftpSession] {
	if c.sudo != nil {
		return &c.spares.rootSFTP
	}
	return &c.spares.sftp
}

func (c *Conn) useSFTP(ctx context.Context, session *sftpSession, work func(context.Context, *sftp.Client) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	session.guard.Reset()
	go func() { cancel(c.watchSFTP(ctx, session)) }()
	done := make(chan error, 1)
	go func() { done <- work(ctx, session.client) }()

	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case session.guard.Exceeded():
		return listlimit.ErrExceeded
	case errors.Is(err, sftp.ErrSSHFxConnectionLost):
		return explainLoss(&transport.LostError{Err: err})
	}
	return err
}

// watchSFTP returns when ctx ends, or the server hangs. It runs beside the work, and so costs no round trip.
func (c *Conn) watchSFTP(ctx context.Context, session *sftpSession) error {
	ping := func() { _, _ = session.client.Stat(strings.TrimPrefix(defaultFolder, "~/")) } // any answer will do
	pingHome := func(ctx context.Context) error { return untilDone(ctx, ping) }
	if err := c.watchdog.watch(ctx, pingHome, func() string { return "the home folder" }); err != nil {
		return err
	}
	c.watchdog.noteAnswer()

	const interval = stallTimeout / 4
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for silence := time.Duration(0); silence < stallTimeout; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		if session.heard.Swap(false) {
			silence = 0
			continue
		}
		silence += interval
		go ping() // the work may be waiting for something else
	}
	return errStalled
}

// untilDone returns when do has, or with an error when ctx has ended.
func untilDone(ctx context.Context, do func()) error {
	done := make(chan struct{})
	go func() {
		defer close(done)
		do()
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

type sftpSession struct {
	stream io.ReadWriteCloser
	guard  *listlimit.Guard
	client *sftp.Client
	heard  atomic.Bool
}

func (s *sftpSession) Read(p []byte) (int, error) {
	n, err := s.guard.Read(p)
	s.heard.Store(true)
	return n, err
}

// Close does not wait, since the link may be dead.
func (s *sftpSession) Close() error {
	go func() { _ = s.stream.Close() }()
	return nil
}

// greetSFTP closes stream if it fails. It returns transport.ErrNoSFTP if what answers is no SFTP server.
func greetSFTP(ctx context.Context, stream io.ReadWriteCloser) (*sftpSession, error) {
	s := &sftpSession{stream: stream, guard: listlimit.NewGuard(stream)}
	err := untilDone(ctx, func() {
		s.client, _ = sftp.NewClientPipe(s, stream, sftp.MaxConcurrentRequestsPerFile(requestsPerFile))
	})
	if err == nil && s.client == nil {
		err = transport.ErrNoSFTP
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// openSFTP prefers sshd's own service. That fails where the login's rc files print, and cannot run under sudo.
func (c *Conn) openSFTP(ctx context.Context, watch watchFunc) (*sftpSession, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, stallTimeout, errStalled)
	defer cancel()
	if c.sudo == nil && !c.sftpServiceFailed.Load() {
		session, err := c.openSFTPService(ctx, watch)
		if !errors.Is(err, transport.ErrNoSFTP) {
			return session, err
		}
		c.sftpServiceFailed.Store(true)
	}
	p, err := c.start(ctx, Script{Name: "sftp-server", Text: sftpServerScript}, io.Discard)
	if err != nil {
		return nil, err
	}
	session, err := greetAfterMarker(ctx, p)
	if errors.Is(err, transport.ErrNoSFTP) {
		return nil, hint.With(errors.New("SFTP does not start"), "install the host's sftp-server, and check that 'sftp %s' works", c.target.Name)
	}
	return session, err
}

func (c *Conn) openSFTPService(ctx context.Context, watch watchFunc) (session *sftpSession, err error) {
	open := func(ctx context.Context) error {
		stream, err := awaitSession(ctx, c, func() (io.ReadWriteCloser, error) { return c.transport.SFTP(ctx) })
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return err
		}
		session, err = greetSFTP(ctx, stream)
		return err
	}
	err = watch(ctx, open, func() string { return "the login shell or SFTP" })
	return session, err
}

func greetAfterMarker(ctx context.Context, p *process) (*sftpSession, error) {
	if err := p.awaitMarker(ctx); err != nil {
		return nil, err
	}
	if !p.stdout.found.Load() {
		defer p.abandon()
		return nil, p.wait()
	}
	return greetSFTP(ctx, p.shell)
}
