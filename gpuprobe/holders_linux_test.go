package gpuprobe

import (
	"errors"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/sh"
)

func TestEveryShellReadsTheSameClaims(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(path.Join(dir, "claims"), 0o700); err != nil {
		t.Fatal(err)
	}
	publish := func(id, rest string, lock int) {
		file, err := os.Create(path.Join(dir, "claims", id))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { file.Close() })
		_, err = file.WriteString("fleet-claim 1\njob " + id + "\n" + rest)
		if err := errors.Join(err, syscall.Flock(int(file.Fd()), lock)); err != nil {
			t.Fatal(err)
		}
	}
	publish("a", "gpu GPU-0\nname * ==> x <==", syscall.LOCK_EX)
	publish("b", "gpu GPU-1\nname "+strings.Repeat("x", 9000)+"\n", syscall.LOCK_EX)
	publish("c", "gpu GPU-2\n", syscall.LOCK_UN) // but the caller has found it locked
	publish("d", "gpu GPU-3\n", syscall.LOCK_UN)
	script := hostdir.Script(dir, sh.Script{
		Text: holdersScript + `shared_dir=$1 claims_dir=$1/claims admin_dir='' spare_claims='' is_unshared='' launching=''
			locked_claims=$1/claims/c
			read_claims`,
		Args: []string{dir},
	})
	for _, shell := range [][]string{{"sh"}, {"dash"}, {"bash"}, {"busybox", "sh"}} {
		cmd := exec.CommandContext(t.Context(), shell[0], append(shell[1:], "-c", script.Source())...)
		if cmd.Err != nil {
			continue
		}
		output, err := cmd.Output()
		claims, trouble := parseClaims(section{lines: strings.Split(string(output), "\n"), whole: true})
		var got []string
		for _, claim := range claims {
			got = append(got, claim.Job+" "+strings.Join(claim.GPUUUIDs, ","))
		}
		if want := []string{"a GPU-0", "b GPU-1", "c GPU-2"}; err != nil || trouble != "" || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %q and %v, want %q", shell[0], got, trouble, err, want)
		}
	}
}
