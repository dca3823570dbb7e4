package protocol

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

// A link may be cut anywhere, and a message that is not whole must not be acted on.
func FuzzMessages(f *testing.F) {
	f.Add([]byte("\n16\n{\"specs\":[]}.end\n6\n{}.end"))
	f.Add([]byte("99999999999\n"))
	f.Add([]byte("6\n{}.en"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		client := Greet(bytes.NewReader(stream), io.Discard)
		received := 0
		for {
			if _, err := Receive[LaunchRequest](client); errors.Is(err, ErrClientGone) {
				break
			}
			received++
		}
		if whole := bytes.Count(stream, []byte(messageEnd)); received > whole {
			t.Errorf("%d messages were received, of %d that have their end", received, whole)
		}
	})
}
