package spill

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/iotest"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestABufferGivesBackWhatItGot(t *testing.T) {
	for _, size := range []int{0, 1, inMemory - 1, inMemory, inMemory + 1, 2*inMemory + 7} {
		var b Buffer
		data := noise(size)
		if _, err := io.Copy(&b, iotest.HalfReader(bytes.NewReader(data))); err != nil {
			t.Fatal(err)
		}
		if err := iotest.TestReader(b.Reader(), data); err != nil {
			t.Errorf("%d bytes: %.200v", size, err)
		}
		b.Close()
	}
}

func TestEveryReaderGetsAllAndThenTheError(t *testing.T) {
	data, broken := noise(2*segmentSize), errors.New("broken")
	readers := Broadcast(io.MultiReader(bytes.NewReader(data), iotest.ErrReader(broken)), 4)
	check := func(r io.ReadCloser) {
		defer r.Close()
		if got, err := io.ReadAll(r); !errors.Is(err, broken) || !bytes.Equal(got, data) {
			t.Errorf("got %d bytes and %v", len(got), err)
		}
	}
	var together sync.WaitGroup
	together.Go(func() { check(readers[0]) })
	together.Go(func() { check(readers[1]) })
	together.Go(func() { _ = readers[2].Close() })
	together.Wait()
	check(readers[3])
}

func TestWhatAllHaveReadIsGivenUp(t *testing.T) {
	readers := Broadcast(rand.NewChaCha8([32]byte{}), 2)
	kept := func() int { return len(readers[0].(*reader).segments) }
	if _, err := io.CopyN(io.Discard, readers[0], 2*segmentSize+1); err != nil || kept() != 3 {
		t.Fatalf("%d segments are kept for the slow reader, %v", kept(), err)
	}
	_ = readers[1].Close()
	if kept() != 1 {
		t.Errorf("%d segments are kept for one reader", kept())
	}
	_ = readers[0].Close()
	if kept() != 0 {
		t.Errorf("%d segments are kept for nobody", kept())
	}
}
