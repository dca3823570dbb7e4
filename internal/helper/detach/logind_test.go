//go:build linux

package detach

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestWhoseProcessesLogindKills(t *testing.T) {
	for settings, want := range map[string]string{
		"":                                 "",
		"#KillUserProcesses=yes":           "",
		"[Login]\n KillUserProcesses = On": "ann bob",
		"KillUserProcesses=yes\nKillUserProcesses=no":                  "",
		"KillUserProcesses=yes\nKillExcludeUsers=ann":                  "bob root",
		"KillOnlyUsers=bob":                                            "bob",
		"KillUserProcesses=1\nKillOnlyUsers=bob\r\nKillOnlyUsers=\r\n": "ann bob",
	} {
		killed := slices.DeleteFunc([]string{"ann", "bob", "root"}, func(login string) bool { return !killsProcessesOf(login, settings) })
		if got := strings.Join(killed, " "); got != want {
			t.Errorf("%q kills %q, want %q", settings, got, want)
		}
	}
}

func TestDropInsCountByName(t *testing.T) {
	root := fstest.MapFS{
		"usr/lib/systemd/logind.conf":            {Data: []byte("hidden")},
		"etc/systemd/logind.conf":                {Data: []byte("main")},
		"usr/lib/systemd/logind.conf.d/50.conf":  {Data: []byte("hidden")},
		"etc/systemd/logind.conf.d/50.conf":      {Data: []byte("middle")},
		"usr/lib/systemd/logind.conf.d/90.conf":  {Data: []byte("last")},
		"run/systemd/logind.conf.d/10.conf":      {Data: []byte("first")},
		"etc/systemd/logind.conf.d/99.conf.orig": {Data: []byte("hidden")},
	}
	if got := readLogindSettings(root); got != "main\nfirst\nmiddle\nlast" {
		t.Errorf("got %q", got)
	}
}
