package remote

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/keys"
)

const (
	methodKerberos    = "gssapi-with-mic"
	methodHostBased   = "hostbased"
	methodKey         = "publickey"
	methodInteractive = "keyboard-interactive"
	methodPassword    = "password"
)

// Options apply to every connection of a Dialer.
type Options struct {
	ConfigFile    string
	User          string
	DefaultUser   string
	IdentityFiles []string
	Jump          string
	AcceptNew     bool
	Timeout       time.Duration
	Prompter      Prompter
	Warn          func(message string)
	Logf          func(format string, args ...any)
}

// A Prompter asks the user.
type Prompter interface {
	Secret(ctx context.Context, question string) (string, error)
	Line(ctx context.Context, question string) (string, error)
	Confirm(ctx context.Context, question string) (bool, error)
}

// A Dialer connects to hosts.
type Dialer struct {
	options Options
	known   keys.KnownHosts
}

type request struct {
	host, user, jump string
	port             int
}

func defaultAgentSocket() string { return os.Getenv("SSH_AUTH_SOCK") }

// NewDialer returns a Dialer.
func NewDialer(options Options) *Dialer {
	if options.Logf == nil {
		options.Logf = func(string, ...any) {}
	}
	return &Dialer{options: options}
}

// Close releases what the connections shared.
func (d *Dialer) Close() error { return nil }

// Dial connects to t.
func (d *Dialer) Dial(ctx context.Context, t Target) (*Conn, error) {
	if t.IsLocal() {
		return newLocalConn(t, d.options.Logf), nil
	}
	link, err := d.connect(ctx, request{host: t.Host, user: cmp.Or(t.User, d.options.User), port: t.Port})
	if ctx.Err() != nil && err != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, hint.With(&UnreachableError{err}, "check that `ssh %s` works", t.Host)
	}
	return newSSHConn(t, link, d.options.Logf), nil
}

func (d *Dialer) connect(ctx context.Context, r request) (sshLink, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(d.options.Timeout, 10*time.Second))
	defer cancel()
	args := []string{"-G", "-T"}
	if d.options.ConfigFile != "" {
		args = append(args, "-F", d.options.ConfigFile)
	}
	if r.user != "" {
		args = append(args, "-l", r.user)
	}
	if r.port != 0 {
		args = append(args, "-p", strconv.Itoa(r.port))
	}
	for _, file := range d.options.IdentityFiles {
		args = append(args, "-i", file)
	}
	output, err := exec.CommandContext(ctx, "ssh", append(args, "--", r.host)...).Output()
	if err != nil {
		return sshLink{}, err
	}
	s := parseSettings(r, string(output))
	var signers []ssh.Signer
	for _, file := range s.identityFiles {
		text, _ := os.ReadFile(s.expandPath(file))
		if signer, err := ssh.ParsePrivateKey(text); err == nil {
			signers = append(signers, signer)
		}
	}
	if socket, err := net.Dial("unix", s.agentSocket); err == nil {
		defer socket.Close()
		held, _ := agent.NewClient(socket).Signers()
		signers = append(signers, held...)
	}
	stream, err := new(net.Dialer).DialContext(ctx, s.network, s.address())
	if err != nil {
		return sshLink{}, err
	}
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	host := s.knownHost()
	config := &ssh.ClientConfig{User: s.user, Auth: []ssh.AuthMethod{ssh.PublicKeys(signers...)}}
	config.HostKeyAlgorithms, _ = d.known.Prefer(host, s.algorithms.HostKeys)
	config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		err := d.known.Check(host, key)
		if _, unknown := errors.AsType[*keys.UnknownError](err); unknown && d.options.AcceptNew {
			return d.known.Add(host, key, host.Files[0], s.hashKnownHosts)
		}
		return err
	}
	conn, channels, requests, err := ssh.NewClientConn(stream, s.address(), config)
	if err != nil {
		return sshLink{}, err
	}
	client := ssh.NewClient(conn, channels, requests)
	return sshLink{client: client, close: client.Close, agentSocket: s.agentSocket}, nil
}
