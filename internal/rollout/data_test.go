package rollout

import (
	"strings"
	"testing"
)

func TestTheWorkingFolderAmongDockersFlags(t *testing.T) {
	for args, want := range map[string]string{"": "", "--rm -w /a": "/a", "--workdir=/a --workdir /b": "/b", "-w": ""} {
		if got := workDirIn(strings.Fields(args)); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}
