package mirror

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func contentsOf(t *testing.T, dir string) map[string]bool {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(dir, "*"))
	contents := map[string]bool{}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		contents[string(text)] = true
	}
	return contents
}

func fetch(t *testing.T, resultsDir, content string) {
	t.Helper()
	folder, err := Open(resultsDir, "gpu1", "project")
	if err == nil {
		draft := folder.NewDraft("file", "")
		draft.AddLine(strings.TrimSuffix(content, "\n"))
		_, err = draft.Keep()
	}
	if err == nil {
		err = folder.Save()
	}
	if err != nil {
		t.Fatal(err)
	}
}

// The host and the user change one file in any order, always at the same size.
func TestAFetchLosesNoEditAndBringsEachChange(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		resultsDir := t.TempDir()
		local := filepath.Join(resultsDir, "gpu1", "file")
		onHost, edit := "host 00\n", ""
		fetch(t, resultsDir, onHost)
		for step := 1; step < 15; step++ {
			if random.IntN(2) == 0 {
				edit = fmt.Sprintf("edit %02d\n", step)
				if err := os.WriteFile(local, []byte(edit), 0o644); err != nil {
					t.Fatal(err)
				}
				if err := os.Chtimes(local, time.Time{}, time.Unix(int64(step), 0)); err != nil {
					t.Fatal(err)
				}
			}
			hasChanged := random.IntN(2) == 0
			if hasChanged {
				onHost = fmt.Sprintf("host %02d\n", step)
			}
			before, _ := os.ReadFile(local)
			fetch(t, resultsDir, onHost)
			want := string(before)
			if hasChanged {
				want = onHost
			}
			contents := contentsOf(t, filepath.Dir(local))
			if got, _ := os.ReadFile(local); string(got) != want || edit != "" && !contents[edit] {
				t.Fatalf("seed %d, step %d: the file has %q, want %q; the edit was %q, and the folder has %v", seed, step, got, want, edit, contents)
			}
		}
	}
}

func TestCopiesOfTheHostsEarlierContentAreNotKept(t *testing.T) {
	resultsDir := t.TempDir()
	fetch(t, resultsDir, "one")
	fetch(t, resultsDir, "two")
	if contents := contentsOf(t, filepath.Join(resultsDir, "gpu1")); len(contents) != 1 || !contents["two\n"] {
		t.Errorf("the folder has %v", contents)
	}
}
