package view

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/screen"
)

// sizeInterval is how often the window is measured. Windows has no signal for a change.
const sizeInterval = 100 * time.Millisecond

// ErrLeft says that the user has left a job's terminal by its keys.
var ErrLeft = errors.New("left the terminal")

// CanLend reports whether a job can have this terminal.
func (t *Terminal) CanLend() bool {
	return !t.JSON && t.out.isTTY && term.IsTerminal(int(os.Stdin.Fd()))
}

// Describe returns this terminal as a job is told of it.
func (t *Terminal) Describe() job.Terminal {
	size := job.WindowSize{Columns: 80, Rows: 24}
	if columns, rows, err := term.GetSize(t.out.fd); err == nil && columns > 0 && rows > 0 {
		size = job.WindowSize{Columns: uint16(columns), Rows: uint16(rows)}
	}
	return job.Terminal{Type: commonType(os.Getenv("TERM")), Size: size}
}

// commonType returns a TERM that hosts and images know. Few have an entry for kitty, ghostty or tmux.
func commonType(own string) string {
	switch {
	case slices.Contains([]string{"dumb", "linux", "vt100", "xterm", "screen"}, own):
		return own
	case strings.HasPrefix(own, "tmux"), strings.HasPrefix(own, "screen"):
		return "screen-256color"
	}
	return "xterm-256color"
}

// A JobTerminal is the user's terminal while a job has it.
type JobTerminal struct {
	Keys    io.Reader
	Resizes <-chan job.WindowSize

	out   stream
	guard *guard

	mutex     sync.Mutex
	screen    screen.Screen
	isMidLine bool
	notices   []string // not shown yet
	isOver    bool
}

// Lend gives the terminal to use, and takes it back as it was. The error is ErrLeft if the user has ended use.
func (t *Terminal) Lend(ctx context.Context, use func(context.Context, *JobTerminal) error) error {
	t.turnOffProgress()
	lent := &JobTerminal{out: t.out}
	taken, err := t.takeScreen(lent.screen.Reset())
	if err != nil {
		return err
	}
	lent.guard = taken.guard
	defer func() {
		undo, unshown := lent.end()
		taken.giveBack(undo)
		for _, notice := range unshown {
			t.Warn(notice)
		}
	}()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	keys, keysEnd := io.Pipe()
	defer keys.Close()
	lent.Keys, lent.Resizes = keys, t.watchSize(ctx)
	go func() {
		if passKeys(ctx, keysEnd) {
			cancel(ErrLeft)
		}
	}()
	return use(ctx, lent)
}

// watchSize tells the present size, and then each change.
func (t *Terminal) watchSize(ctx context.Context) <-chan job.WindowSize {
	sizes := make(chan job.WindowSize)
	go func() {
		var told job.WindowSize
		for ctx.Err() == nil {
			time.Sleep(sizeInterval)
			now := t.Describe().Size
			if now == told {
				continue
			}
			select {
			case sizes <- now:
				told = now
			case <-ctx.Done():
			}
		}
	}()
	return sizes
}

// Write shows the job's output as it is.
func (j *JobTerminal) Write(output []byte) (int, error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.isOver || len(output) == 0 {
		return len(output), nil
	}
	_, _ = j.screen.Write(output)
	j.guard.expect(j.screen.Reset())
	j.isMidLine = output[len(output)-1] != '\n'
	n, err := j.out.Write(output)
	j.showNotices()
	return n, err
}

// Notice shows a line of fleet's own, as soon as no full-screen program is in the way.
func (j *JobTerminal) Notice(text string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.notices = append(j.notices, text)
	j.showNotices()
}

func (j *JobTerminal) showNotices() {
	if j.isOver || j.screen.IsAlternate() || j.screen.IsWithinSequence() {
		return
	}
	for _, notice := range j.notices {
		_, _ = io.WriteString(j.out, j.freshLine()+j.out.paint(yellow, "fleet: "+printable(notice))+"\r\n")
	}
	j.notices = nil
}

func (j *JobTerminal) freshLine() string {
	if !j.isMidLine {
		return ""
	}
	j.isMidLine = false
	return "\r\n"
}

// end returns what undoes the modes that the job has set, and the notices that had to wait.
func (j *JobTerminal) end() (undo string, unshown []string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.isOver = true
	if j.out.terminal {
		undo = j.screen.Reset()
	}
	return undo + j.freshLine(), j.notices
}
