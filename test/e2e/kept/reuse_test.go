//go:build linux

package kept_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestOneLoginServesUntilDisconnect(t *testing.T) {
	s := newScene(t)
	s.Write("data", "sent")
	first := s.connection()
	ran := s.OK("run", "-v", "--", "cat data")
	equal(t, "a run", ran.Stdout, "sent")
	equal(t, "how often the helper was sent", strings.Count(ran.Stderr, "finding a folder for the helper"), "1")
	s.OK("run", "-v", "--", "true").Omits("upload: exit", "list jobs")
	s.OK("put", "data", "there/")
	s.Fleet("exec", "--", "kill -s KILL $$").Exits(1).Says("137")
	equal(t, "the connection", s.connection(), first)
	equal(t, "logins", s.logins(), "1")
	user.Eventually(t, "nothing but sshd runs between commands", func() bool {
		return s.host.Run(t, "root", "ps -u alice -o comm= | grep -v '^sshd' || :") == ""
	})

	s.OK("on", "local", "disconnect").Says("ended 0 kept connections")
	s.OK("on", s.host.Name, "disconnect").Says("ended 1 kept connection")
	s.awaitOpenLogins(0)
	s.connection()
	s.OK("disconnect").Says("ended 1 kept connection")
	s.awaitOpenLogins(0)
}

func TestHowLongALoginIsKept(t *testing.T) {
	s := newScene(t)
	s.Env = []string{"FLEET_KEEP_CONNECTIONS=0"}
	s.connection()
	equal(t, "kept with 0", s.KeptLogins(), "[]")
	s.Env = []string{"FLEET_KEEP_CONNECTIONS=soon"}
	s.Fleet("availability").Exits(2).Says("FLEET_KEEP_CONNECTIONS", `"0" to keep none`)

	s.Env = nil
	s.Write("../.config/fleet/fleet.toml", `keep_connections = "0.5s"`)
	equal(t, "a command that takes longer", s.OK("exec", "--", "sleep 2; echo whole").Exits(0).Says("whole").Stderr, "")
	s.awaitOpenLogins(0)
	equal(t, "kept after that time", s.KeptLogins(), "[]")

	s.Write("fleet.toml", `keep_connections = "1h"`)
	s.Fleet("on", s.host.Name, "availability").Exits(2).Says("keep_connections cannot be set in a project")
}

func TestAPasswordIsAskedForOnce(t *testing.T) {
	s := newScene(t, "PasswordAuthentication yes", "PubkeyAuthentication no")
	s.OnTerminal("exec", "--", "true").Await("assword").Type(lab.Password + "\n").Wait().Exits(0)
	s.OK("exec", "--", "true") // with no terminal, and the first one is closed
	s.OK("disconnect")
	s.Fleet("exec", "--", "true").Exits(3)
}

func TestCommandsThatStartAtOnceLeaveOneLogin(t *testing.T) {
	s := newScene(t)
	var started []*user.Process
	for range 4 {
		started = append(started, s.Start("exec", "--", "echo >>ran"))
	}
	for _, command := range started {
		command.Wait().Exits(0)
	}
	equal(t, "commands that ran", s.host.Run(t, "alice", "wc -l <ran"), "4")
	s.awaitOpenLogins(1)
	equal(t, "kept", len(s.KeptLogins()), "1")
}

func TestItLogsInAgainWhenSessionsRunOut(t *testing.T) {
	const commands = 7
	s := newScene(t, "MaxSessions 3")
	var started []*user.Process
	for range commands {
		started = append(started, s.Start("exec", "--", "echo up; until [ -e go ]; do sleep 0.1; done").Await("up"))
	}
	s.OK("run", "--", "touch ~/go")
	for _, command := range started {
		command.Wait().Exits(0)
	}
	if logins := s.logins(); logins < 3 || logins > commands {
		t.Errorf("%d commands and a run have logged in %d times", commands, logins)
	}
	s.awaitOpenLogins(1)
}

func TestALoginOutlastsTheCommandThatMadeIt(t *testing.T) {
	s := newScene(t)
	const waits = "echo up; until [ -e go ]; do sleep 0.1; done; echo whole"
	maker := s.OnTerminal("exec", "--", waits).Await("up")
	other := s.Start("exec", "--", waits).Await("up")
	maker.Type("\x03").Wait().Exits(130)
	s.OK("disconnect")
	s.host.Run(t, "alice", "touch go")
	other.Wait().Exits(0).Says("whole")
	equal(t, "logins", s.logins(), "1")
	s.awaitOpenLogins(0)
}

func TestAKeeperHoldsNoPipeOfItsCaller(t *testing.T) {
	s := newScene(t)
	reader, writer, err := os.Pipe()
	must(t, err)
	cmd := s.Command("exec", "--", "true")
	cmd.ExtraFiles = []*os.File{writer}
	cmd.Stdout, cmd.Stderr = writer, writer
	must(t, cmd.Run())
	must(t, writer.Close())
	ended := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, reader)
		close(ended)
	}()
	user.Eventually(t, "the pipe is closed", func() bool {
		select {
		case <-ended:
			return true
		default:
			return false
		}
	})
	equal(t, "kept", len(s.KeptLogins()), "1")
}

func TestADeadLoginIsReplacedUnseen(t *testing.T) {
	s := newScene(t)
	faults := []struct {
		name  string
		cause func()
	}{
		{"the host has rebooted, unheard", func() {
			s.host.Cut(t)
			s.host.Run(t, "root", "ss -Kt sport = :22 >/dev/null 2>&1; pkill -KILL "+ownSSHD+" || :")
			s.host.Mend(t)
		}},
		{"the link is silent, as after a laptop's sleep", func() { s.host.Run(t, "root", "pkill -STOP "+ownSSHD) }},
		{"the keeper was killed", func() { must(t, syscall.Kill(s.Keepers()[0], syscall.SIGKILL)) }},
		{"the keeper hangs", func() {
			keeper := s.Keepers()[0]
			must(t, syscall.Kill(keeper, syscall.SIGSTOP))
			t.Cleanup(func() { must(t, syscall.Kill(keeper, syscall.SIGKILL)) })
		}},
	}
	s.connection()
	for i, fault := range faults {
		fault.cause()
		s.OK("run", "--", "echo >>~/starts").Omits("warning", "error")
		s.host.Run(t, "root", "pkill -CONT "+ownSSHD)
		s.connection()
		equal(t, fault.name+": logins", s.logins(), fmt.Sprint(i+2))
		equal(t, fault.name+": starts", s.host.Run(t, "alice", "wc -l <starts"), fmt.Sprint(i+1))
	}
}
