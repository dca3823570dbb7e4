package textfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
)

// ErrInterrupted is why a read that Interrupt ended has failed.
var ErrInterrupted = errors.New("interrupted")

var interrupted = make(chan struct{})

// Interrupt ends every read of a pipe or a terminal, now and later. A program that catches Ctrl-C calls it.
var Interrupt = sync.OnceFunc(func() { close(interrupted) })

// ReadBytes is os.ReadFile for a path that the user gave, and that may be a pipe.
func ReadBytes(path string) ([]byte, error) {
	const mostBytes = 256 << 20 // a known_hosts of a large site is more than any text that people write
	if info, err := os.Stat(path); err == nil && info.Size() > mostBytes {
		return nil, tooLarge(path, mostBytes)
	}
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// open waits for the end of a pipe, such as a password manager's, in a way that Interrupt can end.
func open(path string) (io.ReadCloser, error) {
	if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() || info.IsDir() {
		return os.Open(path)
	}
	var (
		data []byte
		err  error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		data, err = readStream(path)
	}()
	select {
	case <-done:
		return io.NopCloser(bytes.NewReader(data)), err
	case <-interrupted:
		return nil, &fs.PathError{Op: "read", Path: path, Err: ErrInterrupted}
	}
}

func readStream(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxSize+1))
}
