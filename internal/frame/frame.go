// Package frame carries a program's input, output, window size and exit code over one stream.
// A frame is a byte for its kind, four for the length of its data, and the data.
package frame

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"sync"
)

// A Kind says what a frame's data is. The numbers are fixed, since a job may outlive the fleet that started it.
type Kind byte

// The kinds. Readers skip those that they do not know.
const (
	Start      Kind = 1 // JSON; the first frame in each direction
	Stdin      Kind = 2
	StdinEnded Kind = 3
	Resize     Kind = 4 // a job.WindowSize
	Stdout     Kind = 5
	Stderr     Kind = 6
	End        Kind = 7 // JSON; the last frame
)

const headerSize = 5

// MaxData is the most that one frame holds.
const MaxData = 1 << 20

// A Frame is one piece of the stream.
type Frame struct {
	Kind Kind
	Data []byte
}

// A Conn is one end of a stream. Any number of goroutines may send, and one may receive.
type Conn struct {
	in *bufio.Reader

	sending sync.Mutex
	out     io.Writer
}

// NewConn returns the end that reads in and writes out.
func NewConn(in io.Reader, out io.Writer) *Conn { return &Conn{in: bufio.NewReader(in), out: out} }

// Send sends data, in several frames if it is large.
func (c *Conn) Send(kind Kind, data []byte) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	for {
		piece := data[:min(len(data), MaxData)]
		data = data[len(piece):]
		header := binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(len(piece)))
		_, err := c.out.Write(append(header, piece...))
		if err != nil || len(data) == 0 {
			return err
		}
	}
}

// Receive returns the next frame.
func (c *Conn) Receive() (Frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(c.in, header[:]); err != nil {
		return Frame{}, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > MaxData {
		return Frame{}, fmt.Errorf("a frame of %d bytes is too large", size)
	}
	data := make([]byte, size)
	_, err := io.ReadFull(c.in, data)
	return Frame{Kind(header[0]), data}, err
}

// Writer returns a writer that sends frames of one kind.
func (c *Conn) Writer(kind Kind) io.Writer { return writer{c, kind} }

type writer struct {
	conn *Conn
	kind Kind
}

func (w writer) Write(data []byte) (int, error) { return len(data), w.conn.Send(w.kind, data) }

// SendJSON sends value as one frame.
func SendJSON[T any](c *Conn, kind Kind, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.Send(kind, data)
}

// Decode reads what SendJSON has sent.
func Decode[T any](f Frame) (value T, err error) {
	err = json.Unmarshal(f.Data, &value)
	return value, err
}

// ReceiveStart reads the first frame of a stream.
func ReceiveStart[T any](c *Conn) (value T, err error) {
	first, err := c.Receive()
	if err != nil {
		return value, err
	}
	if first.Kind != Start {
		return value, fmt.Errorf("the stream begins with a frame of kind %d", first.Kind)
	}
	return Decode[T](first)
}
