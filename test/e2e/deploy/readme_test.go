//go:build linux

package deploy_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// readmeBlock returns the README's first block of code in language.
func readmeBlock(t *testing.T, language string) string {
	t.Helper()
	readme, err := os.ReadFile("../../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(readme)
	if block == nil {
		t.Fatalf("the README has no %s block", language)
	}
	return string(block[1])
}

func TestTheReadmesCommands(t *testing.T) {
	t.Parallel()
	host, plain := borrow(t, newHost), lab.Start(t, lab.HostSpec{})[0]
	u := user.New(t, "alice")
	u.Write("../.config/fleet/fleet.toml", "[limits]\ncpu = 100\nmemory = 100\n")

	// The first line installs fleet, which make dist-check tries.
	_, commands, _ := strings.Cut(readmeBlock(t, "sh"), "\n")
	shell := lab.Command(u.Login, "sh", "-ec", strings.NewReplacer("gpu1", host.Name, "gpu2", plain.Name).Replace(commands))
	shell.Dir, shell.Env = u.Dir, u.Command().Env
	out, err := shell.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "started 1 job with 1 GPU") || !strings.Contains(string(out), "GPU 0: NVIDIA") {
		t.Fatalf("%v\n%s", err, out)
	}

	// The output shown has the columns and the closing line of today's.
	configure(u, "", host)
	u.Write("docker/docker-compose.yml", plainService+noNetwork)
	u.Write("docker/Dockerfile", "FROM lab/cuda\n")
	u.Write("scripts/fit.py", idleScript)
	sessions := strings.Split(readmeBlock(t, "console"), "$ fleet ")[1:]
	equal(t, "commands shown with their output", len(sessions), "2")
	for _, session := range sessions {
		line, shown, _ := strings.Cut(session, "\n")
		got := u.OK(strings.Fields(line)...).Stdout
		equal(t, line, outline(got), outline(shown))
	}
}

// outline returns a table's header and the line below it, without figures and plurals.
func outline(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	header := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "HOST") })
	closing := regexp.MustCompile(`\d+|s\b| \(.*`).ReplaceAllString(lines[len(lines)-1], "")
	return strings.Join(strings.Fields(lines[max(header, 0)]), " ") + "; " + closing
}
