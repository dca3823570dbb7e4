package relay

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/fleet/fleet/internal/frame"
)

// An echo returns what is written to it, and holds none of it meanwhile.
type echo struct {
	*io.PipeReader
	*io.PipeWriter
}

func (e echo) CloseWrite() error { return e.PipeWriter.Close() }
func (e echo) Close() error      { return e.PipeReader.Close() }

func dialEcho(target Target) (io.ReadWriteCloser, error) {
	if target.Address != "echo" {
		return nil, errors.New("nobody is at " + target.Address)
	}
	reader, writer := io.Pipe()
	return echo{reader, writer}, nil
}

// start returns a client, and what cuts its link.
func start(t *testing.T) (*Client, func(error)) {
	requests, toHelper := io.Pipe()
	fromHelper, replies := io.Pipe()
	cut := func(err error) {
		replies.CloseWithError(err) // first, or the helper's own end could still get through
		requests.CloseWithError(err)
	}
	t.Cleanup(func() { cut(io.ErrClosedPipe) })
	go func() {
		_, _ = io.WriteString(replies, "noise, and fleet-relay ") // NewClient fails without the rest
		cut(Serve(requests, replies, Job{Port: 20001}, dialEcho))
	}()
	client, err := NewClient(fromHelper, toHelper)
	if err != nil || client.Job.Port != 20001 {
		t.Fatalf("got %v, %v", client, err)
	}
	return client, cut
}

func openEcho(t *testing.T, client *Client) *Stream {
	t.Helper()
	s, err := client.Open(t.Context(), Target{Kind: TCP, Address: "echo"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func TestStreamsArriveWholeBesideOneThatIsNotRead(t *testing.T) {
	client, _ := start(t)
	unread := openEcho(t, client)
	if _, err := unread.Write(make([]byte, 3*window/2)); err != nil {
		t.Fatal(err)
	}
	var all sync.WaitGroup
	for seed, size := range []int{0, 1, maxPiece + 1, window, 2*window + 1} {
		sent := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(sent) // never fails
		s := openEcho(t, client)
		all.Go(func() {
			_, _ = s.Write(sent) // a failure shows in what comes back
			_ = s.CloseWrite()
		})
		all.Go(func() {
			if got, err := io.ReadAll(s); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("%d of %d bytes came back, or others: %v", len(got), size, err)
			}
		})
	}
	all.Wait()
}

func TestARefusalCostsOnlyItsStream(t *testing.T) {
	client, _ := start(t)
	_, err := client.Open(t.Context(), Target{Kind: TCP, Address: "home"})
	if refused, ok := errors.AsType[*RefusedError](err); !ok || refused.Reason != "nobody is at home" {
		t.Errorf("got %v", err)
	}
	openEcho(t, client)
}

func TestALostLinkIsNoEndOfFile(t *testing.T) {
	client, cut := start(t)
	s := openEcho(t, client)
	lost := errors.New("the link is lost")
	cut(lost)
	if _, err := io.ReadAll(s); err == nil {
		t.Error("the stream seems whole")
	}
	if err := client.Wait(); !errors.Is(err, lost) {
		t.Errorf("Wait: %v", err)
	}
	if _, err := client.Open(t.Context(), Target{}); !errors.Is(err, lost) {
		t.Errorf("Open: %v", err)
	}
}

func TestAHostCannotSendPastTheWindow(t *testing.T) {
	var sent bytes.Buffer
	piece := append(binary.BigEndian.AppendUint32(nil, 1), make([]byte, maxPiece)...)
	for range window/maxPiece + 1 {
		_ = frame.NewConn(nil, &sent).Send(kindData, piece) // a Buffer does not fail
	}
	l := newLink(&sent, io.Discard)
	l.add(1)
	if err := l.receive(nil); err == nil || !strings.Contains(err.Error(), "broken its rules") {
		t.Errorf("got %v", err)
	}
}
