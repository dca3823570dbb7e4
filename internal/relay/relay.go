// Package relay carries any number of streams between a client and a helper that runs within a job, over one pair of pipes.
// So they cost one of sshd's sessions together. Each has a window of its own, and one that is not read holds up no other.
package relay

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/fleet/fleet/internal/frame"
)

// The kinds of frame. Each begins with the number of its stream. Both ends are always of one version.
const (
	kindOpen    frame.Kind = iota + 16 // a Target
	kindOpened                         // the answer
	kindRefused                        // the other answer, with its reason
	kindData
	kindRead // how many more bytes may be sent
	kindEOF
	kindClose
)

const (
	numberSize = 4
	// greeting ends whatever the job's setup has printed. A frame with a Job follows.
	greeting          = "fleet-relay ready\n"
	maxBeforeGreeting = 1 << 20
	maxRefusalLen     = 500
)

// A Target is what a stream leads to.
type Target struct {
	Kind TargetKind `json:"kind"`
	// Address is HOST:PORT for TCP, where no HOST means any address of the job's. For Unix it is a path.
	Address string `json:"address,omitempty"`
}

// A TargetKind is a kind of Target.
type TargetKind string

// The kinds of Target.
const (
	TCP  TargetKind = "tcp"
	Unix TargetKind = "unix"
	SFTP TargetKind = "sftp"
)

// A Job is what the helper tells of the job that it runs within.
type Job struct {
	Port    int    `json:"port"`    // $FLEET_PORT, or 0
	Network string `json:"network"` // as Network returns it there
}

// Network returns a text that is equal for processes that have one loopback; "" on a system other than Linux.
func Network() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/net")
	return string(boot) + namespace
}

// A RefusedError says that the helper could not reach a Target. The relay goes on.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// A link is one end of the pipes.
type link struct {
	conn *frame.Conn

	mutex   sync.Mutex
	streams map[uint32]*Stream // nil once the link has ended
}

func newLink(in io.Reader, out io.Writer) *link {
	return &link{conn: frame.NewConn(in, out), streams: map[uint32]*Stream{}}
}

func (l *link) send(kind frame.Kind, number uint32, data []byte) error {
	return l.conn.Send(kind, append(binary.BigEndian.AppendUint32(nil, number), data...))
}

// add returns a stream that has ended already if the link has.
func (l *link) add(number uint32) *Stream {
	s := newStream(l, number)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.streams == nil {
		s.end(io.ErrClosedPipe)
		return s
	}
	l.streams[number] = s
	return s
}

func (l *link) find(number uint32) *Stream {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.streams[number]
}

func (l *link) remove(number uint32) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.streams, number)
}

func (l *link) endStreams() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, s := range l.streams {
		s.end(io.ErrClosedPipe)
	}
	l.streams = nil
}

// receive hands frames to their streams until the pipe ends. It never sends, or both ends could wait for each other.
// open is nil on the client, where the other end may open nothing.
func (l *link) receive(open func(s *Stream, target []byte)) error {
	defer l.endStreams()
	for {
		received, err := l.conn.Receive()
		if err != nil {
			return err
		}
		if len(received.Data) < numberSize {
			return errors.New("a frame of the relay names no stream")
		}
		number := binary.BigEndian.Uint32(received.Data)
		data := received.Data[numberSize:]
		if received.Kind == kindOpen && open != nil {
			go open(l.add(number), data)
		} else if s := l.find(number); s != nil {
			if err := s.take(received.Kind, data); err != nil {
				return err
			}
		}
	}
}

// Serve is the helper's end. It returns when the client has gone.
func Serve(in io.Reader, out io.Writer, j Job, dial func(Target) (io.ReadWriteCloser, error)) error {
	if _, err := io.WriteString(out, greeting); err != nil {
		return err
	}
	l := newLink(in, out)
	if err := frame.SendJSON(l.conn, frame.Start, j); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	err := l.receive(func(s *Stream, request []byte) {
		defer s.Close()
		var target Target
		_ = json.Unmarshal(request, &target) // dial refuses an empty one
		far, err := dial(target)
		// A send that fails shows in receive.
		if err != nil {
			_ = l.send(kindRefused, s.number, []byte(err.Error()))
			return
		}
		_ = l.send(kindOpened, s.number, nil)
		Join(ctx, s, far)
	})
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// A Client is the end that opens streams.
type Client struct {
	Job Job

	link *link
	last uint32 // the latest stream's number, under the link's mutex

	ended chan struct{}
	err   error
}

// NewClient returns once the helper has greeted.
func NewClient(in io.Reader, out io.Writer) (*Client, error) {
	buffered := bufio.NewReader(in)
	if err := skipPastGreeting(buffered); err != nil {
		return nil, err
	}
	c := &Client{link: newLink(buffered, out), ended: make(chan struct{})}
	var err error
	c.Job, err = frame.ReceiveStart[Job](c.link.conn)
	if err != nil {
		return nil, err
	}
	go func() {
		c.err = c.link.receive(nil)
		close(c.ended)
	}()
	return c, nil
}

func skipPastGreeting(in io.ByteReader) error {
	var recent []byte
	for range maxBeforeGreeting {
		next, err := in.ReadByte()
		if err != nil {
			return err
		}
		recent = append(recent[max(len(recent)+1-len(greeting), 0):], next)
		if string(recent) == greeting {
			return nil
		}
	}
	return errors.New("the job's setup prints without end")
}

// Wait returns why the pipe from the helper has ended, once it has.
func (c *Client) Wait() error {
	<-c.ended
	return c.err
}

// Open returns a stream to target. It fails with a *RefusedError if only that could not be reached.
func (c *Client) Open(ctx context.Context, target Target) (*Stream, error) {
	c.link.mutex.Lock()
	c.last++
	number := c.last
	c.link.mutex.Unlock()

	s := c.link.add(number)
	request, _ := json.Marshal(target)         // strings always encode
	_ = c.link.send(kindOpen, number, request) // the link's end has a better reason
	var err error
	select {
	case err = <-s.answer:
	case <-c.ended:
		err = c.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Join copies both ways until both have ended, or ctx has, and then closes a and b.
func Join(ctx context.Context, a, b io.ReadWriteCloser) {
	defer a.Close()
	defer b.Close()
	done := make(chan struct{}, 2)
	forward := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from) // either end may hang up at any time
		if half, ok := to.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		done <- struct{}{}
	}
	go forward(a, b)
	go forward(b, a)
	for range 2 {
		select {
		case <-done:
		case <-ctx.Done():
			return
		}
	}
}
