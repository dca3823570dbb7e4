package sshconfig

import (
	"strings"
	"testing"
)

func FuzzDestination(f *testing.F) {
	for _, text := range []string{"ann@gpu1:2222", `DOMAIN\ann@lab@[fe80::1%eth0]:22`, "::1", "-oProxyCommand=x"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		wanted, err := ParseDestination(text)
		if err != nil {
			return
		}
		spelled := "[" + wanted.Host + "]"
		if wanted.User != "" {
			spelled = wanted.User + "@" + spelled
		}
		if again, err := ParseDestination(spelled); err != nil || again.Host != wanted.Host || again.User != wanted.User {
			t.Fatalf("%+v reads again as %+v (%v)", wanted, again, err)
		}
	})
}

// Whatever ssh -G says, no jump host is taken for a flag.
func FuzzSettings(f *testing.F) {
	f.Add("user ann\nhostname gpu1\nport 22\nuserknownhostsfile /a b/c ~/d\nidentityagent $\nproxyjump a,[10.0.0.1]:22\n")
	f.Add("proxyjump a,-oPort=1\n")
	f.Fuzz(func(t *testing.T, output string) {
		hop, err := parseSettings(Request{Host: "gpu1"}, output).LastJump()
		if err == nil && strings.HasPrefix(hop.Host, "-") {
			t.Fatalf("the jump host is %q", hop.Host)
		}
	})
}

// Two hosts share an answer of ssh -G only if no Host line names just one of them.
func FuzzConfigIndex(f *testing.F) {
	f.Add("Host=gpu? !gpu3 # old\n HostName %h.lab\nMatch final host *.lab\n ControlPath \"/%C\"")
	f.Fuzz(func(t *testing.T, text string) {
		index := &configIndex{blocks: []block{{}}}
		for line := range strings.Lines(text + "\nHost gpu2\nPort 7") {
			if !index.add(strings.TrimSpace(line)) {
				return
			}
		}
		first, firstOK := index.linesFor("gpu1")
		second, secondOK := index.linesFor("gpu2")
		if firstOK && secondOK && first.lines == second.lines {
			t.Fatalf("both get %q", first.lines)
		}
	})
}

func TestARemoteCommandIsNoticed(t *testing.T) {
	for output, want := range map[string]bool{"user ann\n": false, "remotecommand none\n": false, "remotecommand tmux attach\n": true} {
		if got := parseSettings(Request{Host: "gpu1"}, output).HasRemoteCommand; got != want {
			t.Errorf("%q: got %t", output, got)
		}
	}
}
