package job

import (
	"errors"
	"time"
)

// A Priority is a job's class in the queue. A higher one goes first, and the zero value is Normal.
type Priority int

// The priorities.
const (
	Low Priority = iota - 1
	Normal
	High
)

// How long a job of Low priority has to end, once it is asked to yield.
const (
	DefaultGrace = time.Minute
	LongestGrace = 15 * time.Minute
)

func (p Priority) String() string {
	switch {
	case p < Normal:
		return "low"
	case p > Normal:
		return "high"
	}
	return "normal"
}

// MarshalText implements encoding.TextMarshaler.
func (p Priority) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. Its error is the next step.
func (p *Priority) UnmarshalText(text []byte) error {
	for _, known := range []Priority{Low, Normal, High} {
		if string(text) == known.String() {
			*p = known
			return nil
		}
	}
	return errors.New("give low, normal or high")
}
