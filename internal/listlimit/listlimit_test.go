package listlimit

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"testing"
	"testing/iotest"
)

// namesPacket is the head of an SFTP answer that holds count names in size bytes.
func namesPacket(count, size uint32) []byte {
	packet := append(binary.BigEndian.AppendUint32(nil, 9+size), 104, 0, 0, 0, 1)
	return binary.BigEndian.AppendUint32(packet, count)
}

func TestAHugeFolderIsRefusedBeforeItIsRead(t *testing.T) {
	greeting := []byte{0, 0, 0, 5, 2, 0, 0, 0, 3}
	for _, packet := range [][]byte{namesPacket(maxEntries+1, 0), namesPacket(1, maxBytes)} {
		passed, err := io.ReadAll(NewGuard(bytes.NewReader(append(greeting, packet...))))
		if !errors.Is(err, ErrExceeded) || !bytes.Equal(passed, greeting) {
			t.Errorf("got %v after %v", err, passed)
		}
	}
}

func TestNamesAddUpOverPacketsUntilAReset(t *testing.T) {
	packet := append(namesPacket(maxEntries/4, 3), "abc"...)
	guard := NewGuard(iotest.OneByteReader(bytes.NewReader(bytes.Repeat(packet, 12))))
	if _, err := io.CopyN(io.Discard, guard, int64((1+4)*len(packet))); err != nil { // the first passes for the greeting
		t.Fatal(err)
	}
	guard.Reset()
	passed, err := io.ReadAll(guard)
	if !bytes.Equal(passed, bytes.Repeat(packet, 4)) || !errors.Is(err, ErrExceeded) {
		t.Errorf("%d bytes passed, and then %v", len(passed), err)
	}
}
