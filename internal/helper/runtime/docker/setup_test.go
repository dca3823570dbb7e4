//go:build linux

package docker

import (
	"strings"
	"testing"
)

func TestTheCureOfEachFaultOfTheToolkit(t *testing.T) {
	const (
		direct  = "error running prestart hook #0: invoking the NVIDIA Container Runtime Hook directly is not supported"
		unnamed = "CDI device injection failed: unresolvable CDI devices nvidia.com/gpu=GPU-1"
	)
	for _, c := range []struct {
		output string
		isSnap bool
		want   string
	}{
		{direct, true, "snap set"},
		{unnamed, true, "snap set"},
		{direct, false, "--set-as-default"},
		{unnamed, false, "cdi generate"},
		{"failed to discover GPU vendor from CDI: no known GPU vendor found", false, "install"},
		{"port is already allocated", true, ""},
	} {
		if got := toolkitCure(c.output, c.isSnap); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", c.output, got, c.want)
		}
	}
}

func TestAFailedExecTellsWhetherANodeIsThere(t *testing.T) {
	for output, want := range map[string][2]bool{
		`exec: "/dev/nvidia1": permission denied: unknown`:                   {true, true},
		`exec: "/dev/nvidia1": stat /dev/nvidia1: no such file or directory`: {false, true},
		"[FATAL tini (7)] exec /dev/nvidia1 failed: Permission denied":       {true, true},
		"permission denied while trying to connect to the docker API":        {false, false},
		"open /proc/17/ns/ipc: no such file or directory":                    {false, false},
	} {
		if isThere, isTold := toldOfNode(output, "/dev/nvidia1"); [2]bool{isThere, isTold} != want {
			t.Errorf("%s: got %t, %t", output, isThere, isTold)
		}
	}
}
