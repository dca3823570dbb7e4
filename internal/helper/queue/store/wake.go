//go:build linux

package store

import (
	"os"
	"syscall"
	"time"
)

// Wake cuts the worker's Sleep short.
func (s *Spool) Wake() {
	pipe, err := syscall.Open(s.localPath(wakePipe), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
	if err != nil {
		return // no worker listens, or it wakes by itself soon
	}
	defer syscall.Close(pipe)
	var stat syscall.Stat_t
	if syscall.Fstat(pipe, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFIFO {
		_, _ = syscall.Write(pipe, []byte("\n")) // a full pipe wakes it too
	}
}

// A Sleeper is the worker's end of Wake. The zero value hears nothing yet.
type Sleeper struct{ pipe *os.File }

// Listen makes the next Sleep return at each Wake from now on.
func (l *Sleeper) Listen(s *Spool) error {
	if isCurrent(l.pipe) {
		return nil
	}
	if l.pipe != nil {
		l.pipe.Close()
		l.pipe = nil
	}
	if err := s.makeLocalDir(); err != nil {
		return err
	}
	pipe, err := os.OpenFile(s.localPath(wakePipe), os.O_RDWR, 0)
	l.pipe = pipe
	return err
}

// Sleep returns after pause, or when it is woken.
func (l *Sleeper) Sleep(pause time.Duration) (isWoken bool) {
	if l.pipe == nil || l.pipe.SetReadDeadline(time.Now().Add(pause)) != nil {
		time.Sleep(pause)
		return false
	}
	_, err := l.pipe.Read(make([]byte, 512))
	return err == nil
}
