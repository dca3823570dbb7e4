package master

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sameuser"
	"github.com/fleet/fleet/remote/internal/transport"
)

// Messages between ssh and its ControlMaster, from OpenSSH's PROTOCOL.mux.
const (
	muxVersion = 4

	muxHello      = 0x00000001
	muxNewSession = 0x10000002
	muxAliveCheck = 0x10000004
	muxNewForward = 0x10000008
	muxStop       = 0x10000009
	muxDenied     = 0x80000002
	muxFailure    = 0x80000003
	muxExit       = 0x80000004
	muxOpened     = 0x80000006
)

// Failures that only a Server tells apart.
const (
	muxLost = 0x8f000001 + iota
	muxRefused
	muxCrowded
	muxNoSFTP
	muxNotForwarded
)

// A session's command is a line of sh between these.
const shellPrefix, shellSuffix = "/bin/sh -c '", "'"

// A muxMessage is a message from the master. All start with two numbers.
type muxMessage struct {
	Kind, ID uint32
	Rest     []byte `ssh:"rest"`
}

// greetTimeout bounds the greeting of a master that should answer at once.
const greetTimeout = 3 * time.Second

var (
	errNotAMaster   = errors.New("the socket does not answer as a ControlMaster")
	errHostRefused  = &transport.RefusedError{Reason: "the ControlMaster got none"}
	errNotConfirmed = hint.With(errors.New("the use of the ControlMaster was not confirmed"), "confirm it when ssh asks")
)

// ErrCrowded says that sshd refuses another session on a login that other commands have used too.
var ErrCrowded = &transport.RefusedError{Reason: "the kept connection has none free"}

// isRefusal reports whether the master lives, and has not got the stream.
func isRefusal(err error) bool {
	_, isRefused := errors.AsType[*transport.RefusedError](err)
	_, isNotForwarded := errors.AsType[*ssh.OpenChannelError](err)
	return isRefused || isNotForwarded || errors.Is(err, errNotConfirmed) || errors.Is(err, transport.ErrNoSFTP)
}

// err returns nil for the reply that a request has succeeded.
func (m muxMessage) err() error {
	switch m.Kind {
	case muxOpened:
		return nil
	case muxFailure:
		return errHostRefused
	case muxDenied:
		return errNotConfirmed
	case muxRefused:
		return &transport.RefusedError{Reason: string(m.Rest)}
	case muxCrowded:
		return ErrCrowded
	case muxNoSFTP:
		return transport.ErrNoSFTP
	case muxNotForwarded:
		return &ssh.OpenChannelError{Reason: ssh.RejectionReason(m.ID), Message: string(m.Rest)}
	case muxLost:
		return errors.New("the host does not answer on it")
	}
	return errNotAMaster
}

type sessionFields struct {
	Reserved                           string
	TTY, X11, Agent, Subsystem, Escape uint32
	Terminal, Command                  string
}

type forwardFields struct {
	Reserved, Host string
	Port           uint32
}

func sessionRequest(command string, subsystem, forwardAgent bool) []byte {
	flag := map[bool]uint32{true: 1}
	fields := sessionFields{Agent: flag[forwardAgent], Subsystem: flag[subsystem], Escape: math.MaxUint32, Command: command}
	return ssh.Marshal(muxMessage{Kind: muxNewSession, Rest: ssh.Marshal(fields)})
}

func forwardRequest(host string, port uint32) []byte {
	return ssh.Marshal(muxMessage{Kind: muxNewForward, Rest: ssh.Marshal(forwardFields{Host: host, Port: port})})
}

func writeMux(control io.Writer, message []byte) error {
	_, err := control.Write(ssh.Marshal(struct{ Message []byte }{message}))
	return err
}

func readMux(control io.Reader) (message muxMessage, err error) {
	var size uint32
	if err := binary.Read(control, binary.BigEndian, &size); err != nil {
		return message, err
	}
	if size > 1<<16 {
		return message, errNotAMaster
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(control, body); err != nil {
		return message, err
	}
	err = ssh.Unmarshal(body, &message)
	return message, err
}

func greet(ctx context.Context, socket string) (*net.UnixConn, error) {
	control, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	if err := sameuser.Check(control.(*net.UnixConn)); errors.Is(err, sameuser.ErrOther) {
		return nil, errors.Join(err, control.Close())
	}
	keepOpen := context.AfterFunc(ctx, func() { _ = control.Close() })
	hello, err := readMux(control)
	if err == nil && (hello.Kind != muxHello || hello.ID != muxVersion) {
		err = errNotAMaster
	}
	if err == nil {
		err = writeMux(control, ssh.Marshal(muxMessage{Kind: muxHello, ID: muxVersion}))
	}
	if !keepOpen() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = control.Close()
		return nil, err
	}
	return control.(*net.UnixConn), nil
}

// A muxStream is a session or a forwarded connection that a master carries.
type muxStream struct {
	transport.Addressless
	master                *Client
	control               *net.UnixConn
	input, output, stderr *os.File // stderr is nil for a forwarded connection
	detach                func() bool
	exit                  func() (int, error)
}

func (m *Client) request(ctx context.Context, request []byte, withStderr bool) (*muxStream, error) {
	s := &muxStream{master: m}
	s.exit = sync.OnceValues(s.readExit)
	farEnds, err := s.makePipes(withStderr)
	// On macOS a descriptor must stay open here until the master has it.
	defer closeFiles(farEnds...)
	if err != nil {
		s.closeAll()
		return nil, err
	}
	opening, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	err = m.life.Err()
	if err == nil {
		err = s.open(opening, request, farEnds)
	}
	if err == nil {
		s.detach = context.AfterFunc(m.life, s.closeAll)
		return s, nil
	}
	s.closeAll()
	switch {
	case isRefusal(err):
		return nil, err
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, &transport.LostError{Err: errors.New("the process that shared it has given it up")}
}

// makePipes returns the ends for the master, also those that it has made before an error.
func (s *muxStream) makePipes(withStderr bool) (farEnds []*os.File, err error) {
	var stdin, stdout, stderr *os.File
	stdin, s.input, err = os.Pipe()
	if err != nil {
		return nil, err
	}
	s.output, stdout, err = os.Pipe()
	if err != nil || !withStderr {
		return []*os.File{stdin, stdout}, err
	}
	s.stderr, stderr, err = os.Pipe()
	return []*os.File{stdin, stdout, stderr}, err
}

func (s *muxStream) open(ctx context.Context, request []byte, farEnds []*os.File) (err error) {
	s.control, err = greet(ctx, s.master.socket)
	if err != nil {
		return err
	}
	keepOpen := context.AfterFunc(ctx, func() { _ = s.control.Close() })
	reply, err := exchange(s.control, request, farEnds)
	switch {
	case !keepOpen():
		return context.Cause(ctx)
	case err != nil:
		return err
	}
	return reply.err()
}

func exchange(control *net.UnixConn, request []byte, files []*os.File) (reply muxMessage, err error) {
	if err := writeMux(control, request); err != nil {
		return reply, err
	}
	for _, file := range files {
		if err := sendFile(control, file); err != nil {
			return reply, err
		}
	}
	return readMux(control)
}

func (s *muxStream) Read(data []byte) (int, error) {
	n, err := s.output.Read(data)
	if errors.Is(err, os.ErrClosed) {
		err = io.EOF
	}
	return n, err
}

func (s *muxStream) Write(data []byte) (int, error) { return s.input.Write(data) }
func (s *muxStream) CloseWrite() error              { return s.input.Close() }
func (s *muxStream) Stderr() io.Reader              { return s.stderr }

func (s *muxStream) Close() error {
	s.detach()
	s.closeAll()
	return nil
}

func (s *muxStream) closeAll() {
	closeFiles(s.input, s.output, s.stderr)
	if s.control != nil {
		_ = s.control.Close()
	}
}

func (s *muxStream) Wait() (int, error) { return s.exit() }

func (s *muxStream) readExit() (int, error) {
	message, err := readMux(s.control)
	if err == nil && message.Kind == muxExit && len(message.Rest) >= 4 {
		return int(binary.BigEndian.Uint32(message.Rest)), nil
	}
	// A master passes on no signal, so only its own health tells a killed
	// command from a lost connection. The code is then the one that ssh gives.
	if errors.Is(err, io.EOF) {
		ctx, cancel := context.WithTimeout(s.master.life, greetTimeout)
		defer cancel()
		if control, err := greet(ctx, s.master.socket); err == nil {
			return 255, control.Close()
		}
	}
	return -1, transport.ErrEndNotSeen
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // A nil or closed file only returns an error.
	}
}
