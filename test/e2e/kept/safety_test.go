//go:build linux

package kept_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestAChangedConfigOrHostKeyGetsANewLogin(t *testing.T) {
	s := newScene(t)
	config := fmt.Sprintf("HostName %s\nHostKeyAlias lab\nUserKnownHostsFile %s\n", s.host.Addr, s.Path("known"))
	s.Write("config", config)
	s.Write("known", "")
	first := s.connection("-F", "config", "--accept-new")
	known := s.Read("known")
	otherKey := readFile(t, lab.Home("alice")+"/.ssh/id_ed25519.pub")
	s.Write("known", known+"elsewhere "+otherKey)
	equal(t, "with a line for another host", s.connection("-F", "config"), first)

	refused := func(why string) {
		t.Helper()
		s.Fleet("-F", "config", "exec", "--", "true").Exits(3).Says(why)
	}
	for lines, why := range map[string]string{"": "is not known", "lab " + otherKey: "has changed", known + "@revoked " + known: "is revoked"} {
		s.Write("known", lines)
		refused(why)
	}
	s.Write("known", known)
	for line, why := range map[string]string{"Port 2": "refuse", "User bob": "bob", "PubkeyAuthentication no": "alice"} {
		s.Write("config", line+"\n"+config)
		refused(why)
	}
}

func TestDoctorAndKeysLogInAnew(t *testing.T) {
	s := newScene(t)
	s.OK("keys", "setup")
	s.Write("config", "IdentityFile none\n") // so that only fleet's key lets her in
	s.connection("-F", "config")
	s.OK("keys", "revoke")
	s.Fleet("-F", "config", "exec", "--", "true").Exits(3)

	s.connection()
	s.host.Run(t, "alice", "rm .ssh/authorized_keys")
	s.connection()
	s.Fleet("doctor").Exits(3).Says("LOGIN")
	s.awaitOpenLogins(0)
	s.Fleet("exec", "--", "true").Exits(3)
}

func TestEachVersionHasItsOwnLogin(t *testing.T) {
	s := newScene(t)
	before := s.connection()
	program := s.Path("../upgraded")
	// Not by this process, whose other children would hold the file open for writing, which keeps it from running.
	must(t, lab.Command("alice", "sh", "-c", `cp "$0" "$1" && chmod 755 "$1" && echo another build >>"$1"`, lab.Fleet(t), program).Run())
	upgraded := scene{s.WithProgram(program), t, s.host}
	if upgraded.connection() == before {
		t.Error("the new version has used the old one's login")
	}
	equal(t, "the old version's connection", s.connection(), before)
	upgraded.OK("disconnect").Says("ended 2 kept connections")
}

const (
	// greeting prints how many bytes a socket says first.
	greeting = `import socket, sys
s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print(len(s.recv(99)))`
	// impostor greets as a keeper would, and prints how many bytes it gets.
	impostor = `import os, socket, sys
os.umask(0); s = socket.socket(socket.AF_UNIX); s.bind(sys.argv[1]); s.listen(); c = s.accept()[0]
try: c.send(bytes([0, 0, 0, 8, 0, 0, 0, 1, 0, 0, 0, 4])); print(len(c.recv(99)))
except OSError: print(0)`
)

func TestNoOtherUserIsAtEitherEndOfASocket(t *testing.T) {
	s := newScene(t)
	s.connection()
	socket := s.KeptLogins()[0]
	folder := filepath.Dir(socket)
	heardBy := func(login string) string {
		output, _ := lab.Command(login, "python3", "-c", greeting, socket).CombinedOutput()
		return strings.TrimSpace(string(output))
	}
	if heard := heardBy("bob"); !strings.Contains(heard, "Permission denied") {
		t.Errorf("bob gets into the folder: %s", heard)
	}
	must(t, os.Chmod(folder, 0o755))
	must(t, os.Chmod(socket, 0o777))
	equal(t, "what alice and bob hear of an open socket", heardBy("alice")+" "+heardBy("bob"), "12 0")
	s.OK("exec", "--", "true").Says("connections are not kept", "only you can open")
	equal(t, "logins", s.logins(), "2")
	must(t, os.Chmod(folder, 0o700))

	bobs := lab.TempDir(t, "bob") + "/socket"
	var received strings.Builder
	listener := lab.Command("bob", "python3", "-c", impostor, bobs)
	listener.Stdout = &received
	must(t, listener.Start())
	user.Eventually(t, "bob listens", func() bool { return os.Chmod(bobs, 0o777) == nil })
	links, _ := filepath.Glob(folder + "/*-*")
	s.OK("disconnect")
	must(t, os.Symlink(bobs, links[0]))
	s.OK("exec", "-v", "--", "true").Says("another login is at the other end")
	must(t, listener.Wait())
	equal(t, "what bob has got", received.String(), "0\n")
}
