package login

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/remote/internal/display"
)

// A refusedError is a login that another try would not change, while sshd would
// count that try against the user's address.
type refusedError struct{ error }

func (r refusedError) Unwrap() error { return r.error }

// A needsSSHError says that only the ssh program can make this connection.
type needsSSHError struct {
	reason      string
	securityKey bool
}

func (h *needsSSHError) Error() string { return "it takes OpenSSH's own client, for " + h.reason }

func explainConnect(ctx context.Context, r *route, err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		why := "is not known"
		if !lookup.IsNotFound {
			why = "cannot be looked up: " + lookup.Err
		}
		name := "the name"
		if !strings.EqualFold(r.Hostname, r.host) {
			name = "its HostName " + r.Hostname
		}
		return hint.With(AtStage(StageName, fmt.Errorf("%s %s", name, why)),
			"check the spelling and your VPN, or give the host a HostName in ~/.ssh/config")
	}
	if ctx.Err() != nil {
		return hint.With(fmt.Errorf("no answer on port %d: %w", r.Port, context.Cause(ctx)),
			"check that the host is up and your VPN is on; a slow link needs a longer --connect-timeout")
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		err = call.Err
	}
	return hint.With(fmt.Errorf("cannot connect to port %d: %w", r.Port, err),
		"check that the host is up and that sshd listens on %s", r.Address())
}

func (d *Dialer) explainHandshake(ctx context.Context, attempt *auth, err error) error {
	r := attempt.route
	compare := "see how far ssh gets: " + d.sshCommand(r, "-v")
	preamble, speaksSSH := attempt.wire.preamble()
	var stderr string
	through, proxied := attempt.wire.Conn.(*proxy)
	if proxied {
		stderr = through.stopAndReadStderr()
	}
	_, mismatched := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	switch {
	case ctx.Err() != nil:
		stage := "sshd does not answer"
		if speaksSSH {
			stage = "the login does not finish"
		}
		if stderr != "" {
			stage += " (its ProxyCommand said: " + display.LastLines(stderr) + ")"
		}
		return hint.With(fmt.Errorf("%s: %w", stage, context.Cause(ctx)), "a busy host needs a longer --connect-timeout; %s", compare)
	case mismatched:
		return &needsSSHError{reason: "the algorithms that the host asks for"}
	case strings.Contains(err.Error(), "Too many authentication failures"):
		return attempt.tooManyFailures()
	case !speaksSSH && (sureDrop.MatchString(preamble) || preamble == "" && !proxied):
		return turnedAway(preamble)
	case !speaksSSH && preamble != "":
		return hint.With(fmt.Errorf("port %d does not speak SSH: it says %q", r.Port, display.LastLines(preamble)),
			"check the port; %s", compare)
	case !speaksSSH:
		err = errors.New("its ProxyCommand ended without a word")
		if stderr != "" {
			err = errors.New("its ProxyCommand failed: " + display.LastLines(stderr))
		}
		return classifyStderr(hint.With(err, "%s", compare), stderr)
	}
	return hint.With(fmt.Errorf("the connection ended before the login did: %s",
		display.Printable(strings.TrimPrefix(err.Error(), "ssh: handshake failed: "))), "%s", compare)
}

func turnedAway(preamble string) error {
	err := errors.New("sshd closes the connection at once")
	if preamble != "" {
		err = fmt.Errorf("sshd turns the connection away: %q", display.LastLines(preamble))
	}
	return hint.With(retryableDialError{error: err}, "wait a minute and try again: sshd shuts out an address after failed logins, "+
		"also a colleague's behind the same router (PerSourcePenalties), and when many are under way (MaxStartups)")
}
