package view

import "testing"

func TestLeaveKeys(t *testing.T) {
	for name, test := range map[string]struct {
		reads  []string
		passed string
		leaves bool
	}{
		"at the start":     {[]string{"~", "."}, "", true},
		"after Enter":      {[]string{"ls", "\r", "~", "."}, "ls\r", true},
		"typed in one go":  {[]string{"\r~", "."}, "\r", true},
		"among reports":    {[]string{"\r", "\x1b[7;6R~", "\x1b[I", "."}, "\r\x1b[7;6R\x1b[I", true},
		"within a line":    {[]string{"cd ", "~", "."}, "cd ~.", false},
		"a path from home": {[]string{"\r", "~", "/", "."}, "\r~/.", false},
		"in a paste":       {[]string{"first\r~.\rlast"}, "first\r~.\rlast", false},
	} {
		var keys leaveKeys
		passed, leaves := "", false
		for _, read := range test.reads {
			var more string
			more, leaves = keys.filter(read)
			passed += more
		}
		if passed != test.passed || leaves != test.leaves {
			t.Errorf("%s: passed %q and leaves = %v", name, passed, leaves)
		}
	}
}
