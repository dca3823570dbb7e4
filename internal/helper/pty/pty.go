//go:build linux

// Package pty makes pseudo-terminals.
package pty

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"github.com/fleet/fleet/internal/job"
)

// A PTY is the outer side of a terminal: it reads what the program prints, and writes what is typed.
// Read fails once no process has the inner side open.
type PTY struct {
	*os.File
	inner *os.File
}

// Open makes a terminal.
func Open(size job.WindowSize) (*PTY, error) {
	outer, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot make a terminal: %w", err)
	}
	p := &PTY{File: outer}
	if err := p.openInner(); err != nil {
		outer.Close()
		return nil, fmt.Errorf("cannot make a terminal: %w", err)
	}
	p.Resize(size)
	return p, nil
}

func (p *PTY) openInner() (err error) {
	var number, locked uint32
	if err := ioctl(p.File, syscall.TIOCSPTLCK, &locked); err != nil {
		return err
	}
	if err := ioctl(p.File, syscall.TIOCGPTN, &number); err != nil {
		return err
	}
	p.inner, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	var modes syscall.Termios
	if err := ioctl(p.inner, syscall.TCGETS, &modes); err != nil {
		return err
	}
	modes.Iflag |= syscall.IUTF8 // so that backspace takes back a whole character
	return ioctl(p.inner, syscall.TCSETS, &modes)
}

// ioctl goes round File.Fd, after which Close would no longer end a Read.
func ioctl[T any](file *os.File, request uintptr, argument *T) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var failure syscall.Errno
	err = raw.Control(func(fd uintptr) {
		_, _, failure = syscall.Syscall(syscall.SYS_IOCTL, fd, request, uintptr(unsafe.Pointer(argument)))
	})
	if failure != 0 {
		return failure
	}
	return err
}

// Start starts cmd in a session of its own, with this terminal. It can be called once.
func (p *PTY) Start(cmd *exec.Cmd) error {
	defer p.inner.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.inner, p.inner, p.inner
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return cmd.Start()
}

// Unread returns what has been printed and not yet read. It does not wait for more, and a program that prints on cannot hold it up.
func (p *PTY) Unread() []byte {
	const moreThanItHolds = 128 << 10
	output, size := make([]byte, moreThanItHolds), 0
	raw, err := p.SyscallConn()
	if err != nil {
		return nil
	}
	_ = raw.Control(func(fd uintptr) { // fails only once the terminal is closed
		for size < len(output) {
			n, _ := syscall.Read(int(fd), output[size:])
			if n <= 0 {
				return
			}
			size += n
		}
	})
	return output[:size]
}

// Resize tells the program of a new size.
func (p *PTY) Resize(size job.WindowSize) {
	window := [4]uint16{size.Rows, size.Columns}
	_ = ioctl(p.File, syscall.TIOCSWINSZ, &window) // fails only once the terminal is closed
}

// Close hangs up.
func (p *PTY) Close() error {
	p.inner.Close()
	return p.File.Close()
}
