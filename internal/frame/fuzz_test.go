package frame

import (
	"bytes"
	"testing"
)

// What arrives is what was sent, wherever the stream is cut.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x02{}\x05\x00\x00\x00\x00\x02\x00\x00\x00\x02l"))
	f.Add([]byte("\x05\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var again bytes.Buffer
		conn := NewConn(bytes.NewReader(stream), &again)
		for received, err := conn.Receive(); err == nil; received, err = conn.Receive() {
			if err := conn.Send(received.Kind, received.Data); err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.HasPrefix(stream, again.Bytes()) {
			t.Errorf("%q was received as %q", stream, again.Bytes())
		}
	})
}
