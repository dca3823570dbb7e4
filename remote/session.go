package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/hint"
)

// sessionPatience is how long to wait for a host at its MaxSessions to free one.
const sessionPatience = 20 * time.Second

// An sshLink is a logged-in client, by whichever route.
type sshLink struct {
	client      *ssh.Client
	close       func() error
	agentSocket string // "" when there is no agent to forward
}

type sshTransport struct {
	link         sshLink
	forwardAgent func() error
	spare        spare
}

func newSSHConn(t Target, link sshLink, logf func(string, ...any)) *Conn {
	forward := sync.OnceValue(func() error {
		if link.agentSocket == "" {
			return hint.With(errors.New("there is no ssh agent to forward"), "start one, and add the key with ssh-add")
		}
		return agent.ForwardToRemote(link.client, link.agentSocket)
	})
	return &Conn{target: t, logf: logf, transport: &sshTransport{link: link, forwardAgent: forward}}
}

func (t *sshTransport) close() error { return t.link.close() }

func (t *sshTransport) dial(ctx context.Context, address string) (net.Conn, error) {
	return t.link.client.DialContext(ctx, "tcp", address)
}

func (t *sshTransport) start(ctx context.Context, line string, forwardAgent bool) (channel, error) {
	if forwardAgent {
		return t.startWithAgent(ctx, line)
	}
	if waiting := t.spare.take(ctx); waiting != nil {
		t.spare.renew(t.startSpare)
		return tell(waiting, line), nil
	}
	s, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	t.spare.renew(t.startSpare)
	return s, s.exec(line)
}

// startWithAgent cannot use a spare: sshd forwards the agent only to a command that has yet to start.
func (t *sshTransport) startWithAgent(ctx context.Context, line string) (channel, error) {
	if err := t.forwardAgent(); err != nil {
		return nil, err
	}
	s, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	_, _ = s.SendRequest("auth-agent-req@openssh.com", false, nil) // a dead link fails the next request too
	return s, s.exec(line)
}

// startSpare returns nil if it cannot. Whoever needs a session then tries again, and tells why that fails.
func (t *sshTransport) startSpare() *session {
	s, err := t.openOnce(context.Background())
	if err != nil || s.exec(awaitLine) != nil {
		return nil
	}
	return s
}

func (t *sshTransport) sftp(ctx context.Context) (io.ReadWriteCloser, error) {
	s, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	if ok, err := s.SendRequest("subsystem", true, ssh.Marshal(struct{ Name string }{"sftp"})); err != nil || !ok {
		_ = s.Close()
		return nil, errors.New("sshd offers no SFTP")
	}
	go func() { _, _ = io.Copy(io.Discard, s.Stderr()) }()
	return s, nil
}

func (t *sshTransport) open(ctx context.Context) (*session, error) {
	giveUp := time.Now().Add(sessionPatience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		s, err := t.openOnce(ctx)
		var refused *ssh.OpenChannelError
		if !errors.As(err, &refused) {
			return s, err
		}
		if s := t.spare.take(ctx); s != nil { // it may have the last place
			_ = s.Close()
		}
		if time.Now().After(giveUp) {
			return nil, hint.With(fmt.Errorf("sshd refuses another session: %s", refused.Message),
				"fleet needs MaxSessions 2 or more; close shells that share a ControlMaster with it")
		}
		if err := awaitFreeSession(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// awaitFreeSession stops the watchdog's clock, since a host that refuses a session does not hang.
func awaitFreeSession(ctx context.Context, pause time.Duration) error {
	defer pauseClock(ctx)()
	return clock.Sleep(ctx, pause)
}

func (t *sshTransport) openOnce(ctx context.Context) (*session, error) {
	type opened struct {
		session *session
		err     error
	}
	result := make(chan opened)
	go func() {
		var o opened
		ch, requests, err := t.link.client.OpenChannel("session", nil)
		if err != nil {
			o.err = lost(err)
		} else {
			o.session = &session{Channel: ch, ended: make(chan struct{})}
			go o.session.watch(requests)
		}
		select {
		case result <- o:
		case <-ctx.Done():
			if err == nil {
				_ = ch.Close()
			}
		}
	}()
	select {
	case o := <-result:
		return o.session, o.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func lost(cause error) error {
	return hint.With(&UnreachableError{fmt.Errorf("the connection was lost: %w", cause)},
		"jobs there go on; 'fleet ps' shows them when the host answers again")
}

type session struct {
	ssh.Channel
	ended  chan struct{}
	code   int
	exited bool
}

// exec asks for no reply, which saves a round trip: the script follows at once.
func (s *session) exec(line string) error {
	if _, err := s.SendRequest("exec", false, ssh.Marshal(struct{ Line string }{"/bin/sh -c '" + line + "'"})); err != nil {
		return lost(err)
	}
	return nil
}

var signalNumbers = map[ssh.Signal]int{
	ssh.SIGHUP: 1, ssh.SIGINT: 2, ssh.SIGQUIT: 3, ssh.SIGILL: 4, ssh.SIGABRT: 6, ssh.SIGFPE: 8, ssh.SIGKILL: 9,
	ssh.SIGUSR1: 10, ssh.SIGSEGV: 11, ssh.SIGUSR2: 12, ssh.SIGPIPE: 13, ssh.SIGALRM: 14, ssh.SIGTERM: 15,
}

func (s *session) watch(requests <-chan *ssh.Request) {
	defer close(s.ended)
	for request := range requests {
		switch request.Type {
		case "exit-status":
			var status struct{ Code uint32 }
			s.exited = ssh.Unmarshal(request.Payload, &status) == nil
			s.code = int(status.Code)
		case "exit-signal":
			var signal struct {
				Name string
				Rest []byte `ssh:"rest"`
			}
			s.exited = ssh.Unmarshal(request.Payload, &signal) == nil
			s.code = 128 + signalNumbers[ssh.Signal(signal.Name)]
		}
		_ = request.Reply(false, nil)
	}
}

func (s *session) stderr() io.Reader { return s.Stderr() }

func (s *session) wait() (int, error) {
	<-s.ended
	if !s.exited {
		return -1, lost(errors.New("the command's end was not seen"))
	}
	return s.code, nil
}
