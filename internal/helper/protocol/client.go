package protocol

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// silenceLimit is how long a client may send neither a message nor a heartbeat.
	silenceLimit = 30 * time.Second
	maxMessage   = 64 << 20
	messageEnd   = ".end"
)

// ErrClientGone says that the client has closed the dialogue, died or fallen silent.
var ErrClientGone = errors.New("the client has gone")

// A Client is the other end of a dialogue, as the helper sees it.
type Client struct {
	messages chan []byte
	gone     chan struct{}

	sending sync.Mutex
	out     io.Writer
}

// Greet begins a dialogue on the helper's stdin and stdout.
func Greet(in io.Reader, out io.Writer) *Client { return greet(in, out, silenceLimit) }

func greet(in io.Reader, out io.Writer, limit time.Duration) *Client {
	c := &Client{messages: make(chan []byte, 1), gone: make(chan struct{}), out: out}
	markGone := sync.OnceFunc(func() { close(c.gone) })
	watched := watchedReader{in, time.AfterFunc(limit, markGone), limit}
	go func() {
		defer markGone()
		c.readMessages(bufio.NewReader(watched))
	}()
	_, _ = fmt.Fprintln(out, Hello) // a client that has gone shows in Receive
	return c
}

// A watchedReader puts its timer off whenever bytes arrive.
type watchedReader struct {
	io.Reader
	timer *time.Timer
	limit time.Duration
}

func (w watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	w.timer.Reset(w.limit)
	return n, err
}

func (c *Client) readMessages(in *bufio.Reader) {
	for {
		line, err := in.ReadSlice('\n')
		if err != nil {
			return
		}
		if len(line) == 1 { // a heartbeat
			continue
		}
		size, err := strconv.Atoi(strings.TrimSpace(string(line)))
		if err != nil || size < len(messageEnd) || size > maxMessage {
			return
		}
		message := make([]byte, size)
		if _, err := io.ReadFull(in, message); err != nil || !bytes.HasSuffix(message, []byte(messageEnd)) {
			return
		}
		c.messages <- message[:size-len(messageEnd)]
	}
}

// Gone is closed when the client has closed the dialogue, died or fallen silent.
func (c *Client) Gone() <-chan struct{} { return c.gone }

// HasMessage reports whether Receive would return one at once.
func (c *Client) HasMessage() bool { return len(c.messages) > 0 }

// Receive waits for the client's next message. It fails with ErrClientGone.
func Receive[T any](c *Client) (T, error) {
	var value T
	var message []byte
	select {
	case message = <-c.messages:
	case <-c.gone:
		if len(c.messages) == 0 {
			return value, ErrClientGone
		}
		message = <-c.messages
	}
	err := json.Unmarshal(message, &value)
	return value, err
}

// Send prints a reply, which must be under 1 MiB. It is safe for concurrent use, and drops errors:
// the helper's work goes on without its client.
func Send[T any](c *Client, reply T) {
	c.sending.Lock()
	defer c.sending.Unlock()
	_ = json.NewEncoder(c.out).Encode(reply)
}
