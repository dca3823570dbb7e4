//go:build linux

package ssh_test

import (
	"context"
	"encoding/pem"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/remote"
	"github.com/fleet/fleet/test/lab"
)

func TestSystemSSHUnlocksAKeyThatGoCannot(t *testing.T) {
	t.Parallel()
	hosts := sshdHosts(t, 3)
	foreign := func() *laptop {
		l := newLaptop(t, "IdentityFile $DIR/locked", "KexAlgorithms curve25519-sha256")
		l.lockKey("-Z", "chacha20-poly1305@openssh.com")
		return l
	}
	l := foreign()
	l.mustFail("bob@"+hosts[0].Name, "the login as bob was refused", "")
	mustHaveLogged(t, "Connection from", 1, hosts[0])
	l.mustFail(hosts[0].Name, "ssh cannot log in", "-v")

	l = foreign()
	l.types("a slip", "open sesame")
	l.mustReach(hosts...)
	l.mustHaveAsked(2)
}

// appleSSH is the real ssh with Apple's option added: it takes UseKeychain, and then knows the passphrase.
const appleSSH = `#!/bin/sh
export SSH_ASKPASS="${0%/*}/keychain" SSH_ASKPASS_REQUIRE=force
exec /usr/bin/ssh -o IgnoreUnknown=UseKeychain -o BatchMode=no "$@"
`

// It sets PATH, so it is not parallel.
func TestSystemSSHUnlocksAKeyFromTheKeychain(t *testing.T) {
	host := sshdHost(t)
	withKeychain := func(config ...string) *laptop {
		l := newLaptop(t, append(config, "IgnoreUnknown UseKeychain", "UseKeychain yes", "IdentityFile $DIR/locked")...)
		l.lockKey()
		l.types("open sesame")
		return l
	}
	wentThroughSSH := func(l *laptop) bool { return strings.Contains(strings.Join(l.noted(&l.log), "\n"), "for UseKeychain") }

	linux := withKeychain()
	linux.mustReach(host)
	linux.mustHaveAsked(1)

	mac := withKeychain()
	mac.write("ssh", appleSSH)
	mac.write("keychain", "#!/bin/sh\necho open sesame\n")
	mac.sh("chmod +x ssh keychain")
	t.Setenv("PATH", mac.dir+":"+os.Getenv("PATH"))
	mac.mustReach(host)
	mac.mustHaveAsked(0)

	withAgent := withKeychain("IdentityAgent $DIR/agent")
	withAgent.startAgent(labKey("alice"))
	withAgent.mustReach(host)
	if !wentThroughSSH(mac) || wentThroughSSH(linux) || wentThroughSSH(withAgent) {
		t.Errorf("ssh took over: on a Mac %t, with an agent %t, on Linux %t", wentThroughSSH(mac), wentThroughSSH(withAgent), wentThroughSSH(linux))
	}
}

func TestASecurityKeyGoesToSystemSSHOnceTheHostWouldTakeIt(t *testing.T) {
	t.Parallel()
	host, l := sshdHost(t), newLaptop(t, "IdentityFile $DIR/token")
	type securityKey struct{ Type, Public, Application string }
	key := securityKey{ssh.KeyAlgoSKED25519, strings.Repeat("k", 32), "ssh:"}
	private := append(make([]byte, 8), ssh.Marshal(key)...)
	private = append(private, ssh.Marshal(struct {
		Flags                     byte
		Handle, Reserved, Comment string
	}{Handle: "no such device"})...)
	for padding := byte(1); len(private)%8 != 0; padding++ {
		private = append(private, padding)
	}
	body := ssh.Marshal(struct {
		Cipher, KDF, KDFOptions string
		Keys                    uint32
		Public, Private         []byte
	}{"none", "none", "", 1, ssh.Marshal(key), private})
	l.write("token", string(pem.EncodeToMemory(&pem.Block{Type: "OPENSSH PRIVATE KEY", Bytes: append([]byte("openssh-key-v1\x00"), body...)})))
	l.sh(`ssh-keygen -y -f token >>"$1"`, host.Path("/home/alice/.ssh/authorized_keys"))

	l.mustFail("bob@"+host.Name, "the login as bob was refused", "")
	mustHaveLogged(t, "Connection from", 1, host)
	l.mustFail(host.Name, "ssh cannot log in", "-v") // The device is not plugged in.
	mustHaveLogged(t, "Connection from", 3, host)
}

func TestSystemSSHAsksThroughThePrompter(t *testing.T) {
	t.Parallel()
	hosts := sshdHosts(t, 2, onlyOpenSSHKex, "PasswordAuthentication yes", "PubkeyAuthentication no")
	newLaptop(t, ownKnownHosts).mustFail(hosts[0].Name, "Host key verification failed", "--accept-new")

	l := newLaptop(t, ownKnownHosts)
	l.answers(func(_ context.Context, question string) string {
		if strings.Contains(question, "SHA256:") {
			return "yes"
		}
		return lab.Password
	})
	l.mustReach(hosts...)
	l.mustHaveAsked(len(hosts) + 1)

	unwilling := newLaptop(t)
	unwilling.types("")
	unwilling.mustFail(hosts[0].Name, "ssh asks", "")
	mustHaveLogged(t, "Failed password", 0, hosts...)
}

func TestClosingTheDialerEndsItsMasters(t *testing.T) {
	t.Parallel()
	host, l := sshdHost(t, onlyOpenSSHKex), newLaptop(t)
	conn, err := l.dial(t.Context(), host.Name)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	runTrue(t, conn) // while sshd still has things to send, it may log a reset instead
	_ = l.dialer().Close()
	mustHaveLogged(t, "Disconnected from user alice", 1, host)
}

func TestKerberosAndSmartCardsGoToSystemSSH(t *testing.T) {
	host := sshdHost(t, "GSSAPIAuthentication yes")
	kerberos, card := newLaptop(t, "GSSAPIAuthentication yes"), newLaptop(t, "PKCS11Provider $DIR/card.so")
	kerberos.sh(`printf '#!/bin/sh\n' >klist; chmod +x klist`)
	t.Setenv("PATH", kerberos.dir+":"+os.Getenv("PATH"))
	for reason, l := range map[string]*laptop{"for Kerberos": kerberos, "for PKCS11Provider": card} {
		l.mustReach(host) // With neither a real ticket nor a card, ssh goes on to the key.
		if log := strings.Join(l.noted(&l.log), "\n"); !strings.Contains(log, reason) {
			t.Errorf("ssh was not started %s:\n%s", reason, log)
		}
	}
	mustHaveLogged(t, "Accepted publickey", 2, host)
}

func TestSystemSSHRetriesOnlyWhenTurnedAway(t *testing.T) {
	t.Parallel()
	const byItself = "RevokedHostKeys /dev/null"
	busy := sshdHost(t, "MaxStartups 2:100:3")
	newLaptop(t, byItself).mustReach(slices.Repeat([]*lab.Host{busy}, 8)...)
	jumpingThrough(t, busy, byItself).mustReach(slices.Repeat(hostsBehind(t, busy, 1), 6)...)

	bastion := sshdHost(t, "DenyUsers alice")
	l := jumpingThrough(t, bastion, byItself)
	l.mustFail("one", "Permission denied", "-v")
	l.mustFail("two", "Permission denied", "-v")
	mustHaveLogged(t, "Connection from", 1, bastion)
}

func TestSystemSSHKeepsTheAgentFromAHostUnlessItMayBeNeeded(t *testing.T) {
	t.Parallel()
	host := sshdHost(t)
	for keep, want := range map[bool]string{true: "", false: "has it"} {
		l := newLaptop(t, "IdentityFile $DIR/locked", "IdentityAgent $DIR/agent")
		l.lockKey("-Z", "chacha20-poly1305@openssh.com")
		l.sh("ssh-keygen -q -t ed25519 -N '' -f other")
		l.startAgent("other")
		l.options.KeepAgent = keep
		l.types("open sesame")
		conn, err := l.dial(t.Context(), host.Name)
		if err != nil {
			t.Fatal(err)
		}
		got, err := conn.Run(t.Context(), remote.Script{Text: `! ssh-add -l >/dev/null || printf 'has it'`, ForwardAgent: true})
		conn.Close()
		if err != nil || string(got) != want {
			t.Errorf("with KeepAgent %v: got %q, %v", keep, got, err)
		}
	}
}
