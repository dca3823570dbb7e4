//go:build linux

package runtimetest

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/frame"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/terminal"
	"github.com/fleet/fleet/internal/job"
)

func (s Subject) warning(t *testing.T) {
	const text = "it's $HOME"
	running := s.start(t, s.spec(untilTerm))
	if err := running.Runtime.Note(t.Context(), text); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the note is in its output", func() bool { return strings.Contains(logs(t, running.Runtime), "fleet: "+text) })
	if err := running.Runtime.Stop(t.Context(), runtime.Idle, job.DefaultGrace); err != nil {
		t.Fatal(err)
	}
	if exit := expectEnd(t, running, job.Stopped, 9); !exit.Idle {
		t.Errorf("no reason is given: %+v", exit)
	}
}

func (s Subject) unattendedShell(t *testing.T) {
	spec := s.spec("echo up; " + job.InteractiveShell())
	spec.Terminal = &job.Terminal{Type: "dumb", Size: job.WindowSize{Columns: 80, Rows: 24}, IsShell: true}
	running := s.start(t, spec)
	await := func(what string, isUnattended bool) {
		t.Helper()
		eventually(t, what, func() bool { return running.IsUnattended() == isUnattended })
	}
	await("it is alone at its prompt", true)

	visitor := running.Runtime.Exec(t.Context(), runtime.Command{Text: "cat"})
	input, err := visitor.StdinPipe()
	if err != nil || visitor.Start() != nil {
		t.Fatal("cannot enter it")
	}
	await("a command within it counts", false)
	input.Close()
	_ = visitor.Wait() // only its end matters
	await("that has gone", true)

	attach := func(keys string) net.Conn {
		folder, err := os.Open(s.Dirs.Terminals())
		if err != nil {
			t.Fatal(err)
		}
		defer folder.Close()
		conn, err := net.Dial("unix", fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), spec.ID)) // the whole path may be too long
		if err != nil {
			t.Fatal(err)
		}
		keyboard := frame.NewConn(conn, conn)
		if frame.SendJSON(keyboard, frame.Start, protocol.Attach{Job: spec.ID}) != nil || keyboard.Send(frame.Stdin, []byte(keys)) != nil {
			t.Fatal("cannot type")
		}
		return conn
	}
	conn := attach("")
	await("a terminal counts", false)
	conn.Close()
	await("that has gone too", true)

	conn = attach("sleep 600 & echo $((6*7))\n")
	eventually(t, "it has a child", func() bool { return strings.Contains(logs(t, running.Runtime), "42\r") })
	conn.Close()
	eventually(t, "nobody watches", func() bool { return terminal.IsUnwatched(s.Dirs, spec.ID) })
	if running.IsUnattended() {
		t.Error("a process in the background does not count")
	}
	if err := running.Runtime.Stop(t.Context(), runtime.Stopped, 0); err != nil {
		t.Fatal(err)
	}
	_, _ = running.Wait() // only its end matters
}
