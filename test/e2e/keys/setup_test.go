//go:build linux

package keys_test

import (
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestSetupStatusAndRevoke(t *testing.T) {
	s := newScene(t, lab.HostSpec{Shell: "tcsh", RC: "echo welcome"}, lab.HostSpec{SSHD: []string{"MaxSessions 2"}})
	plain, linked := s.hosts[0], s.hosts[1]
	plain.Run(t, "alice", `printf '# caf\351\r\n\n\000 no final newline' >>.ssh/authorized_keys; chmod 640 .ssh/authorized_keys`)
	linked.Run(t, "alice", "mkdir dots; mv .ssh/authorized_keys dots/keys; chmod 400 dots/keys; ln -s ../dots/keys .ssh/authorized_keys")
	before := []string{authorized(t, plain), authorized(t, linked)}

	s.all("keys status").Exits(0).Says("no key yet")
	s.all("keys rotate --dry-run").Exits(2).Says("keys setup")
	s.all("keys setup --dry-run").Exits(0).Says("would make a keypair, and register the key on 2 hosts")
	equal(t, "files after a dry run", s.sh("ls -A "+s.Home), "project")
	equal(t, "authorized_keys after a dry run", authorized(t, plain), before[0])

	s.all("keys setup").Exits(0).Says("works on 2 of 2 hosts")
	equal(t, "modes", s.sh("stat -c %a "+s.keyFile("id_fleet")+" "+s.keyFile("")), "600\n700")
	s.plainSSH(s.hosts...)
	for _, host := range user.Decode[document](s.all("keys setup --json").Exits(0)).Hosts {
		equal(t, "added again", host.Added, false)
		equal(t, "key", *host.Key, struct{ State, Type string }{"works", "ed25519"})
	}
	s.all("keys setup --type rsa").Exits(2).Says("rotate --type rsa")
	s.on(plain.Name, "keys status").Exits(0).Says("works", "also registered on "+linked.Name)
	s.all("availability -v").Exits(0).Says("logged in with " + s.keyFile("id_fleet"))

	s.all("keys revoke --dry-run").Exits(0).Says("would remove the key from 2 hosts")
	equal(t, "lines of the key", strings.Count(authorized(t, plain), s.publicKey()), 1)
	s.all("keys revoke").Exits(0).Says("removed the key from 2 hosts")
	s.all("keys revoke").Exits(0).Says("removed the key from 0 hosts")
	equal(t, "the plain file", authorized(t, plain), before[0]+"\n")
	equal(t, "the linked file", authorized(t, linked), before[1])
	equal(t, "what is left", plain.Run(t, "alice", "stat -c %a .ssh/authorized_keys; ls -A .ssh"), "640\nauthorized_keys")
	equal(t, "the link", linked.Run(t, "alice", "readlink .ssh/authorized_keys; stat -c %a dots/keys; ls -A dots"), "../dots/keys\n400\nkeys")
}

func TestSetupByPasswordBehindABastion(t *testing.T) {
	passwords := []string{"PasswordAuthentication yes"}
	s := newScene(t, lab.HostSpec{SSHD: passwords})
	bastion := s.hosts[0]
	inner := lab.Start(t, lab.HostSpec{SSHD: passwords, Behind: bastion})[0]
	s.hosts = append(s.hosts, inner)
	s.configure("Host " + inner.Name + "\nProxyJump " + bastion.Name)
	for _, host := range s.hosts {
		host.Run(t, "alice", "rm -r .ssh")
	}
	s.Env = []string{"XDG_CONFIG_HOME=" + s.Path("my config")}

	result := s.OnTerminal(s.line(set(s.hosts...), "keys setup --type rsa")...).Await("Password of").Type(lab.Password + "\n").Wait()
	t.Log(result)
	result.Exits(0).Says("ssh-rsa", "my config/fleet/keys/id_fleet")
	equal(t, "modes", inner.Run(t, "alice", "stat -c %a .ssh .ssh/authorized_keys"), "700\n600")
	s.on(inner.Name, "availability").Exits(0)
	s.on(inner.Name, "keys rotate --type ed25519").Exits(0).Says("works on 2 hosts")

	s.on(inner.Name, "keys revoke").Exits(1).Says("nothing else logs in", "--force")
	s.OnTerminal(s.line(inner.Name, "keys revoke")...).Await("Password of").Type(lab.Password + "\n").Wait().Exits(0)
	equal(t, "authorized_keys", authorized(t, inner), "")
}

// In each case the usual login works, and fleet's key does not.
func TestNothingStandsInForTheKey(t *testing.T) {
	key := lab.Home("alice") + "/.ssh/id_ed25519"
	for name, c := range map[string]struct{ config, start, stop string }{
		"IdentityFile":  {config: "IdentityFile " + key},
		"ssh program":   {config: "IdentityFile " + key + "\nRevokedHostKeys /dev/null"},
		"agent":         {"IdentityAgent $DIR/agent", "ssh-agent -a $DIR/agent >agent.env; . ./agent.env; ssh-add " + key, ". ./agent.env; ssh-agent -k"},
		"ControlMaster": {"ControlPath $DIR/master", "ssh -F ssh_config -MfN $HOST >/dev/null 2>&1", "ssh -F ssh_config -O exit $HOST"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, lab.HostSpec{SSHD: []string{"AuthorizedKeysFile .ssh/other"}})
			s.hosts[0].Run(t, "alice", "mv .ssh/authorized_keys .ssh/other")
			expand := strings.NewReplacer("$DIR", s.Dir, "$HOST", s.hosts[0].Name).Replace
			s.configure(expand(c.config))
			s.sh(expand(c.start))
			defer s.sh(expand(c.stop))
			s.all("keys setup").Exits(1).Says("does not log in", "sshd may read another file")
			s.all("availability").Exits(0)
		})
	}
}

func TestThroughTheSSHProgram(t *testing.T) {
	s := newScene(t, lab.HostSpec{})
	s.configure("RevokedHostKeys /dev/null")
	s.all("keys setup").Exits(0)
	own := authorized(t, s.hosts[0])
	leaveOnlyFleetsKeys(t, s.hosts...)
	s.all("keys rotate -v").Exits(0).Says("going through")
	s.configure("RevokedHostKeys /dev/null\nIdentityFile " + s.keyFile("id_fleet"))
	s.all("keys revoke").Exits(1).Says("nothing else logs in")

	s.configure("RevokedHostKeys /dev/null")
	s.hosts[0].Run(t, "alice", "echo '"+strings.Split(own, "\n")[0]+"' >.ssh/authorized_keys")
	s.all("availability").Exits(0) // by a default key file
}

func TestTheKeyBreaksNoOtherLogin(t *testing.T) {
	strict := lab.HostSpec{SSHD: []string{"MaxAuthTries 1"}}
	s := newScene(t, strict, strict, lab.HostSpec{SSHD: []string{"MaxAuthTries 2", "PasswordAuthentication yes"}})
	registered, other, byPassword := s.hosts[0], s.hosts[1], s.hosts[2]
	s.configure("IdentitiesOnly yes\nIdentityFile " + lab.Home("alice") + "/.ssh/id_ed25519")
	s.on(registered.Name, "keys setup").Exits(0)
	s.on(set(registered, other), "availability -v").Exits(0).Says(registered.Name + ": logged in with " + s.keyFile("id_fleet"))

	s.configure("")
	byPassword.Run(t, "alice", "rm .ssh/authorized_keys")
	s.OnTerminal(s.line(set(other, byPassword), "availability")...).Await("Password of").Type(lab.Password + "\n").Wait().Exits(0)

	registered.Run(t, "alice", "sed -i '/ fleet:/d' .ssh/authorized_keys")
	s.on(registered.Name, "availability").Exits(0).Says("no longer takes fleet's key")

	if err := os.WriteFile(s.keyFile("id_fleet"), []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.on(other.Name, "availability").Exits(0).Says("is damaged")
	s.on(other.Name, "keys setup").Exits(1).Says("is damaged")
}

func TestLooseModesAreNamed(t *testing.T) {
	s := newScene(t, lab.HostSpec{SSHD: []string{"AuthorizedKeysFile .ssh/authorized_keys .ssh/other"}})
	s.hosts[0].Run(t, "alice", "cp .ssh/authorized_keys .ssh/other; chmod 666 .ssh/authorized_keys")
	s.all("keys setup").Exits(1).Says("chmod go-w '/home/alice/.ssh/authorized_keys'")
	s.hosts[0].Run(t, "alice", "chmod go-w .ssh/authorized_keys")
	s.all("keys setup").Exits(0)

	s.hosts[0].Run(t, "alice", "cp .ssh/authorized_keys .ssh/other")
	s.all("keys revoke").Exits(1).Says("still logs in")
}

func TestAFullDiskLosesNoLine(t *testing.T) {
	s := newScene(t, lab.HostSpec{})
	host := s.hosts[0]
	// The file ends 20 bytes before its block does, so a part of the new line fits.
	host.Run(t, "root", `cd /home/alice; cp .ssh/authorized_keys /tmp/keys; mount -t tmpfs -o size=256k,mode=700,uid=2001 none .ssh`)
	host.Run(t, "alice", "touch .ssh/authorized_keys")
	host.Run(t, "root", `cd /home/alice/.ssh; { cat /tmp/keys; yes '#'; } | head -c $(($(getconf PAGESIZE) - 20)) >authorized_keys`)
	fill := func() { host.Run(t, "alice", "! cat /dev/zero >.ssh/filler") }
	before := authorized(t, host)

	fill()
	s.all("keys setup").Exits(1).Says("is as it was", "make room")
	equal(t, "after a failed setup", authorized(t, host), before)
	host.Run(t, "alice", "rm .ssh/filler")
	s.all("keys setup").Exits(0)

	before = authorized(t, host)
	fill()
	s.all("keys revoke").Exits(1).Says("is as it was", "make room")
	equal(t, "after a failed revoke", authorized(t, host), before)
	equal(t, "files", host.Run(t, "alice", "ls -A .ssh"), "authorized_keys\nfiller")
}

func TestTheLockOfADeadHostIsBroken(t *testing.T) {
	shared := lab.HostSpec{SharedHome: t.Name()}
	s := newScene(t, shared, shared)
	s.hosts[0].Run(t, "alice", "ln -s dead .ssh/.fleet-lock")
	s.all("keys setup").Exits(0)
	equal(t, "lines of the key", strings.Count(authorized(t, s.hosts[0]), s.publicKey()), 1)
	equal(t, "files", s.hosts[0].Run(t, "alice", "ls -A .ssh"), "authorized_keys")
}

func TestHostsThatShareAHome(t *testing.T) {
	shared := lab.HostSpec{SharedHome: t.Name()}
	s := newScene(t, shared, shared, shared, shared)
	before := authorized(t, s.hosts[0])
	laptops := []*scene{s}
	for range 2 {
		other := &scene{User: user.New(t, "alice"), t: t, hosts: s.hosts}
		other.configure("")
		laptops = append(laptops, other)
	}
	atOnce := func(command string, lines int) {
		var running []*user.Process
		for _, laptop := range laptops {
			running = append(running, laptop.Start(laptop.line(set(s.hosts...), command)...))
		}
		for i, laptop := range laptops {
			running[i].Wait().Exits(0)
			equal(t, "lines of a laptop's key", strings.Count(authorized(t, s.hosts[0]), laptop.publicKey()), 1)
		}
		equal(t, "lines after "+command, strings.Count(authorized(t, s.hosts[0]), "\n"), lines)
	}
	atOnce("keys setup", 4)
	laptops = laptops[:2]
	atOnce("keys rotate", 4)

	s.on(s.hosts[0].Name, "keys revoke").Exits(1).Says("the same authorized_keys serves", s.hosts[3].Name)
	s.all("keys revoke").Exits(0)
	after := authorized(t, s.hosts[0])
	equal(t, "the key is there", strings.Contains(after, s.publicKey()), false)
	equal(t, "the first line is there", strings.HasPrefix(after, before), true)
}

func TestRevokeKeepsTheOnlyLogin(t *testing.T) {
	s := newScene(t, lab.HostSpec{})
	s.all("keys setup").Exits(0)
	leaveOnlyFleetsKeys(t, s.hosts...)
	s.configure("IdentityFile " + s.keyFile("id_fleet"))
	s.all("keys revoke").Exits(1).Says("nothing else logs in")
	s.plainSSH(s.hosts...)
	s.all("keys revoke --force").Exits(0)
	equal(t, "authorized_keys", authorized(t, s.hosts[0]), "")
}

func TestAHostThatWantsAPasswordToo(t *testing.T) {
	s := newScene(t, lab.HostSpec{SSHD: []string{"PasswordAuthentication yes", "AuthenticationMethods publickey,password"}})
	s.OnTerminal(s.line(set(s.hosts...), "keys setup")...).Await("Password of").Type(lab.Password + "\n").Wait().Exits(0).Says("only as the first step")
}

func TestAPassphraseOnTheKey(t *testing.T) {
	s := newScene(t, lab.HostSpec{})
	s.all("keys setup").Exits(0)
	leaveOnlyFleetsKeys(t, s.hosts...)
	s.sh("ssh-keygen -p -a 1 -N sesame -f " + s.keyFile("id_fleet"))
	s.all("availability").Exits(3).Says("needs its passphrase")
	s.OnTerminal(s.line(set(s.hosts...), "keys status")...).Await("Passphrase of").Type("sesame\n").Wait().Exits(0).Says("works on 1 of 1")
}
