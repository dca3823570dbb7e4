// Package jobssh lets ssh, and so editors, into a running job. The SSH server runs on the user's own machine, as ssh's
// ProxyCommand, and works through fleet's login to the host. So the host opens no port, and the job needs no sshd.
package jobssh

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/enter"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/relay"
)

// serverVersion has to begin so: only then ssh tells that its stdout has closed, as in 'ssh JOB tail -f log | head'.
const serverVersion = "SSH-2.0-OpenSSH_compatible fleet"

// leaveTimeout is how long the client has to disconnect once the job has ended. One that only forwards ports never does.
const leaveTimeout = 2 * time.Second

type server struct {
	host hostconn.Host
	job  job.Job
	// relay waits for the helper within the job, which only files and ports need.
	relay func() (*relay.Client, error)
}

// Serve is the SSH server of j for the one client at in and out. It returns nil when that has gone, and an error if the job goes first.
func Serve(ctx context.Context, host hostconn.Host, j job.Job, hostKey ssh.Signer, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &server{host: host, job: j, relay: sync.OnceValues(func() (*relay.Client, error) { return enter.Relay(ctx, host, j) })}
	relayEnded := make(chan error, 1)
	go func() {
		if client, err := s.relay(); err == nil { // else each channel that needs it tells
			relayEnded <- client.Wait()
		}
	}()

	// The client has started this process, whose own login to the host is what lets it in.
	config := &ssh.ServerConfig{NoClientAuth: true, ServerVersion: serverVersion}
	config.AddHostKey(hostKey)
	conn := connOf(in, out)
	defer conn.Close()
	context.AfterFunc(ctx, func() { conn.Close() })
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if errors.Is(err, io.EOF) {
		return nil // ssh has said why
	}
	if err != nil {
		return err
	}
	go ssh.DiscardRequests(requests)
	return s.serveChannels(ctx, channels, relayEnded)
}

func connOf(in io.Reader, out io.Writer) net.Conn {
	conn, other := net.Pipe()
	go func() {
		defer other.Close()
		_, _ = io.Copy(other, in) // the client may go at any time
	}()
	go func() {
		defer other.Close()
		_, _ = io.Copy(out, other)
	}()
	return conn
}

// serveChannels lets the sessions that are open at the relay's end deliver their output and exit codes.
func (s *server) serveChannels(ctx context.Context, channels <-chan ssh.NewChannel, relayEnded <-chan error) error {
	var (
		sessions     int
		sessionEnded = make(chan struct{})
		relayErr     error
	)
	for relayErr == nil || sessions > 0 {
		select {
		case relayErr = <-relayEnded:
		case <-sessionEnded:
			sessions--
		case request, isConnected := <-channels:
			if !isConnected {
				return nil
			}
			if request.ChannelType() != "session" {
				go s.forward(ctx, request)
				continue
			}
			sessions++
			go func() {
				s.serveSession(ctx, request)
				select {
				case sessionEnded <- struct{}{}:
				case <-ctx.Done():
				}
			}()
		}
	}
	awaitLeaving(channels)
	return relayErr
}

// awaitLeaving lets the client go first. ssh that cannot send its last message exits with 255, and not with its command's code.
func awaitLeaving(channels <-chan ssh.NewChannel) {
	timeout := time.After(leaveTimeout)
	for {
		select {
		case <-timeout:
			return
		case request, isConnected := <-channels:
			if !isConnected {
				return
			}
			_ = request.Reject(ssh.ConnectionFailed, "the job has ended") // fails only if the client has gone
		}
	}
}

// forward serves one connection of ssh's -L, -D or -W. A reply fails only if the client has gone.
func (s *server) forward(ctx context.Context, request ssh.NewChannel) {
	target, err := targetOf(request)
	if err != nil {
		_ = request.Reject(ssh.UnknownChannelType, err.Error())
		return
	}
	far, err := s.open(ctx, target)
	if err != nil {
		_ = request.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	near, requests, err := request.Accept()
	if err != nil {
		far.Close()
		return
	}
	go ssh.DiscardRequests(requests)
	relay.Join(ctx, near, far)
}

func targetOf(request ssh.NewChannel) (relay.Target, error) {
	switch request.ChannelType() {
	case "direct-tcpip":
		var to struct {
			Host   string
			Port   uint32
			Origin []byte `ssh:"rest"`
		}
		err := ssh.Unmarshal(request.ExtraData(), &to)
		return relay.Target{Kind: relay.TCP, Address: net.JoinHostPort(to.Host, strconv.Itoa(int(to.Port)))}, err
	case "direct-streamlocal@openssh.com":
		var to struct {
			Path     string
			Reserved []byte `ssh:"rest"`
		}
		err := ssh.Unmarshal(request.ExtraData(), &to)
		return relay.Target{Kind: relay.Unix, Address: to.Path}, err
	}
	return relay.Target{}, errors.New("fleet serves only sessions and local forwards")
}

func (s *server) open(ctx context.Context, target relay.Target) (*relay.Stream, error) {
	client, err := s.relay()
	if err != nil {
		return nil, err
	}
	return client.Open(ctx, target)
}
