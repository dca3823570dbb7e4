package cli

import (
	"strings"
	"testing"
)

func TestNoCommandUploadsTheFileOfAMachine(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, isRefused := range map[string]bool{"run -d -- true": true, "shell -d": true, "shell train": false, "ps": false} {
		err := newApp().run(t.Context(), strings.Fields("--machine missing.json "+line))
		if err == nil || strings.Contains(err.Error(), "--machine goes with") != isRefused {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
