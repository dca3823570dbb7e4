//go:build linux

package sbatch

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"testing"

	"github.com/fleet/fleet/internal/helper/protocol"
)

func TestOnlyAClearRefusalCountsAsOne(t *testing.T) {
	for _, c := range []struct {
		output  string
		code    int
		verdict protocol.Verdict
		id      string
	}{
		{"sbatch: lua: 3 hours left\n17;north\n", 0, protocol.Accepted, "17"},
		{"sbatch: error: invalid partition specified: x\n", 1, protocol.Refused, ""},
		{"sbatch: error: Socket timed out on send/recv operation\n", 1, protocol.Unsure, ""},
		{"", timedOutCode, protocol.Unsure, ""},
		{"", -1, protocol.Unsure, ""},
		{"Submitted\n", 0, protocol.Unsure, ""},
	} {
		if got := verdictOf(c.output, c.code); got.Verdict != c.verdict || got.ID != c.id {
			t.Errorf("%q and %d gave %+v", c.output, c.code, got)
		}
	}
}

func TestANumberIsGivenOnce(t *testing.T) {
	group := t.TempDir()
	first, err := keep(group, protocol.Submission{Number: 1, Script: "first"})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := keep(group, protocol.Submission{Number: 1, Script: "second"}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("the second got %v", err)
	}
	if script, _ := os.ReadFile(path.Join(first, "script")); string(script) != "first" {
		t.Errorf("the script is %q", script)
	}
	if _, err := keep(group, protocol.Submission{Number: 2, Abandoned: []int{1}}); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(path.Join(first, "void")); err != nil {
		t.Errorf("the abandoned one can still start: %v", err)
	}
}
