//go:build linux

package ssh_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
)

func TestARefusedLoginIsNotRetried(t *testing.T) {
	t.Parallel()
	host := sshdHost(t, "GSSAPIAuthentication yes")
	l := newLaptop(t, "IdentityFile "+labKey("bob"), "GSSAPIAuthentication yes")
	l.mustFail(host.Name, "the login as alice was refused", "kinit")
	l.mustFail(host.Name, "tried "+labKey("bob"), "-i")
	mustHaveLogged(t, "Connection from", 1, host)
	mustHaveLogged(t, "Failed publickey", 1, host)
}

func TestAgentKeys(t *testing.T) {
	t.Parallel()
	host := sshdHost(t)
	withAgent := func(config ...string) *laptop {
		l := newLaptop(t, append(config, "IdentityAgent $DIR/agent")...)
		l.sh(`for n in 1 2 3 4 5 6; do ssh-keygen -q -t ed25519 -N "" -f wrong$n; done`)
		return l
	}
	sixWrongFirst := []string{"wrong1", "wrong2", "wrong3", "wrong4", "wrong5", "wrong6", labKey("alice")}

	l := withAgent("IdentityFile $DIR/wrong1")
	l.startAgent("wrong1", labKey("alice"))
	l.mustReach(host)

	l = withAgent("IdentityFile $DIR/wrong1", "IdentitiesOnly yes")
	l.startAgent(labKey("alice"))
	l.mustFail(host.Name, "was refused", "-i")

	l = withAgent("IdentityFile "+labKey("alice")+".pub", "IdentitiesOnly yes")
	l.startAgent(sixWrongFirst...)
	l.mustReach(host)

	l = withAgent("IdentityFile $DIR/missing")
	l.startAgent(sixWrongFirst...)
	l.mustFail(host.Name, "too many tries", "IdentitiesOnly")

	l = withAgent("IdentityFile $DIR/locked")
	l.lockKey()
	l.startAgent(labKey("alice"))
	l.mustReach(host)

	withAgent().mustReach(host) // a dead agent does not stop the key file
}

func TestTheAgentOfTheEnvironment(t *testing.T) {
	host, l := sshdHost(t), newLaptop(t, "IdentityFile $DIR/missing")
	l.startAgent(labKey("alice"))
	t.Setenv("SSH_AUTH_SOCK", l.dir+"/agent")
	l.mustReach(host)
	newLaptop(t, "IdentityFile $DIR/missing", "IdentityAgent none").mustFail(host.Name, "found no key to try", "-i")
}

func TestUserCertificates(t *testing.T) {
	t.Parallel()
	host := sshdHost(t, "TrustedUserCAKeys /etc/ssh/ca.pub")
	issuer := newLaptop(t)
	issuer.sh(`ssh-keygen -q -t ed25519 -N "" -f ca; cp ca.pub "$1"
		ssh-keygen -q -t rsa -b 2048 -N "" -f key; cp key bare; ssh-keygen -q -s ca -I test -n alice key.pub`, host.Path("/etc/ssh"))
	key, bare := issuer.dir+"/key", issuer.dir+"/bare"

	newLaptop(t, "IdentityFile "+bare).mustFail(host.Name, "was refused", "")
	newLaptop(t, "IdentityFile "+key).mustReach(host)
	newLaptop(t, "IdentityFile "+bare, "CertificateFile "+key+"-cert.pub").mustReach(host)
	for _, l := range []*laptop{
		newLaptop(t, "IdentityFile $DIR/missing", "IdentityAgent $DIR/agent"),
		newLaptop(t, "IdentityFile "+key+".pub", "IdentityAgent $DIR/agent", "IdentitiesOnly yes"),
	} {
		l.startAgent(key)
		l.mustReach(host)
	}
}

func TestEncryptedKeys(t *testing.T) {
	t.Parallel()
	hosts := sshdHosts(t, 3)
	locked := func(t *testing.T, config ...string) *laptop {
		l := newLaptop(t, slices.Concat([]string{"IdentityFile $DIR/locked"}, config)...)
		l.lockKey()
		return l
	}
	t.Run("unlocked once for all hosts", func(t *testing.T) {
		l := locked(t)
		l.types("a slip", "open sesame")
		l.mustReach(hosts...)
		l.mustHaveAsked(2)
	})
	t.Run("not unlocked for a host that would refuse it", func(t *testing.T) {
		l := locked(t)
		l.types("open sesame")
		l.mustFail("bob@"+hosts[0].Name, "was refused", "")
		l.mustHaveAsked(0)
	})
	t.Run("with nobody to ask", func(t *testing.T) {
		locked(t).mustFail(hosts[0].Name, "needs its passphrase", "ssh-add")
	})
	t.Run("passed over for the next key", func(t *testing.T) {
		l := locked(t, "IdentityFile $DIR/second")
		l.sh(`ssh-keygen -q -t ecdsa -a 1 -N other -f second`)
		l.authorize(hosts[0], "second")
		l.types("", "other")
		l.mustReach(hosts[0])
	})
	t.Run("RSA in PEM, with and without its public half", func(t *testing.T) {
		for _, afterwards := range []string{":", "rm old.pub"} {
			l := newLaptop(t, "IdentityFile $DIR/old")
			l.sh(`ssh-keygen -q -t rsa -b 2048 -m PEM -N "open sesame" -f old`)
			l.authorize(hosts[0], "old")
			l.sh(afterwards)
			l.types("open sesame")
			l.mustReach(hosts[0])
		}
	})
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	for name, sshd := range map[string][]string{
		"password":             {"PasswordAuthentication yes"},
		"keyboard-interactive": {"KbdInteractiveAuthentication yes"},
		"both":                 {"PasswordAuthentication yes", "KbdInteractiveAuthentication yes"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hosts := sshdHosts(t, 3, append(sshd, "PubkeyAuthentication no")...)

			l := newLaptop(t)
			l.types("a slip", lab.Password)
			l.mustReach(hosts...)
			l.mustHaveAsked(2)
			mustHaveLogged(t, "Failed ", 1, hosts...)
			if log := strings.Join(l.noted(&l.log), "\n"); strings.Contains(log, lab.Password) {
				t.Errorf("the password is in the log:\n%s", log)
			}

			stubborn := newLaptop(t)
			stubborn.types("a slip")
			stubborn.mustFail(hosts[0].Name, "tried a password", "")
			mustHaveLogged(t, "Failed ", 2, hosts...)

			unwilling := newLaptop(t)
			unwilling.types("")
			var group sync.WaitGroup
			for _, host := range hosts {
				group.Go(func() { unwilling.mustFail(host.Name, "was refused", "") })
			}
			group.Wait()
			unwilling.mustHaveAsked(1)

			batch := newLaptop(t, "BatchMode yes")
			batch.types(lab.Password)
			batch.mustFail(hosts[0].Name, "was refused", "a password needs a terminal")
			batch.mustHaveAsked(0)
		})
	}
}

func TestAHostWithAnotherPasswordAsksForIt(t *testing.T) {
	t.Parallel()
	hosts := sshdHosts(t, 2, "PasswordAuthentication yes", "PubkeyAuthentication no")
	hosts[1].Run(t, "root", "echo alice:another | chpasswd -c SHA512")
	l := newLaptop(t)
	l.types(lab.Password, "another")
	for _, host := range slices.Concat(hosts, hosts[1:]) {
		l.mustReach(host)
	}
	if question := l.mustHaveAsked(2)[1]; !strings.Contains(question, "alice@"+hosts[1].Name) {
		t.Errorf("%q does not name the host", question)
	}
}

func TestASecondFactorIsAskedForEachHost(t *testing.T) {
	t.Parallel()
	hosts := sshdHosts(t, 3, "KbdInteractiveAuthentication yes", "AuthenticationMethods publickey,keyboard-interactive")
	for _, host := range hosts {
		// pam_stress asks a question of its own, and takes any answer.
		rules := "auth required pam_unix.so nodelay\nauth required pam_stress.so\n" +
			"account required pam_permit.so\nsession required pam_permit.so\n"
		if err := os.WriteFile(host.Path("/etc/pam.d/sshd"), []byte(rules), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	l := newLaptop(t)
	l.types(lab.Password)
	l.mustReach(hosts...)
	questions := l.mustHaveAsked(1 + len(hosts))
	for _, host := range hosts {
		if !slices.Contains(questions, "(alice@"+host.Name+") STRESS Password:") {
			t.Errorf("%s did not ask for its own code: %q", host.Name, questions)
		}
	}
	newLaptop(t).mustFail(hosts[0].Name, "the first step passed", "ControlMaster")
}

func TestTheClockStopsAtAPromptButCancellingDoesNot(t *testing.T) {
	t.Parallel()
	host := sshdHost(t, "PasswordAuthentication yes", "PubkeyAuthentication no")
	slow := newLaptop(t)
	slow.options.Timeout = 5 * time.Second
	slow.answers(func(context.Context, string) string {
		time.Sleep(slow.options.Timeout)
		return lab.Password
	})
	slow.mustReach(host, host)

	l := newLaptop(t)
	ctx, cancel := context.WithCancel(t.Context())
	l.answers(func(asking context.Context, _ string) string {
		if ctx.Err() == nil {
			cancel()
			<-asking.Done()
		}
		return lab.Password
	})
	if _, err := l.dial(ctx, host.Name); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v; want the context's error", err)
	}
	l.mustReach(host)
}
