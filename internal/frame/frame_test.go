package frame

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

func TestLargeDataArrivesWholeInSeveralFrames(t *testing.T) {
	var stream bytes.Buffer
	conn := NewConn(&stream, &stream)
	sent := bytes.Repeat([]byte("0123456789"), MaxData/4)
	if err := conn.Send(Stdout, sent); err != nil {
		t.Fatal(err)
	}
	var got []byte
	frames := 0
	for received, err := conn.Receive(); err == nil; received, err = conn.Receive() {
		got = append(got, received.Data...)
		frames++
	}
	if !bytes.Equal(got, sent) || frames != 3 {
		t.Errorf("%d of %d bytes came, in %d frames", len(got), len(sent), frames)
	}
}

// A job's supervisor may be older than the client that attaches.
func TestTheBytesOfAFrameAreFixed(t *testing.T) {
	var stream bytes.Buffer
	if err := NewConn(nil, &stream).Send(Stdin, []byte("ls")); err != nil || stream.String() != "\x02\x00\x00\x00\x02ls" {
		t.Errorf("got %q, %v", stream.String(), err)
	}
}

func TestBrokenStreams(t *testing.T) {
	receive := func(stream string) error {
		_, err := NewConn(bytes.NewBufferString(stream), nil).Receive()
		return err
	}
	if err := receive("\x05\x00\x00\x00\x09short"); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a frame that is cut short: %v", err)
	}
	if err := receive("Welcome to gpu1"); err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("text in place of a frame: %v", err)
	}
}
