//go:build linux

package ssh_test

import (
	"context"
	"strings"
	"testing"

	"github.com/fleet/fleet/remote"
	"github.com/fleet/fleet/test/lab"
)

const ownKnownHosts = "UserKnownHostsFile $DIR/known"

// knows adds a line to $DIR/known.
func (l *laptop) knows(names, publicKeyFile string) {
	l.t.Helper()
	l.sh(`echo "$1 $(cat "$2")" >>known`, names, publicKeyFile)
}

func hostKeyFile(host *lab.Host, kind string) string {
	return host.Path("/etc/ssh/ssh_host_" + kind + "_key.pub")
}

func TestKnownHostsThatSSHAccepts(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Port: 2222})[0]
	withPort := "[" + host.Name + "]:2222"
	for _, c := range []struct{ name, entry, kind, config, afterwards string }{
		{name: "only ed25519", entry: withPort, kind: "ed25519"},
		{name: "only ECDSA", entry: withPort, kind: "ecdsa"},
		{name: "only RSA", entry: withPort, kind: "rsa"},
		{name: "hashed", entry: withPort, kind: "rsa", afterwards: "ssh-keygen -H -f known"},
		{name: "without the port", entry: host.Name, kind: "rsa"},
		{name: "under an alias", entry: "the-alias", kind: "ecdsa", config: "HostKeyAlias The-Alias"},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := newLaptop(t, ownKnownHosts, "Port 2222", c.config)
			l.knows(c.entry, hostKeyFile(host, c.kind))
			l.sh(c.afterwards)
			l.mustReach(host)
		})
	}
}

func TestUnknownHostsWithoutATerminal(t *testing.T) {
	t.Parallel()
	host := sshdHost(t)
	newLaptop(t, ownKnownHosts).mustFail(host.Name, "the host key is not known (ssh-ed25519 SHA256:", "--accept-new")
	strict := newLaptop(t, ownKnownHosts, "StrictHostKeyChecking yes")
	strict.types("yes")
	strict.mustFail(host.Name, "is not known", "--accept-new")
	mustHaveLogged(t, "Accepted", 0, host)

	for _, config := range []string{"HashKnownHosts yes", "StrictHostKeyChecking accept-new", "StrictHostKeyChecking no"} {
		l := newLaptop(t, "UserKnownHostsFile $DIR/new/known", config)
		l.options.AcceptNew = config == "HashKnownHosts yes"
		l.mustReach(host, host, host)
		known := l.sh(`ssh -F config -o StrictHostKeyChecking=yes -o UpdateHostKeys=no "$1" true; cat new/known`, host.Name)
		if strings.Contains(known, "\n") || strings.Contains(known, host.Name) == l.options.AcceptNew {
			t.Errorf("%s: known_hosts holds %q", config, known)
		}
	}

	forgetful := newLaptop(t, "UserKnownHostsFile /dev/null")
	forgetful.types("yes")
	forgetful.mustReach(host)
	unwritable := newLaptop(t, "UserKnownHostsFile $DIR/config/known", "StrictHostKeyChecking accept-new")
	unwritable.mustReach(host)
	if warnings := unwritable.noted(&unwritable.warnings); len(warnings) != 1 || !strings.Contains(warnings[0], "not saved") {
		t.Errorf("got warnings %q; want one, that the key is not saved", warnings)
	}
}

func TestChangedAndRevokedKeysAreNeverAccepted(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{}, lab.HostSpec{SSHD: []string{onlyOpenSSHKex}})
	eager := func() *laptop {
		l := newLaptop(t, ownKnownHosts, "StrictHostKeyChecking no")
		l.options.AcceptNew = true
		l.types("yes")
		return l
	}
	l := eager()
	l.knows("other", hostKeyFile(hosts[1], "ed25519"))
	l.knows(hosts[0].Name, hostKeyFile(hosts[1], "ed25519"))
	l.knows(hosts[1].Name, hostKeyFile(hosts[0], "ed25519"))
	l.mustFail(hosts[0].Name, "is not the key at "+l.dir+"/known:2", "ssh-keygen -f "+l.dir+"/known -R "+hosts[0].Name)
	l.mustFail(hosts[1].Name, "Host key verification failed", "")
	l.mustHaveAsked(0)

	l = eager()
	l.knows(hosts[0].Name, hostKeyFile(hosts[0], "ed25519"))
	l.knows("@revoked *", hostKeyFile(hosts[0], "ed25519"))
	l.mustFail(hosts[0].Name, "revoked at "+l.dir+"/known:2", "admin")

	l = newLaptop(t, "RevokedHostKeys $DIR/krl")
	l.sh(`ssh-keygen -q -k -f krl "$1"`, hostKeyFile(hosts[0], "ed25519"))
	l.mustFail(hosts[0].Name, "revoked", "")
	mustHaveLogged(t, "Accepted", 0, hosts...)
}

func TestHostCertificates(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Port: 2222, SSHD: []string{"HostCertificate /etc/ssh/ssh_host_ecdsa_key-cert.pub"}})[0]
	issuer := newLaptop(t)
	issuer.sh(`ssh-keygen -q -t ed25519 -N "" -f ca`)
	// sshd reads its certificate anew for each connection.
	certify := func(flags ...string) {
		issuer.sh(`ssh-keygen -q -s ca -h -I test "$@"`, append(flags, hostKeyFile(host, "ecdsa"))...)
	}
	knowing := func(names, file string) *laptop {
		l := newLaptop(t, ownKnownHosts, "Port 2222")
		l.knows(names, file)
		return l
	}
	authority := issuer.dir + "/ca.pub"

	knowing("@cert-authority *", authority).mustFail(host.Name, "is not known", "--accept-new")
	certify("-n", host.Name)
	knowing("@cert-authority *", authority).mustReach(host)
	knowing(host.Name, hostKeyFile(host, "rsa")).mustReach(host)
	knowing("@cert-authority other", authority).mustFail(host.Name, "is not known", "--accept-new")
	revoked := knowing("@cert-authority *", authority)
	revoked.knows("@revoked *", authority)
	revoked.mustFail(host.Name, "revoked", "")
	certify("-n", "other")
	knowing("@cert-authority *", authority).mustFail(host.Name, `its certificate is for ["other"]`, "")
	certify("-n", host.Name, "-V", "-2d:-1d")
	knowing("@cert-authority *", authority).mustFail(host.Name, "expired", "")

	certify()
	l := knowing("@cert-authority *", authority)
	sshAccepts := l.sh(`ssh -q -F config -o BatchMode=yes "$1" echo yes || true`, host.Name) == "yes"
	if _, err := l.whoami(host.Name); (err == nil) != sshAccepts {
		t.Errorf("a certificate for no name: got %v, but ssh accepts it: %v", err, sshAccepts)
	}
}

func TestOneQuestionForAllUnknownHosts(t *testing.T) {
	t.Parallel()
	hosts := sshdHosts(t, 5)
	known, unknown := hosts[0], hosts[1:]
	expecting := func(t *testing.T, answer func(context.Context, string) string) *laptop {
		l := newLaptop(t, ownKnownHosts)
		l.knows(known.Name, hostKeyFile(known, "ed25519"))
		l.answers(answer)
		var targets []remote.Target
		for _, host := range hosts {
			targets = append(targets, remote.Target{Host: host.Name})
		}
		l.dialer().Expect(append(targets, remote.Target{Host: "nowhere"}))
		return l
	}

	t.Run("refused, one host after another", func(t *testing.T) {
		l := expecting(t, func(context.Context, string) string {
			// No connection may stay open while the user thinks.
			mustHaveLogged(t, "[preauth]", len(unknown), unknown...)
			return "no"
		})
		for _, host := range unknown {
			l.mustFail(host.Name, "you did not trust the host key", "fingerprint")
		}
		l.mustHaveAsked(1)
		mustHaveLogged(t, "Accepted", 0, unknown...)
		mustHaveLogged(t, "Connection from", 0, known)
	})
	t.Run("trusted, all at once", func(t *testing.T) {
		l := expecting(t, func(context.Context, string) string { return "yes" })
		l.mustReach(hosts...)
		question := l.mustHaveAsked(1)[0]
		for _, host := range hosts {
			fingerprint := strings.Fields(l.sh(`ssh-keygen -l -f "$1"`, hostKeyFile(host, "ed25519")))[1]
			if strings.Contains(question, fingerprint) == (host == known) {
				t.Errorf("the question is wrong about %s (%s):\n%s", host.Name, fingerprint, question)
			}
			l.sh(`ssh-keygen -F "$1" -f known`, host.Name)
		}
	})
}

func TestAnUnknownBastionIsAskedAboutFirst(t *testing.T) {
	t.Parallel()
	bastion := sshdHost(t)
	hosts := hostsBehind(t, bastion, 3)
	l := jumpingThrough(t, bastion, ownKnownHosts)
	l.types("yes")
	l.mustReach(hosts...)
	if questions := l.mustHaveAsked(2); !strings.Contains(questions[0], bastion.Name) || !strings.Contains(questions[1], "3 hosts") {
		t.Errorf("asked %q", questions)
	}
}

func TestKnownHostsCommand(t *testing.T) {
	t.Parallel()
	host := sshdHost(t)
	newLaptop(t, ownKnownHosts, "KnownHostsCommand /bin/cat "+lab.Home("alice")+"/.ssh/known_hosts").mustReach(host)
}
