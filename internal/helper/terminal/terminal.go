//go:build linux

// Package terminal keeps a job's terminal while clients come and go. They reach it by a socket in the login's own folder.
package terminal

import (
	"bytes"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/frame"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/pty"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/screen"
)

const (
	// stallTimeout is how long a client that takes no output may hold up the job. It gets the screen anew when it reads again.
	stallTimeout = 3 * time.Second
	// redrawPause lets a program notice one size before it gets the next.
	redrawPause = 150 * time.Millisecond
	// So much early output is kept as it is, for so long, for the client that has started the job.
	unseenLimit   = 1 << 20
	unseenTimeout = 10 * time.Second
)

// A Terminal is that of one job.
type Terminal struct {
	*pty.PTY
	about    protocol.Attached
	opened   time.Time
	listener *listener
	serving  sync.WaitGroup

	mutex  sync.Mutex
	screen screen.Screen
	size   job.WindowSize
	// unseen is all output so far, until a client has seen it. It may hold questions that the program still waits to have answered.
	unseen   *bytes.Buffer
	viewers  []chan []byte
	hasEnded bool
}

// Open makes the terminal that spec asks for, and takes clients.
func Open(dirs hostdir.Dirs, spec job.Spec) (*Terminal, error) {
	device, err := pty.Open(spec.Terminal.Size)
	if err != nil {
		return nil, err
	}
	socket, err := listen(dirs, spec.ID)
	if err != nil {
		device.Close()
		return nil, fmt.Errorf("cannot make the socket of the job's terminal: %w", err)
	}
	t := &Terminal{PTY: device, opened: time.Now(), listener: socket, size: spec.Terminal.Size, unseen: new(bytes.Buffer)}
	t.about = protocol.Attached{HasTerminal: true, Shell: shellOf(spec)}
	t.serving.Go(func() {
		for conn := range socket.clients {
			t.serving.Go(func() { t.serve(conn) })
		}
	})
	return t, nil
}

func shellOf(spec job.Spec) *protocol.Shell {
	if !spec.Terminal.IsShell || spec.Stage == nil {
		return nil
	}
	shell := &protocol.Shell{Stage: *spec.Stage, Origin: spec.Terminal.Origin}
	if spec.Runtime == job.RuntimeCompose {
		shell.Service = spec.Service
	}
	return shell
}

// Show passes the job's output to log and to the clients, until no process has the terminal open.
func (t *Terminal) Show(log func(output []byte)) {
	for {
		output := make([]byte, 16<<10)
		n, err := t.Read(output)
		if err != nil {
			return
		}
		log(output[:n])
		t.publish(output[:n])
	}
}

// Note shows a line of fleet's among the job's output.
func (t *Terminal) Note(text string) { t.publish([]byte("\r\nfleet: " + text + "\r\n")) }

func (t *Terminal) isWatched() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return len(t.viewers) > 0
}

// IsUnwatched reports whether the job has a terminal that no client is attached to.
func IsUnwatched(dirs hostdir.Dirs, id string) bool {
	conn, err := dial(dirs, id)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * stallTimeout)) // only a closed one fails
	keeper := frame.NewConn(conn, conn)
	_ = frame.SendJSON(keeper, frame.Start, protocol.Attach{Job: id, OnlyAsks: true}) // a failure shows in what is read
	answer, err := frame.ReceiveStart[protocol.Attached](keeper)
	return err == nil && !answer.IsWatched
}

func (t *Terminal) publish(output []byte) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	_, _ = t.screen.Write(output)
	if t.unseen != nil {
		t.unseen.Write(output)
		if t.unseen.Len() > unseenLimit {
			t.unseen = nil
		}
	}
	t.viewers = slices.DeleteFunc(t.viewers, func(viewer chan []byte) bool {
		select {
		case viewer <- output:
			return false
		case <-time.After(stallTimeout):
			close(viewer)
			return true
		}
	})
}

// watch returns the screen, or the whole output so far, and all that follows. updates closes when the job ends, or the client falls behind.
func (t *Terminal) watch() (shown []byte, isWhole bool, updates chan []byte) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	shown = t.screen.Replay()
	isWhole = t.unseen != nil && time.Since(t.opened) < unseenTimeout
	if isWhole {
		shown = t.unseen.Bytes()
	}
	t.unseen = nil
	updates = make(chan []byte, 64)
	if t.hasEnded {
		close(updates)
	} else {
		t.viewers = append(t.viewers, updates)
	}
	return shown, isWhole, updates
}

func (t *Terminal) serve(conn net.Conn) {
	defer conn.Close()
	client := frame.NewConn(conn, conn)
	request, err := frame.ReceiveStart[protocol.Attach](client)
	about := t.about
	about.IsWatched = request.OnlyAsks && t.isWatched()
	if err != nil || frame.SendJSON(client, frame.Start, about) != nil || request.OnlyAsks {
		return
	}
	gone := make(chan struct{})
	go func() {
		pty.TakeInput(client, t)
		conn.Close()
		close(gone)
	}()
	shown, isWhole, updates := t.watch()
	if !isWhole {
		go t.redraw(request.Size)
	}
	for {
		err := sendOutput(client, shown, updates, gone)
		t.forget(updates)
		if err != nil || !t.isRunning() {
			_ = frame.SendJSON(client, frame.End, protocol.Ended{}) // the client asks for the job's exit code
			return
		}
		shown, _, updates = t.watch()
		shown = append([]byte("\x1b[?1049l\r\n[fleet: the link was too slow, and the log has what is left out here]\r\n"), shown...)
		go t.redraw(t.currentSize())
	}
}

// sendOutput returns once updates has closed, or the client has gone, which a silent job would not show.
func sendOutput(client *frame.Conn, shown []byte, updates <-chan []byte, gone <-chan struct{}) error {
	for output, isOpen := shown, true; isOpen; {
		if err := client.Send(frame.Stdout, output); err != nil {
			return err
		}
		select {
		case output, isOpen = <-updates:
		case <-gone:
			return net.ErrClosed
		}
	}
	return nil
}

func (t *Terminal) forget(viewer chan []byte) {
	go func() {
		for range viewer { // or the job might wait for this client, with the mutex held
		}
	}()
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if i := slices.Index(t.viewers, viewer); i >= 0 {
		t.viewers = slices.Delete(t.viewers, i, i+1)
		close(viewer)
	}
}

func (t *Terminal) isRunning() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return !t.hasEnded
}

func (t *Terminal) currentSize() job.WindowSize {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.size
}

// Resize gives the terminal the size of the client that has told one last.
func (t *Terminal) Resize(size job.WindowSize) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.size = size
	t.PTY.Resize(size)
}

// redraw has a full-screen program draw itself anew, which it does only for a size that differs.
func (t *Terminal) redraw(size job.WindowSize) {
	t.mutex.Lock()
	needsNudge := t.screen.IsAlternate() && size == t.size
	t.mutex.Unlock()
	if needsNudge {
		t.PTY.Resize(job.WindowSize{Columns: size.Columns - 1, Rows: size.Rows})
		time.Sleep(redrawPause)
		size = t.currentSize()
	}
	t.Resize(size)
}

// Close gives the clients what they have yet to see, and tells them of the end.
func (t *Terminal) Close() error {
	t.listener.close()
	t.mutex.Lock()
	t.hasEnded = true
	for _, viewer := range t.viewers {
		close(viewer)
	}
	t.viewers = nil
	t.mutex.Unlock()

	served := make(chan struct{})
	go func() {
		t.serving.Wait()
		close(served)
	}()
	select {
	case <-served:
	case <-time.After(stallTimeout):
	}
	return t.PTY.Close()
}
