package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
)

// A refusal is a login that another try would not change, while sshd would
// count that try against the user's address.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// A handOver says that only the ssh program can make this connection.
type handOver struct {
	reason      string
	securityKey bool
}

func (h *handOver) Error() string { return "it takes OpenSSH's own client, for " + h.reason }

func explainConnect(ctx context.Context, r *route, err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		why := "is not known"
		if !lookup.IsNotFound {
			why = "cannot be looked up: " + lookup.Err
		}
		name := "the name"
		if !strings.EqualFold(r.hostname, r.host) {
			name = "its HostName " + r.hostname
		}
		return hint.With(atStage(StageName, fmt.Errorf("%s %s", name, why)), "check the spelling and your VPN, or give the host a HostName in ~/.ssh/config")
	}
	if ctx.Err() != nil {
		return hint.With(fmt.Errorf("no answer on port %d: %w", r.port, context.Cause(ctx)),
			"check that the host is up and your VPN is on; a slow link needs a longer --connect-timeout")
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		err = call.Err
	}
	return hint.With(fmt.Errorf("cannot connect to port %d: %w", r.port, err),
		"check that the host is up and that sshd listens on %s", r.address())
}

func (d *Dialer) explainHandshake(ctx context.Context, attempt *login, err error) error {
	r := attempt.route
	compare := "see how far ssh gets: " + d.sshCommand(r, "-v")
	words, speaksSSH := attempt.wire.firstWords()
	var complaint string
	through, proxied := attempt.wire.Conn.(*proxy)
	if proxied {
		complaint = through.complaint()
	}
	_, mismatched := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	switch {
	case ctx.Err() != nil:
		stage := "sshd does not answer"
		if speaksSSH {
			stage = "the login does not finish"
		}
		if complaint != "" {
			stage += " (its ProxyCommand said: " + lastLines(complaint) + ")"
		}
		return hint.With(fmt.Errorf("%s: %w", stage, context.Cause(ctx)), "a busy host needs a longer --connect-timeout; %s", compare)
	case mismatched:
		return &handOver{reason: "the algorithms that the host asks for"}
	case strings.Contains(err.Error(), "Too many authentication failures"):
		return attempt.tooManyFailures()
	case !speaksSSH && (sureDrop.MatchString(words) || words == "" && !proxied):
		return turnedAway(words)
	case !speaksSSH && words != "":
		return hint.With(fmt.Errorf("port %d does not speak SSH: it says %q", r.port, lastLines(words)), "check the port; %s", compare)
	case !speaksSSH:
		err = errors.New("its ProxyCommand ended without a word")
		if complaint != "" {
			err = errors.New("its ProxyCommand failed: " + lastLines(complaint))
		}
		return classifyComplaint(hint.With(err, "%s", compare), complaint)
	}
	return hint.With(fmt.Errorf("the connection ended before the login did: %s",
		printable(strings.TrimPrefix(err.Error(), "ssh: handshake failed: "))), "%s", compare)
}

func turnedAway(words string) error {
	err := errors.New("sshd closes the connection at once")
	if words != "" {
		err = fmt.Errorf("sshd turns the connection away: %q", lastLines(words))
	}
	return hint.With(notNow{error: err}, "wait a minute and try again: sshd shuts out an address after failed logins, "+
		"also a colleague's behind the same router (PerSourcePenalties), and when many are under way (MaxStartups)")
}

// lastLines puts the end of another program's complaint on one harmless line.
func lastLines(text string) string {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.TrimRight(printable(strings.Join(lines[max(len(lines)-3, 0):], "; ")), ". ")
}

// printable keeps a host's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || unicode.IsGraphic(r) {
			return r
		}
		return -1
	}, text)
}

func pasteable(words []string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if !onlyLettersAnd(word, "._-:@/,+=") {
			words[i] = sh.Quote(word)
		}
	}
	return strings.Join(words, " ")
}
