//go:build linux

package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strconv"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/spool"
)

// A Watcher tells which records have changed. It asks the kernel, since the files' times may be a file server's.
type Watcher struct {
	spool   *Spool
	inotify int // negative if the login has used up its share
	isNew   bool
}

// Watch returns a Watcher that lasts as long as the process.
func (s *Spool) Watch() *Watcher {
	inotify, err := syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC)
	if err != nil {
		return &Watcher{spool: s, inotify: -1}
	}
	if _, err := syscall.InotifyAddWatch(inotify, s.path(recordsDir), syscall.IN_MODIFY); err != nil {
		syscall.Close(inotify)
		return &Watcher{spool: s, inotify: -1}
	}
	return &Watcher{spool: s, inotify: inotify, isNew: true}
}

// EachChanged calls visit for the records that have changed since the last call, until it returns false.
// The first time, and whenever that cannot be told, it takes all.
func (w *Watcher) EachChanged(visit func(spool.Entry) bool) error {
	changed, isWhole := w.drain()
	if w.isNew || !isWhole {
		w.isNew = false
		return w.spool.eachRecorded(visit)
	}
	for entry := range changed {
		if !visit(entry) {
			break
		}
	}
	return nil
}

// Await returns when a record has changed, or after the time-out.
func (w *Watcher) Await(timeout time.Duration) {
	const wordSize = strconv.IntSize
	var readable syscall.FdSet
	if w.inotify < 0 || w.inotify >= wordSize*len(readable.Bits) {
		time.Sleep(timeout)
		return
	}
	readable.Bits[w.inotify/wordSize] = 1 << (w.inotify % wordSize)
	limit := syscall.NsecToTimeval(timeout.Nanoseconds())
	_, _ = syscall.Select(w.inotify+1, &readable, nil, nil, &limit) // a signal ends it early
}

func (w *Watcher) drain() (changed map[spool.Entry]bool, isWhole bool) {
	const maskAt, lengthAt = 4, 12 // in an inotify_event
	changed, isWhole = map[spool.Entry]bool{}, true
	buffer := make([]byte, 16<<10)
	for {
		n, err := syscall.Read(w.inotify, buffer)
		if err != nil {
			return changed, isWhole && errors.Is(err, syscall.EAGAIN)
		}
		for events := buffer[:n]; len(events) >= syscall.SizeofInotifyEvent; {
			if binary.NativeEndian.Uint32(events[maskAt:])&syscall.IN_Q_OVERFLOW != 0 {
				isWhole = false
			}
			end := syscall.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[lengthAt:]))
			name := bytes.TrimRight(events[syscall.SizeofInotifyEvent:end], "\x00")
			if entry, ok := spool.ParseEntry(string(name)); ok {
				changed[entry] = true
			}
			events = events[end:]
		}
	}
}
