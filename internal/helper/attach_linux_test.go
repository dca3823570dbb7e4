package helper

import (
	"testing"

	"github.com/fleet/fleet/internal/hostdir"
)

// A job in containers loses its record when its last container ends, perhaps just after a client has listed it.
func TestAttachToARecordThatHasGoneIsNoError(t *testing.T) {
	if err := attach(hostdir.Dirs{Host: t.TempDir()}, []string{"abc123"}); err != nil {
		t.Error(err)
	}
}
