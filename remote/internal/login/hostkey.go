package login

import (
	"context"
	"errors"
	"fmt"
	"net"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/keys"
	"github.com/fleet/fleet/remote/internal/display"
	"github.com/fleet/fleet/remote/internal/sshconfig"
)

const acceptNewHint = "if that is the host's key, run again with --accept-new"

// checkHostKey never waits for the user: a key that needs asking about comes
// back as a *keys.UnknownError.
func (d *Dialer) checkHostKey(r *route, key ssh.PublicKey) error {
	if r.TrustLoopback && r.via == nil && r.ProxyCommand == "" && (r.Hostname == "localhost" || net.ParseIP(r.Hostname).IsLoopback()) {
		return nil
	}
	host := r.KnownHost()
	err := d.known.Check(host, key)
	unknown, isUnknown := errors.AsType[*keys.UnknownError](err)
	if !isUnknown {
		return explainHostKey(host, err)
	}
	if r.OtherHostKeySource {
		return &needsSSHError{reason: "KnownHostsCommand or VerifyHostKeyDNS"}
	}
	// Versions of OpenSSH differ on these, so the user's own decides.
	if certificate, ok := key.(*ssh.Certificate); ok && unknown.Certificate != nil && len(certificate.ValidPrincipals) == 0 {
		return &needsSSHError{reason: "a host certificate that names no host"}
	}
	if !d.acceptsNew(r) && d.newHosts.answer(newKeyOf(r, unknown)) != trusted {
		return hint.With(err, acceptNewHint)
	}
	return d.recordHostKey(r, unknown.Key)
}

func (d *Dialer) acceptsNew(r *route) bool {
	return d.options.AcceptNew || r.StrictHostKeys == "accept-new" || r.StrictHostKeys == "false"
}

func (d *Dialer) asksAboutNew(r *route) bool {
	return d.canAsk(r) && r.StrictHostKeys == "ask" && !d.options.AcceptNew
}

func (d *Dialer) recordHostKey(r *route, key ssh.PublicKey) error {
	if len(r.UserKnownHosts) == 0 {
		return nil
	}
	host := r.KnownHost()
	err := d.known.Add(host, key, host.Files[0], r.HashKnownHosts)
	if _, changed := errors.AsType[*keys.ChangedError](err); changed {
		return explainHostKey(host, err)
	}
	if err != nil {
		d.warn("new host keys are not saved: %v", err)
		return nil
	}
	d.logf(r, "added host key %s to %s", keys.Fingerprint(key), host.Files[0])
	return nil
}

func explainHostKey(host keys.Host, err error) error {
	if changed, ok := errors.AsType[*keys.ChangedError](err); ok {
		return hint.With(err, "someone may be listening in; if the host's admin confirms the new key, run: %s",
			display.Command("ssh-keygen", "-f", changed.File, "-R", host.String()))
	}
	if _, revoked := errors.AsType[*keys.RevokedError](err); revoked {
		return hint.With(err, "do not log in; tell the host's admin that it needs a new key")
	}
	return hint.With(err, "check the files of UserKnownHostsFile and GlobalKnownHostsFile")
}

// confirmHostKey returns nil if the user trusts an unknown key.
func (d *Dialer) confirmHostKey(ctx context.Context, r *route, unknown *keys.UnknownError) error {
	if !d.asksAboutNew(r) {
		return hint.With(unknown, acceptNewHint)
	}
	seen := newKeyOf(r, unknown)
	d.newHosts.add(seen)
	if expected := d.newHosts.takeExpected(); len(expected) > 0 {
		done := d.newHosts.underWay()
		d.spawn(func() {
			defer done()
			d.scanKeys(expected)
		})
	}
	answer, err := d.newHosts.decide(ctx, d.user, seen)
	if err != nil {
		return hint.With(fmt.Errorf("%w, and asking failed: %w", unknown, err), acceptNewHint)
	}
	if answer != trusted {
		return hint.With(refusedError{fmt.Errorf("you did not trust the host key (%s)", keys.Fingerprint(unknown.Key))},
			"ask the host's admin for its fingerprint, and compare")
	}
	return nil
}

func newKeyOf(r *route, unknown *keys.UnknownError) newKey {
	seen := newKey{name: r.KnownHost().String(), fingerprint: keys.Fingerprint(unknown.Key)}
	if r.host != seen.name {
		seen.name = r.host + " (" + seen.name + ")"
	}
	if unknown.Certificate != nil {
		seen.remark = display.Printable(unknown.Certificate.Error())
	}
	return seen
}

// Expect names the hosts that are about to be dialled, so that the question
// about unknown host keys also covers those whose turn has not come.
func (d *Dialer) Expect(wanted sshconfig.Request) { d.newHosts.expect(wanted) }

// scanKeys fetches the keys of those hosts that known_hosts lacks, without
// logging in. Failures are left for each host's own Dial to report.
func (d *Dialer) scanKeys(expected []sshconfig.Request) {
	var group errgroup.Group
	group.SetLimit(64)
	for _, wanted := range expected {
		group.Go(func() error {
			ctx, stop := d.withTimeout(d.life)
			defer stop()
			r, err := d.routeTo(ctx, wanted, func() {})
			if err != nil || !d.asksAboutNew(r) || r.NeedsSystemSSH != "" {
				return nil
			}
			if _, known := d.known.Prefer(r.KnownHost(), r.Algorithms.HostKeys); known {
				return nil
			}
			_, err = d.handshake(ctx, r, forHostKey)
			if unknown, ok := errors.AsType[*keys.UnknownError](err); ok {
				d.newHosts.add(newKeyOf(r, unknown))
			}
			return nil
		})
	}
	_ = group.Wait()
}
