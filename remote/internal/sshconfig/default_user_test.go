package sshconfig

import (
	"os"
	"testing"
)

func TestTheDefaultUserCountsWithoutAConfig(t *testing.T) {
	for _, file := range []string{"none", os.DevNull} {
		resolver := NewResolver(Options{ConfigFile: file, DefaultUser: "ann", Warn: t.Errorf})
		settings, err := resolver.Resolve(t.Context(), Request{Host: "gpu1"})
		if err != nil || settings.User != "ann" {
			t.Errorf("-F %s: got %+v and %v", file, settings, err)
		}
	}
}
