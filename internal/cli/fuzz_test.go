package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/units"
)

func FuzzCommandLine(f *testing.F) {
	f.Add("on a excluding b deploy -n2 train --dry-run -e A=1 -- -n --help")
	f.Add("--dry-run -vH gpu1 keys rotate")
	f.Add("-f more.yml logs -vf train --grep -x")
	a := newApp()
	commands, common := a.commands(), a.commonFlags()
	f.Fuzz(func(t *testing.T, text string) {
		args := strings.Split(text, " ")
		line, err := parseCommandLine(slices.Clone(args), commands, common)
		if err != nil && (!hint.IsUsage(err) || hint.Of(err) == "") {
			t.Fatalf("not a usage error with a next step: %v", err)
		} else if err != nil || line.help {
			return
		}
		before, after := cutAtDashes(args)
		if !slices.Equal(line.rest, after) {
			t.Fatalf("after -- it has %q", line.rest)
		}
		if slices.Contains(before, "--dry-run") && !slices.Contains(line.flags, "--dry-run") {
			t.Fatalf("--dry-run is lost: %+v %q", line.flags, line.arguments)
		}
		if slices.ContainsFunc(line.arguments, func(word string) bool { return len(word) > 1 && word[0] == '-' }) {
			t.Fatalf("a flag is among the arguments %q", line.arguments)
		}
		sorted := slices.Concat(line.path, line.arguments, line.flags)
		again, err := parseCommandLine(sorted, commands, common)
		if err != nil || again.name() != line.name() || !slices.Equal(again.flags, line.flags) || !slices.Equal(again.arguments, line.arguments) {
			t.Fatalf("in the order %q it means something else (%v)", sorted, err)
		}
	})
}

func TestAFlagIsNoSetOfHosts(t *testing.T) {
	a := newApp()
	_, err := parseCommandLine(strings.Fields("on --dry-run clean"), a.commands(), a.commonFlags())
	if !hint.IsUsage(err) || !strings.Contains(err.Error(), "needs a set") {
		t.Errorf("got %v", err)
	}
}

func FuzzUnits(f *testing.F) {
	for _, text := range []string{"9999w2562047h", "1d12h", "0.5s", "20G", "9999999.9 GiB"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if span, err := units.ParseDuration(text); err == nil {
			if plain, err := time.ParseDuration(text); span <= 0 || err == nil && plain != span {
				t.Fatalf("it is %s", span)
			}
		}
		if mib, err := units.ParseMemory(text); err == nil && (mib < 0 || mib > 10_000_000<<10) {
			t.Fatalf("it is %d MiB", mib)
		}
	})
}
