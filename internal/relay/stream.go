package relay

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/fleet/fleet/internal/frame"
)

const (
	// window is how much of a stream may be under way, or wait for its reader.
	window   = 2 << 20
	maxPiece = 32 << 10
)

// A Stream is one connection through the relay.
type Stream struct {
	link   *link
	number uint32
	answer chan error // to its opening

	mutex    sync.Mutex
	changed  sync.Cond
	received bytes.Buffer
	unacked  int // bytes that were read here, and that the other end does not know of
	room     int // bytes that may be sent
	readErr  error
	writeErr error
}

func newStream(l *link, number uint32) *Stream {
	s := &Stream{link: l, number: number, answer: make(chan error, 1), room: window}
	s.changed.L = &s.mutex
	return s
}

// take acts on a frame from the other end.
func (s *Stream) take(kind frame.Kind, data []byte) error {
	if kind == kindClose {
		s.end(io.ErrClosedPipe)
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer s.changed.Broadcast()
	switch {
	case kind == kindOpened && len(s.answer) == 0:
		s.answer <- nil
	case kind == kindRefused && len(s.answer) == 0:
		s.answer <- &RefusedError{string(data[:min(len(data), maxRefusalLen)])}
	case kind == kindData && s.received.Len()+len(data) <= window:
		s.received.Write(data)
	case kind == kindRead && len(data) == numberSize:
		s.room = min(s.room+int(min(binary.BigEndian.Uint32(data), window)), window)
	case kind == kindEOF:
		s.readErr = io.EOF
	default:
		return errors.New("the other end of the relay has broken its rules")
	}
	return nil
}

// end makes writes fail, and reads once they have had what has arrived.
func (s *Stream) end(err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.readErr = cmp.Or(s.readErr, err)
	s.writeErr = err
	s.changed.Broadcast()
}

func (s *Stream) Read(data []byte) (int, error) {
	n, toAck, err := s.awaitData(data)
	if toAck > 0 {
		_ = s.link.send(kindRead, s.number, binary.BigEndian.AppendUint32(nil, uint32(toAck))) // the next Read tells
	}
	return n, err
}

func (s *Stream) awaitData(data []byte) (n, toAck int, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for s.received.Len() == 0 && s.readErr == nil {
		s.changed.Wait()
	}
	if s.received.Len() == 0 {
		return 0, 0, s.readErr
	}
	n = copy(data, s.received.Next(len(data)))
	s.unacked += n
	if s.unacked >= window/8 {
		toAck = s.unacked
		s.unacked = 0
	}
	return n, toAck, nil
}

func (s *Stream) Write(data []byte) (written int, err error) {
	for written < len(data) {
		size, err := s.awaitRoom(min(len(data)-written, maxPiece))
		if err != nil {
			return written, err
		}
		if err := s.link.send(kindData, s.number, data[written:written+size]); err != nil {
			return written, err
		}
		written += size
	}
	return written, nil
}

func (s *Stream) awaitRoom(wanted int) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for s.room == 0 && s.writeErr == nil {
		s.changed.Wait()
	}
	size := min(wanted, s.room)
	s.room -= size
	return size, s.writeErr
}

// CloseWrite gives the other end's reader io.EOF.
func (s *Stream) CloseWrite() error { return s.link.send(kindEOF, s.number, nil) }

// Close does not wait, since the link may be dead. What was written still arrives.
func (s *Stream) Close() error {
	s.link.remove(s.number)
	s.end(io.ErrClosedPipe)
	go func() { _ = s.link.send(kindClose, s.number, nil) }()
	return nil
}
