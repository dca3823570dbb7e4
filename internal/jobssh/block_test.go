//go:build unix

package jobssh

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/keys"
)

func TestNames(t *testing.T) {
	const id = "0123456789ab"
	for _, test := range []struct{ name, pattern, alias, lookFor string }{
		{"train", "train", "train", "train"},
		{"alice_lab_notebook_0", "lab", "lab", "lab"},
		{"train", "012345", "012345", "012345"},
		{"train", "tr*", "train", "train"},
		{"lr=0.1 *\nHost x", "lr*", "lr-0.1-Host-x-012345", id},
		{"ü", "ü", "job-012345", id},
		{"GPU1", "GPU1", "job-GPU1", "GPU1"},
	} {
		alias, lookFor := Names(job.Job{ID: id, Name: test.name}, test.pattern, []string{"gpu1"})
		if alias != test.alias || lookFor != test.lookFor {
			t.Errorf("%q by %q: got %q and %q, want %q and %q", test.name, test.pattern, alias, lookFor, test.alias, test.lookFor)
		}
	}
}

func TestEveryShellGetsTheProxyCommandsWordsAsTheyAre(t *testing.T) {
	words := []string{"a b", "it's", `"`, `\`, `\\'`, "100%", "%h", "$HOME", "`id`", "!1", " # no comment", "~", "*", "ü", "", "--dir=/a"}
	for _, shell := range []string{"sh", "bash", "zsh", "fish", "tcsh"} {
		t.Run(shell, func(t *testing.T) {
			program, err := exec.LookPath(shell)
			if err != nil && os.Getenv("FLEET_LAB") != "require" {
				t.Skip(err)
			}
			if err != nil {
				t.Fatal(err)
			}
			dir := t.TempDir()
			got, config := filepath.Join(dir, "got"), filepath.Join(dir, "config")
			proxy := append([]string{"/bin/sh", "-c", `printf '%s|' "$@" >"$0"`, got}, words...)
			text, err := Block{Alias: "train", ProxyCommand: proxy, KeyDir: dir}.Text()
			if err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			ssh := exec.Command("ssh", "-F", config, "train")
			ssh.Env = append(os.Environ(), "SHELL="+program, "HOME="+dir)
			out, _ := ssh.CombinedOutput() // it finds no server
			if passed, _ := os.ReadFile(got); string(passed) != strings.Join(words, "|")+"|" {
				t.Errorf("got %q from\n%s%s", passed, text, out)
			}
		})
	}
}

func TestABlockTakesNoLineBreak(t *testing.T) {
	if text, err := (Block{Alias: "a", ProxyCommand: []string{"fleet", "--dir=/a\nHost *"}}).Text(); err == nil {
		t.Errorf("got %s", text)
	}
}

func TestAllWhoAskAtOnceGetTheKnownKey(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "host_key"), []byte("damaged"), 0o644); err != nil {
		t.Fatal(err)
	}
	var all sync.WaitGroup
	got := make([]string, 8)
	for i := range got {
		all.Go(func() {
			if key, err := HostKey(dir); err == nil {
				got[i] = keys.Text(key.PublicKey())
			}
		})
	}
	all.Wait()
	known, _ := os.ReadFile(filepath.Join(dir, knownHostsFile))
	for _, key := range got {
		if string(known) != "fleet-job "+key+"\n" {
			t.Errorf("got the key %q, and known is %q", key, known)
		}
	}
	if info, err := os.Stat(filepath.Join(dir, "host_key")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the key's file is %v: %v", info, err)
	}
}
