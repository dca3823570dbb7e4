package master

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/sameuser"
	"github.com/fleet/fleet/remote/internal/transport"
)

// drainTimeout is how long what a client has written may take to leave, once it has closed the stream.
const drainTimeout = 250 * time.Millisecond

// A Server is a ControlMaster of fleet's own: it lets Clients of the same user share a login.
type Server struct {
	Login transport.Transport
	// OnStop is called when a Client asks that the login be kept no longer.
	OnStop func()

	isShared atomic.Bool // a second command has come
}

// Serve answers one connection to the socket, and returns when the Client has closed it.
func (s *Server) Serve(control *net.UnixConn) {
	if sameuser.Check(control) != nil || writeMux(control, ssh.Marshal(muxMessage{Kind: muxHello, ID: muxVersion})) != nil {
		return
	}
	if hello, err := readMux(control); err != nil || hello.Kind != muxHello {
		return
	}
	request, err := readMux(control) // a Client's idle connection sends none
	if err != nil {
		return
	}
	files, err := receiveFiles(control, map[uint32]int{muxNewSession: 3, muxNewForward: 2}[request.Kind])
	defer closeFiles(files...)
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, control)
		cancel()
	}()
	switch request.Kind {
	case muxStop:
		s.OnStop()
	case muxAliveCheck:
		s.isShared.Store(true)
		s.reply(control, s.Login.Ping(ctx))
	case muxNewSession, muxNewForward:
		stream, err := s.open(ctx, request)
		s.reply(control, err)
		if err == nil {
			carry(ctx, stream, files, control)
		}
	}
}

func (s *Server) open(ctx context.Context, request muxMessage) (io.ReadWriteCloser, error) {
	if request.Kind == muxNewForward {
		var forward forwardFields
		if err := ssh.Unmarshal(request.Rest, &forward); err != nil {
			return nil, err
		}
		return s.Login.Dial(ctx, net.JoinHostPort(forward.Host, strconv.Itoa(int(forward.Port))))
	}
	var session sessionFields
	if err := ssh.Unmarshal(request.Rest, &session); err != nil {
		return nil, err
	}
	if session.Subsystem != 0 {
		return s.Login.SFTP(ctx)
	}
	// Never the agent, which the host could go on using for as long as the login is kept.
	return s.Login.Start(ctx, strings.TrimSuffix(strings.TrimPrefix(session.Command, shellPrefix), shellSuffix), false)
}

func (s *Server) reply(control io.Writer, err error) {
	reply := muxMessage{Kind: muxLost}
	_, isRefused := errors.AsType[*transport.RefusedError](err)
	notForwarded, isNotForwarded := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case err == nil:
		reply.Kind = muxOpened
	case isRefused && s.isShared.Load():
		reply.Kind = muxCrowded
	case isRefused:
		reply.Kind, reply.Rest = muxRefused, []byte(err.Error())
	case isNotForwarded:
		reply = muxMessage{Kind: muxNotForwarded, ID: uint32(notForwarded.Reason), Rest: []byte(notForwarded.Message)}
	case errors.Is(err, transport.ErrNoSFTP):
		reply.Kind = muxNoSFTP
	}
	_ = writeMux(control, ssh.Marshal(reply)) // a Client that has gone shows in the context
}

// carry joins a stream to a Client's pipes, until ctx ends.
func carry(ctx context.Context, stream io.ReadWriteCloser, files []*os.File, control io.Writer) {
	passOn := func(to *os.File, from io.Reader) {
		_, _ = io.Copy(struct{ io.Writer }{to}, from)
		_ = to.Close()
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(stream, files[0])
		_ = files[0].Close()
		if halves, ok := stream.(interface{ CloseWrite() error }); ok {
			_ = halves.CloseWrite()
		}
	}()
	go passOn(files[1], stream)
	if command, isCommand := stream.(transport.Channel); isCommand && len(files) > 2 {
		go passOn(files[2], command.Stderr())
		go func() {
			end := muxMessage{Kind: muxLost}
			if code, err := command.Wait(); err == nil {
				end = muxMessage{Kind: muxExit, Rest: binary.BigEndian.AppendUint32(nil, uint32(code))}
			}
			_ = writeMux(control, ssh.Marshal(end))
		}()
	}
	<-ctx.Done()
	select {
	case <-drained:
	case <-time.After(drainTimeout):
	}
	go func() { _ = stream.Close() }() // it writes, and the link may be dead
}

// CheckAlive asks a Server whether its login still reaches the host.
func (m *Client) CheckAlive(ctx context.Context) error {
	control, err := greet(ctx, m.socket)
	if err != nil {
		return err
	}
	defer control.Close()
	defer context.AfterFunc(ctx, func() { _ = control.Close() })()
	reply, err := exchange(control, ssh.Marshal(muxMessage{Kind: muxAliveCheck}), nil)
	if err != nil {
		return err
	}
	return reply.err()
}

// Stop has the Server at socket end its login once no Client uses it. It returns when an unused one has ended.
func Stop(ctx context.Context, socket string) error {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	control, err := greet(ctx, socket)
	if err != nil {
		return err
	}
	defer control.Close()
	defer context.AfterFunc(ctx, func() { _ = control.Close() })()
	if _, err := exchange(control, ssh.Marshal(muxMessage{Kind: muxStop}), nil); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
