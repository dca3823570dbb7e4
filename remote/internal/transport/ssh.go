package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/fleet/fleet/internal/hint"
)

type sshTransport struct {
	client       *ssh.Client
	forwardAgent func() error
	sessions     readySessions
}

// SSH returns the transport over a client that has logged in. agentSocket is "" when there is no agent to forward.
func SSH(client *ssh.Client, agentSocket string) Transport {
	t := &sshTransport{client: client, forwardAgent: sync.OnceValue(func() error {
		if agentSocket == "" {
			return hint.With(errors.New("there is no ssh agent to forward"), "start one, and add the key with ssh-add")
		}
		return agent.ForwardToRemote(client, agentSocket)
	})}
	t.sessions.open = t.newSession
	return t
}

// KeepSessionsReady has so many sessions open before they are needed, if t is one that SSH has returned.
func KeepSessionsReady(t Transport, count int) {
	if own, ok := t.(*sshTransport); ok {
		own.sessions.keep(count)
	}
}

func (t *sshTransport) Ping(ctx context.Context) error {
	answered := make(chan error, 1)
	go func() {
		_, _, err := t.client.SendRequest("keepalive@openssh.com", true, nil)
		answered <- err
	}()
	select {
	case err := <-answered:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t *sshTransport) Close() error {
	if err := t.client.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

func (t *sshTransport) Dial(ctx context.Context, address string) (net.Conn, error) {
	return t.client.DialContext(ctx, "tcp", address)
}

// Start asks for no replies, which saves a round trip: the script follows at once.
func (t *sshTransport) Start(ctx context.Context, line string, forwardAgent bool) (Channel, error) {
	if forwardAgent {
		if err := t.forwardAgent(); err != nil {
			return nil, err
		}
	}
	s, err := t.sessions.take(ctx)
	if err != nil {
		return nil, err
	}
	if forwardAgent {
		_, _ = s.SendRequest("auth-agent-req@openssh.com", false, nil) // a dead link fails the next request too
	}
	if _, err := s.SendRequest("exec", false, ssh.Marshal(struct{ Line string }{"/bin/sh -c '" + line + "'"})); err != nil {
		return nil, &LostError{err}
	}
	return s, nil
}

func (t *sshTransport) SFTP(ctx context.Context) (io.ReadWriteCloser, error) {
	s, err := t.sessions.take(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	accepted, err := s.SendRequest("subsystem", true, ssh.Marshal(struct{ Name string }{"sftp"}))
	if err != nil || !accepted {
		_ = s.Close()
		return nil, ErrNoSFTP
	}
	go func() { _, _ = io.Copy(io.Discard, s.Stderr()) }()
	return s, nil
}

func (t *sshTransport) newSession() (*session, error) {
	channel, requests, err := t.client.OpenChannel("session", nil)
	if refused, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, &RefusedError{refused.Message}
	}
	if err != nil {
		return nil, &LostError{err}
	}
	s := &session{Channel: channel, ended: make(chan struct{})}
	go s.watch(requests)
	return s, nil
}

type session struct {
	ssh.Channel
	ended  chan struct{}
	code   int
	exited bool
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

func (s *session) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

func (s *session) Stderr() io.Reader { return s.Channel.Stderr() }

func (s *session) Wait() (int, error) {
	<-s.ended
	if !s.exited {
		return -1, ErrEndNotSeen
	}
	return s.code, nil
}
