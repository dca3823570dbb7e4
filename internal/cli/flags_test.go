package cli

import (
	"slices"
	"testing"
)

// The flag package panics at a name that is defined twice, and only when the command is run.
func TestNoCommandHasAFlagTwice(t *testing.T) {
	a := newApp()
	var check func([]command)
	check = func(commands []command) {
		for _, c := range commands {
			seen := map[string]bool{}
			for _, flag := range slices.Concat(c.flags, a.commonFlags()) {
				for _, name := range flag.Names() {
					if seen[name] {
						t.Errorf("%s has the flag %s twice", c.name, name)
					}
					seen[name] = true
				}
			}
			check(c.subcommands)
		}
	}
	check(a.commands())
}
