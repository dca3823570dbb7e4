package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
)

var (
	allCommands = newApp().commands()
	commonFlags = newApp().commonFlags()
)

func nextStepOf(line string) string {
	_, err := parseCommandLine(strings.Fields(line), allCommands, commonFlags)
	return hint.Of(err)
}

func TestMistakesGetASuggestion(t *testing.T) {
	for line, want := range map[string]string{
		"avail":                     "did you mean availability?",
		"fre":                       "did you mean free?",
		"status":                    "did you mean ps?",
		"rm x":                      "did you mean clean?",
		"login":                     "did you mean docker-login?",
		"setup":                     "did you mean keys setup?",
		"keys":                      "its commands are: setup,",
		"keys list":                 "its commands are: setup,",
		"gpu1 ps":                   "name hosts after 'on'",
		"on gpu1 gpu2 ps":           "name hosts after 'on'",
		"on ps":                     "fleet on gpu1,gpu2 ps",
		"deploy:train":              "unlike in fab",
		"frobnicate":                "'fleet --help'",
		"-V":                        "did you mean --version?",
		"ps --all":                  "did you mean --all-users?",
		"ps --dry-run":              "leave it out",
		"ps --json=maybe":           "give it alone",
		"deploy train --dry":        "did you mean --dry-run?",
		"deploy train --memory 20G": "did you mean --gpu-memory?",
		"deploy train --detach":     "it is a flag of run,",
		"deploy train --epochs 3":   "go after '--'",
		"exec ls -l":                "fleet exec -- ls ...",
		"run python x.py --gpu 1":   "fleet run -- python ...",
	} {
		if got := nextStepOf(line); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestEveryCommandAndFlagIsFoundWithTwoLettersSwapped(t *testing.T) {
	swap := func(word string) string {
		for i := len(word) - 2; ; i-- {
			if word[i] != word[i+1] {
				return word[:i] + word[i+1:i+2] + word[i:i+1] + word[i+2:]
			}
		}
	}
	var check func(path string, commands []command)
	check = func(path string, commands []command) {
		for _, c := range commands {
			lines := map[string]string{path + swap(c.name): c.name}
			for _, name := range longNames(slices.Concat(commonFlags, c.flags)) {
				lines[path+c.name+" --"+swap(name)] = "--" + name
			}
			for line, want := range lines {
				if got := nextStepOf(line); got != "did you mean "+want+"?" {
					t.Errorf("%s: got %q, want %s", line, got, want)
				}
			}
			check(path+c.name+" ", c.subcommands)
		}
	}
	check("", allCommands)
}

func TestJobsThatMatchNothingGetASuggestion(t *testing.T) {
	all := jobList{{Value: []job.Job{
		{Name: "alice_train_fit_0", Service: "train", Script: "fit", Project: "vision", Mine: true},
		{Name: "alice_train_fit_1", Service: "train", Script: "fit", Project: "vision", Mine: true},
		{Name: "bob_notebook"},
	}}}
	for _, c := range []struct{ pattern, script, want string }{
		{"trian", "", "did you mean train?"},
		{"train", "fti", "did you mean --script fit?"},
		{"train", "", "alice_train_fit_0 is a job of the project vision; run this in its folder, or give that name"},
		{"alice_train", "", "give the whole name; did you mean 'alice_train*'?"},
		{"bob_*", "", "bob_notebook is not yours; --all-users includes other people's jobs"},
		{"bob_notebock", "", ""},
	} {
		if got := nearMiss(jobctl.Selector{Patterns: []string{c.pattern}, Script: c.script}, all); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
