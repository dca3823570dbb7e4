//go:build linux

package docker

import (
	"strings"
	"testing"
)

func TestALogIsCappedUnlessSomebodyHasSeenToIt(t *testing.T) {
	limited := logSettings{Options: map[string]string{"max-size": "1g"}}
	for _, c := range []struct {
		daemon logSettings
		args   string
		want   bool
	}{
		{logSettings{}, "--ipc=host", true},
		{logSettings{Driver: "local"}, "--log-opt tag=a", true},
		{logSettings{Driver: "journald"}, "", false},
		{logSettings{Driver: "journald"}, "--log-driver json-file", true},
		{logSettings{}, "--log-driver=none", false},
		{logSettings{}, "--log-opt=max-size=1g", false},
		{limited, "", false},
		{limited, "--log-driver=json-file", false},
		{limited, "--log-driver=local", true},
	} {
		if got := c.daemon.apply(strings.Fields(c.args)).needsCap(); got != c.want {
			t.Errorf("%+v with %q: got %v", c.daemon, c.args, got)
		}
	}
}
