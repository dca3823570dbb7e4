//go:build linux

// Package browser drives a real, headless Chromium over its DevTools pipe.
package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
)

// hangTimeout ends a test whose browser hangs.
const hangTimeout = 3 * time.Minute

// A Browser is one process of Chromium. It ends with the test.
type Browser struct {
	commands *os.File

	mu      sync.Mutex
	lastID  int
	pending map[int]chan message
	events  map[string][]message // by session
}

// A message is a command, its answer, or an event.
type message struct {
	ID      int             `json:"id,omitempty"`
	Session string          `json:"sessionId,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   json.RawMessage `json:"error,omitempty"`
}

// Start starts Chromium with a new profile.
func Start(t testing.TB) *Browser {
	t.Helper()
	cmd := exec.Command(lab.Program(t, "chromium-headless-shell", "chromium"),
		"--headless", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir(), "--hide-scrollbars", "--lang=en-US",
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it does not start as root otherwise
	}
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	answers, theirAnswers, err := os.Pipe()
	must(t, err)
	cmd.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	_ = theirCommands.Close()
	_ = theirAnswers.Close()

	b := &Browser{commands: commands, pending: map[int]chan message{}, events: map[string][]message{}}
	var reading sync.WaitGroup
	reading.Go(func() { b.read(answers) })
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		reading.Wait()
		_ = commands.Close()
		_ = answers.Close()
	})
	return b
}

func (b *Browser) read(answers *os.File) {
	reader := bufio.NewReader(answers)
	for {
		text, err := reader.ReadBytes(0)
		var m message
		if err != nil || json.Unmarshal(text[:len(text)-1], &m) != nil {
			return
		}
		b.mu.Lock()
		if m.ID == 0 {
			b.events[m.Session] = append(b.events[m.Session], m)
		} else {
			b.pending[m.ID] <- m
			delete(b.pending, m.ID)
		}
		b.mu.Unlock()
	}
}

// call sends a command, whose params are JSON, and returns its result.
func call[R any](t testing.TB, b *Browser, session, method, params string) (result R) {
	t.Helper()
	answer := make(chan message, 1)
	b.mu.Lock()
	b.lastID++
	id := b.lastID
	b.pending[id] = answer
	b.mu.Unlock()
	text, err := json.Marshal(message{ID: id, Session: session, Method: method, Params: json.RawMessage(params)})
	must(t, err)
	_, err = b.commands.Write(append(text, 0))
	must(t, err)
	select {
	case m := <-answer:
		if m.Error != nil {
			must(t, fmt.Errorf("%s: %s", method, m.Error))
		}
		must(t, json.Unmarshal(m.Result, &result))
	case <-time.After(hangTimeout):
		t.Fatalf("Chromium does not answer %s", method)
	}
	return result
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
