//go:build linux

// Package day_test uses terminals as a person does, in tmux, and lives through examples/day.
package day_test

import (
	"archive/zip"
	"encoding/csv"
	"io"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestADaysWork(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	endpoint := lab.StartEndpoint(t)
	alice := user.New(t, "alice")
	alice.CopyExample("day")
	alice.Write("fleet.toml", strings.Replace(alice.Read("fleet.toml"), "gpu[1-3]", host.Name, 1)+"[limits]\ncpu = 100\n")
	// The lab has no package index.
	alice.Write("wheels/tqdm-1-py3-none-any.whl", wheel(t, "tqdm", "trange = range\n"))
	alice.Write("requirements.txt", "--no-index\n--find-links wheels\n"+alice.Read("requirements.txt"))
	host.Run(t, "alice", "mkdir -p .local/bin && ln -s "+lab.Installer(t, "uv")+" .local/bin/")

	window := alice.OpenWindow().Enter("fleet shell; echo code=$?").Await("(fleet GPU 0)")
	window.Enter("python -m pdb train.py").AwaitLast("(Pdb)").Enter("break 16").Await("Breakpoint 1")
	window.Enter("continue").Await("-> slope -= lr * gradient").Enter("p gradient").Await("-6.0\n(Pdb)")

	host.Run(t, "root", "kill -KILL $(pgrep -u alice -f '^sshd:')")
	window.Await("attach alice_shell_0' picks it up again").Await("code=125")
	alice.OK("free").Says("0 of 1 GPU free")
	window.Enter("clear; fleet attach shell; echo code=$?").Await("-6.0\n(Pdb)").Enter("p lr * 4200").Await("42.0\n(Pdb)")

	// The shell still has the card, so the whole sweep runs after its client has gone.
	alice.OK("batch", "sweep.toml", "--detach", "--notify", endpoint.URL).Omits("install")
	window.Enter("quit").AwaitLast("$").Enter("exit 0").Await("code=0")
	user.Eventually(t, "the message has come", func() bool { return len(endpoint.Messages()) > 0 })
	equal(t, "tasks done", endpoint.Messages()[0].Tasks.Done, "3")

	rows, err := csv.NewReader(strings.NewReader(alice.OK("results", "sweep", "--sort", "error", "--csv").Stdout)).ReadAll()
	if err != nil || len(rows) != 4 {
		t.Fatalf("%v: %q", err, rows)
	}
	best := rows[1][0]
	equal(t, "the best task", best, "lr=0.03")

	alice.Write("train.py", strings.Replace(alice.Read("train.py"), "STEPS = 100", "STEPS = 5", 1))
	alice.OK("run", "--", "python", "train.py", "--lr", "0.03").Says("error 2.2017 after 5 steps")
	alice.OK("rerun", "sweep/"+best).Says("error 0.0062 after 100 steps on card 0")
	equal(t, "messages", len(endpoint.Messages()), "1")
}

// wheel returns version 1 of a package of one module.
func wheel(t *testing.T, name, source string) string {
	var content strings.Builder
	archive := zip.NewWriter(&content)
	info := name + "-1.dist-info/"
	for path, text := range map[string]string{
		name + ".py":      source,
		info + "METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1\n",
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   "",
	} {
		file, err := archive.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(file, text) // Close tells
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return content.String()
}
