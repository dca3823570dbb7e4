package remote

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"sync"

	"golang.org/x/crypto/ssh"
)

// Messages between ssh and its ControlMaster, from OpenSSH's PROTOCOL.mux.
const (
	muxVersion = 4

	muxHello      = 0x00000001
	muxNewSession = 0x10000002
	muxNewForward = 0x10000008
	muxDenied     = 0x80000002
	muxFailure    = 0x80000003
	muxExit       = 0x80000004
	muxOpened     = 0x80000006
)

// A muxMessage is a message from the master. All start with two numbers.
type muxMessage struct {
	Kind, ID uint32
	Rest     []byte `ssh:"rest"`
}

var errNotAMaster = errors.New("the socket does not answer as a ControlMaster")

// A muxRefusal is a stream that the host, or the master's user, would not open.
type muxRefusal struct{ byUser bool }

func (r muxRefusal) Error() string {
	if r.byUser {
		return "the use of the ControlMaster was not confirmed"
	}
	return "the host refused"
}

func sessionRequest(command string, subsystem, forwardAgent bool) []byte {
	flag := map[bool]uint32{true: 1}
	return ssh.Marshal(struct {
		Kind, ID                           uint32
		Reserved                           string
		TTY, X11, Agent, Subsystem, Escape uint32
		Terminal, Command                  string
	}{Kind: muxNewSession, Agent: flag[forwardAgent], Subsystem: flag[subsystem], Escape: math.MaxUint32, Command: command})
}

func forwardRequest(host string, port uint32) []byte {
	return ssh.Marshal(struct {
		Kind, ID       uint32
		Reserved, Host string
		Port           uint32
	}{Kind: muxNewForward, Host: host, Port: port})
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
	return message, ssh.Unmarshal(body, &message)
}

func greetMaster(ctx context.Context, socket string) (*net.UnixConn, error) {
	control, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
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
	addressless
	master              *master
	control             *net.UnixConn
	input, output, diag *os.File // diag is nil for a forwarded connection
	detach              func() bool
	exit                func() (int, error)
}

func (m *master) request(ctx context.Context, request []byte, withStderr bool) (*muxStream, error) {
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
	if err = m.life.Err(); err == nil {
		err = s.open(opening, request, farEnds)
	}
	if err == nil {
		s.detach = context.AfterFunc(m.life, s.closeAll)
		return s, nil
	}
	s.closeAll()
	if _, refused := errors.AsType[muxRefusal](err); refused {
		return nil, err
	} else if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, lost(errors.New("the ControlMaster is gone"))
}

func (s *muxStream) makePipes(withStderr bool) (farEnds []*os.File, err error) {
	var stdin, stdout, stderr *os.File
	if stdin, s.input, err = os.Pipe(); err == nil {
		s.output, stdout, err = os.Pipe()
	}
	if err != nil || !withStderr {
		return []*os.File{stdin, stdout}, err
	}
	s.diag, stderr, err = os.Pipe()
	return []*os.File{stdin, stdout, stderr}, err
}

func (s *muxStream) open(ctx context.Context, request []byte, farEnds []*os.File) (err error) {
	if s.control, err = greetMaster(ctx, s.master.socket); err != nil {
		return err
	}
	keepOpen := context.AfterFunc(ctx, func() { _ = s.control.Close() })
	err = writeMux(s.control, request)
	for _, file := range farEnds {
		if err == nil {
			err = sendFile(s.control, file)
		}
	}
	var reply muxMessage
	if err == nil {
		reply, err = readMux(s.control)
	}
	switch {
	case !keepOpen():
		return context.Cause(ctx)
	case err != nil || reply.Kind == muxOpened:
		return err
	case reply.Kind == muxFailure || reply.Kind == muxDenied:
		return muxRefusal{byUser: reply.Kind == muxDenied}
	}
	return errNotAMaster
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
func (s *muxStream) stderr() io.Reader              { return s.diag }

func (s *muxStream) Close() error {
	s.detach()
	s.closeAll()
	return nil
}

func (s *muxStream) closeAll() {
	closeFiles(s.input, s.output, s.diag)
	if s.control != nil {
		_ = s.control.Close()
	}
}

func (s *muxStream) wait() (int, error) { return s.exit() }

func (s *muxStream) readExit() (int, error) {
	message, err := readMux(s.control)
	if err == nil && message.Kind == muxExit && len(message.Rest) >= 4 {
		return int(binary.BigEndian.Uint32(message.Rest)), nil
	}
	// A master passes on no signal, so only its own health tells a killed
	// command from a lost connection. The code is then the one that ssh gives.
	if errors.Is(err, io.EOF) {
		ctx, cancel := context.WithTimeout(s.master.life, helperPatience)
		defer cancel()
		if control, err := greetMaster(ctx, s.master.socket); err == nil {
			return 255, control.Close()
		}
	}
	return -1, lost(errors.New("the command's end was not seen"))
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // A nil or closed file only returns an error.
	}
}
