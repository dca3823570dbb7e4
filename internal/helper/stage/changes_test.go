//go:build linux

package stage

import (
	"errors"
	"path"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

func reuseWith(t *testing.T, dirs hostdir.Dirs, changes protocol.Changes, isReadOnly bool) (*Stage, error) {
	t.Helper()
	s, err := Create(dirs, "alice/project", job.NewID())
	must(t, err)
	s.Code = "v2"
	return s, Reuse(s.Stage, nil, changes, isReadOnly)
}

func TestChangesLeaveTheEarlierVersionAsItWas(t *testing.T) {
	edited := protocol.NewFile{Path: "train.py", Mode: 0o644, Modified: time.Unix(1000, 0), Content: []byte("v2"), StoreName: "a-2"}
	for _, isReadOnly := range []bool{false, true} {
		dirs := newHost(t)
		must(t, frozen(t, dirs, "a", "v1").End())
		changes := protocol.Changes{From: "v1", Removed: job.Words{"train.py"}, Files: []protocol.NewFile{edited}}
		s, err := reuseWith(t, dirs, changes, isReadOnly)
		must(t, err)
		expect(t, dirs, "after the changes", "code/v1/train.py:v1", "code/v2/train.py:v2", "deploys/"+path.Base(s.Dir)+"/files/train.py:v2")
		must(t, s.End())
		s, err = reuseWith(t, dirs, protocol.Changes{}, isReadOnly)
		must(t, err)
		must(t, s.End())
	}
}

func TestChangesThatDoNotFitAreLeftToAnUpload(t *testing.T) {
	for name, changes := range map[string]protocol.Changes{
		"from another version": {From: "v0", Removed: job.Words{"train.py"}},
		"over a file":          {From: "v1", Files: []protocol.NewFile{{Path: "train.py", Content: []byte("v2")}}},
		"out of the folder":    {From: "v1", Files: []protocol.NewFile{{Path: "../train.py", Content: []byte("v2")}}},
	} {
		t.Run(name, func(t *testing.T) {
			dirs := newHost(t)
			must(t, frozen(t, dirs, "a", "v1").End())
			s, err := reuseWith(t, dirs, changes, true)
			if !errors.Is(err, ErrNotLatest) {
				t.Errorf("got %v", err)
			}
			expect(t, dirs, "after that", "code/v1/train.py:v1")
			must(t, s.End())
		})
	}
}
