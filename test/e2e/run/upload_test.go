//go:build linux

package run_test

import (
	"cmp"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestManyFilesCostNoMoreSessionsAndAreKnownAsUploaded(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{SSHD: []string{"MaxSessions 2"}})[0]
	alice := newProject(t, "alice", host)
	// Each script is read by head, and then sets LC_ALL.
	host.Before(t, "head", `[ "$LC_ALL" = C ] || echo script >>~/scripts`)
	alice.OK("run", "--no-gpu", "--", "true") // it sends the helper
	host.Run(t, "alice", "rm scripts")
	scripts := func() int { return strings.Count(host.Run(t, "alice", "cat scripts"), "script") }
	forHelper := strings.Count(host.SSHLog(t), "Starting session")
	alice.Write("first", "code")
	alice.OK("run", "--no-gpu", "--", "true")
	scriptsOfOne := scripts()
	forOne := strings.Count(host.SSHLog(t), "Starting session") - forHelper

	for i := range 200 {
		alice.Write(fmt.Sprintf("src/%d/%d", i%10, i), "code")
	}
	for _, name := range []string{`a "b" \c`, "two\nlines\n", "Icon\r", "ü ./x"} {
		alice.Write(name, "code")
	}
	alice.Write("large", strings.Repeat("x", 1<<20))
	alice.OK("-v", "run", "--no-gpu", "--", "true").Says("sent 205 files")
	alice.Write("large", strings.Repeat("y", 1_000_000))
	alice.OK("-v", "run", "--no-gpu", "--", "echo more >>src/1/1; echo new >src/new").Says("sent 1 files (1000000 bytes), 206 unchanged")
	// A run starts up to three scripts ahead, and again if they have had to give their session up.
	if all := scripts(); all > 3*(scriptsOfOne+3) {
		t.Errorf("the first run took %d scripts, and all three %d", scriptsOfOne, all)
	}
	// Each script may start a spare shell, which goes unused if the next is slow to come.
	if log := host.SSHLog(t); strings.Count(log, "Starting session")-forHelper > 6*forOne {
		t.Errorf("the first run took %d sessions, and all three these:\n%s", forOne, log)
	}
	alice.OK("fetch").Says("fetched 2 files")
}

func TestAJobGetsExactlyTheFilesAfterEveryKindOfEdit(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{})[0]
	alice := newProject(t, "alice", host)
	inProject := func(script string) string {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir = alice.Dir
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, output)
		}
		return string(output)
	}
	const describe = `{ find src -printf '%y %m %p %l\n'; find src -type f -exec md5sum {} +; } | LC_ALL=C sort`
	const asChanges, asUpload = "as changes", "unchanged"
	var first string
	for i, step := range []struct{ edit, how string }{
		{"mkdir -p src/a/b; echo 1 >src/a/b/x; echo 2 >src/y; echo 3 >src/z; ln -s y src/link", asUpload},
		{"echo edited >src/y", asChanges},
		{"chmod 755 src/z; : >src/empty; mkdir -p src/new/hollow", asChanges},
		{`printf 4 >"$(printf 'src/two\nlines \377')"`, asChanges},
		{"rm -r src/a; echo a file now >src/a", asChanges},
		{"rm src/z src/link; mkdir src/z src/link; echo 5 >src/z/in; echo 6 >src/link/in", asChanges},
		{"rm -r src/link; ln -s z src/link", asUpload},
		// The store has been kept up to date, so only this file is sent.
		{"head -c 300000 /dev/zero >src/large", "sent 1 files (300000 bytes)"},
		{"rm -r src/large src/new", asChanges},
	} {
		inProject(step.edit)
		// What a job does to its files reaches neither the next job nor the version that is kept.
		job := alice.OK("-v", "run", "--no-gpu", "--name", fmt.Sprint("job", i), "--", describe+"; echo spoilt >>src/y").Says(step.how)
		equal(t, "after "+step.edit, job.Stdout, inProject(describe))
		first = cmp.Or(first, job.Stdout)
	}
	equal(t, "the first job again", alice.OK("rerun", "job0").Stdout, first)

	inProject("echo 7 >src/y")
	alice.OK("run", "--no-gpu", "--", "true")
	host.Run(t, "alice", "rm .fleet/*/v1/projects/*/*/code/*/src/empty || :")
	inProject("echo 8 >src/y")
	equal(t, "after a purge of the host's disk", alice.OK("-v", "run", "--no-gpu", "--", describe).Says(asUpload).Stdout, inProject(describe))
}
