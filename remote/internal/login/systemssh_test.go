package login

import (
	"slices"
	"testing"

	"github.com/fleet/fleet/remote/internal/sshconfig"
)

func masterArgumentsFor(settings sshconfig.Settings) []string {
	d := NewDialer(sshconfig.NewResolver(sshconfig.Options{}), nil, Options{Warn: func(string, ...any) {}})
	defer d.Close()
	return d.masterArguments(&route{host: "gpu1", Settings: &settings}, "socket")
}

func TestSSHIsNeverToldToLetAChangedKeyPass(t *testing.T) {
	for setting, want := range map[string]string{"false": "accept-new", "accept-new": "accept-new", "ask": "yes", "true": "yes", "": "yes"} {
		arguments := masterArgumentsFor(sshconfig.Settings{StrictHostKeys: setting})
		if !slices.Contains(arguments, "StrictHostKeyChecking="+want) {
			t.Errorf("for %q ssh gets %q", setting, arguments)
		}
	}
}

func TestRemoteCommandIsTurnedOffOnlyWhereSSHKnowsIt(t *testing.T) {
	for _, has := range []bool{false, true} {
		arguments := masterArgumentsFor(sshconfig.Settings{HasRemoteCommand: has})
		if slices.Contains(arguments, "RemoteCommand=none") != has {
			t.Errorf("for %t ssh gets %q", has, arguments)
		}
	}
}
