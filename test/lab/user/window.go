//go:build linux

package user

import (
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/test/lab"
)

// Prompt is that of the user's own shell in a Window.
const Prompt = "laptop>"

// A Window is a terminal emulator, tmux, with the user's own shell in it. That has fleet on its PATH.
type Window struct {
	user   *User
	socket string
}

// OpenWindow opens one of 100 columns and 30 rows in the user's folder.
func (u *User) OpenWindow() *Window {
	u.t.Helper()
	w := &Window{user: u, socket: filepath.Join(lab.TempDir(u.t, u.Login), "tmux")}
	// dash leaves the terminal's modes as a program has left them, where bash would mend them.
	w.tmux("", "-f", "/dev/null", "new-session", "-d", "-x", "100", "-y", "30", "-c", u.Dir,
		"sh", "-c", `PATH=$0:$PATH PS1=$1 exec dash -i`, filepath.Dir(lab.Fleet(u.t)), Prompt+" ")
	u.t.Cleanup(func() { w.tmux("", "kill-server") })
	return w.AwaitLast(Prompt)
}

func (w *Window) tmux(stdin string, args ...string) string {
	w.user.t.Helper()
	cmd := lab.Command(w.user.Login, "tmux", append([]string{"-u", "-S", w.socket}, args...)...)
	cmd.Env = append(append(cmd.Env, "HOME="+w.user.Home, "XDG_RUNTIME_DIR="+w.user.runtimeDir), w.user.Env...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.user.t.Fatalf("tmux %v: %v: %s", args, err, out)
	}
	return strings.TrimRight(string(out), " \n")
}

// Enter types a line.
func (w *Window) Enter(line string) *Window {
	w.tmux("", "send-keys", "-l", "--", line+"\r")
	return w
}

// Press presses keys, by tmux's names for them.
func (w *Window) Press(keys ...string) *Window {
	for _, key := range keys {
		w.tmux("", "send-keys", key)
	}
	return w
}

// Paste pastes text.
func (w *Window) Paste(text string) *Window {
	w.tmux(text, "load-buffer", "-", ";", "paste-buffer", "-p")
	return w
}

// Resize changes the window's size.
func (w *Window) Resize(columns, rows int) *Window {
	w.tmux("", "resize-window", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows))
	return w
}

// Screen returns the text that the window shows.
func (w *Window) Screen() string { return w.tmux("", "capture-pane", "-p", "-J") }

// ScreenInColour is Screen with the sequences of its colours.
func (w *Window) ScreenInColour() string { return w.tmux("", "capture-pane", "-p", "-e") }

// Ask returns the value of a tmux format, such as #{alternate_on}.
func (w *Window) Ask(format string) string { return w.tmux("", "display-message", "-p", format) }

// Await waits until the window shows text.
func (w *Window) Await(text string) *Window {
	w.user.t.Helper()
	return w.await(text, strings.Contains)
}

// AwaitLast waits until text, such as a prompt, is the last that the window shows.
func (w *Window) AwaitLast(text string) *Window {
	w.user.t.Helper()
	return w.await(text, strings.HasSuffix)
}

func (w *Window) await(text string, has func(screen, text string) bool) *Window {
	w.user.t.Helper()
	for deadline := time.Now().Add(hangTimeout); !has(w.Screen(), text); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.user.t.Fatalf("gave up waiting for %q in the window:\n%s", text, w.Screen())
		}
	}
	return w
}

// KillFleet sends SIGKILL to the fleet that runs in the window.
func (w *Window) KillFleet() {
	w.user.t.Helper()
	w.user.must(lab.Command(w.user.Login, "pkill", "-KILL", "-x", "-P", w.Ask("#{pane_pid}"), "fleet").Run())
}
