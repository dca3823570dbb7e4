//go:build linux

package stage

import (
	"errors"
	"os"
	"path"
	"testing"

	"github.com/fleet/fleet/internal/helper/protocol"
)

func TestOnlyTheLatestWholeVersionIsReused(t *testing.T) {
	for name, c := range map[string]struct {
		code  string
		spoil func(version string) error
		want  error
	}{
		"as it was":         {"v2", func(string) error { return nil }, nil},
		"an earlier one":    {"v1", func(string) error { return nil }, ErrNotLatest},
		"a file is purged":  {"v2", func(version string) error { return os.Remove(path.Join(version, "data")) }, ErrNotLatest},
		"a file is changed": {"v2", func(version string) error { return writeIn(version, "train.py", "edited") }, ErrNotLatest},
		"all of it is gone": {"v2", os.RemoveAll, ErrNotLatest},
	} {
		t.Run(name, func(t *testing.T) {
			dirs := newHost(t)
			must(t, frozen(t, dirs, "a", "v1").End())
			must(t, frozen(t, dirs, "b", "v2").End())
			s, err := Create(dirs, "alice/project", "c")
			must(t, err)
			s.Code = c.code
			must(t, c.spoil(s.VersionDir()))
			err = Reuse(s.Stage, nil, protocol.Changes{}, false)
			if !errors.Is(err, c.want) || exists(s.FrozenDir()) != (c.want == nil) {
				t.Fatalf("got %v, want %v", err, c.want)
			}
			if err == nil {
				must(t, writeIn(s.FrozenDir(), "train.py", "the job's"))
				expect(t, dirs, "after a job has written", "code/v1/train.py:v1", "code/v2/train.py:v2", "deploys/c/files/train.py:the job's")
			}
			must(t, s.End())
		})
	}
}
