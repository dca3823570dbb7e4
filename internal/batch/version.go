package batch

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

// versionLength is how many letters name a version of the code. A code ID begins with them.
const versionLength = 10

func versionOf(codeID string) string { return codeID[:min(len(codeID), versionLength)] }

// A versionFile lists the files of one version of the code, beside the results that it made.
type versionFile struct {
	Version int               `json:"version"`
	Files   map[string]string `json:"files"` // digests, by path
}

func (c *code) listVersion() versionFile {
	list := versionFile{Version: homeVersion, Files: map[string]string{}}
	for _, f := range c.shared {
		if !f.Mode.IsDir() {
			list.Files[f.Path] = f.Digest()
		}
	}
	if c.envDigest != "" {
		list.Files[c.envName] = c.envDigest[:4] // enough to tell a change, and too little to guess a secret by
	}
	if tables := c.tablesDigest(); tables != "" {
		list.Files[config.FileName] = tables
	}
	return list
}

func (h home) versionPath(version string) string {
	return h.path(".fleet", "code", folderName(version)+".json")
}

// changedSince returns the files that differ from that version's, or none if its list is not on this machine.
func (h home) changedSince(version string, now versionFile) []string {
	var then versionFile
	if readJSON(h.versionPath(version), &then) != nil {
		return nil
	}
	changed := map[string]bool{}
	for _, files := range []map[string]string{then.Files, now.Files} {
		for name := range files {
			if then.Files[name] != now.Files[name] {
				changed[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(changed))
}

// leftovers returns the receipts of finished tasks that the file no longer has, by their folder.
func (b *batch) leftovers() map[string]receipt {
	folders, _ := os.ReadDir(string(b.home)) // a new batch has none
	receipts := map[string]receipt{}
	for _, folder := range folders {
		receipts[folder.Name()] = receipt{}
	}
	for _, t := range b.tasks {
		delete(receipts, t.folder)
	}
	for folder := range receipts {
		receipts[folder] = b.home.receipt(folder)
	}
	maps.DeleteFunc(receipts, func(_ string, r receipt) bool { return r.State != job.Done })
	return receipts
}

// acceptCode refuses to start newTasks beside results of other code, unless the user has chosen
// to mix. Otherwise it keeps the list of today's files with the results.
func (b *batch) acceptCode(newTasks []*task, describe func(*task) Task) error {
	today := b.code.listVersion()
	// A submission's files are all inputs, and a task runs again when one of its own changes.
	if len(newTasks) > 0 && !b.Mix && !b.Fresh && b.file.submission == nil {
		if kept := b.keptVersions(newTasks, describe); len(kept) > 0 && !slices.Contains(kept, b.code.version) {
			return b.refuseMix(len(newTasks), kept[len(kept)-1], today)
		}
	}
	if b.DryRun {
		return nil
	}
	if b.Fresh {
		if err := b.moveLeftoversAside(); err != nil {
			return err
		}
	}
	if len(newTasks) == 0 && !b.RetryFailed {
		return nil
	}
	if b.file.submission == nil {
		if err := b.noteFile(); err != nil {
			return err
		}
	}
	return writeJSON(b.home.versionPath(b.code.version), today)
}

// keptVersions returns the code of each result that is there or to come without newTasks; "" where it is not known.
func (b *batch) keptVersions(newTasks []*task, describe func(*task) Task) (versions []string) {
	for _, r := range b.leftovers() {
		versions = append(versions, r.Code)
	}
	isNew := map[*task]bool{}
	for _, t := range newTasks {
		isNew[t] = true
	}
	for _, t := range b.tasks {
		d := describe(t)
		hasNoResult := d.State == job.Failed || d.State == job.Stopped || d.Code == "" && d.ID == ""
		if !isNew[t] && !hasNoResult {
			versions = append(versions, d.Code)
		}
	}
	return versions
}

func (b *batch) refuseMix(count int, earlier string, today versionFile) error {
	const shown = 5
	what := ""
	if changed := b.home.changedSince(earlier, today); len(changed) > shown {
		what = fmt.Sprintf(" (%s and %d more)", strings.Join(changed[:shown], ", "), len(changed)-shown)
	} else if len(changed) > 0 {
		what = " (" + strings.Join(changed, ", ") + ")"
	}
	tasks := "1 new task"
	if count != 1 {
		tasks = fmt.Sprintf("%d new tasks", count)
	}
	return hint.Usage(fmt.Errorf("the code has changed since the other tasks of %s got it%s, so %s would run with different code",
		b.file.Name, what, tasks),
		"--fresh runs all tasks with today's code; --mix keeps the others, and each result names its code; list what is not code in .fleetignore")
}

// moveLeftoversAside leaves no result of other code among those of a fresh start.
func (b *batch) moveLeftoversAside() error {
	moved := 0
	for folder, r := range b.leftovers() {
		if r.Code == b.code.version {
			continue
		}
		if err := b.home.moveAside(folder, r.Job); err != nil {
			return err
		}
		moved++
	}
	if moved > 0 {
		b.Observer.Warn(fmt.Sprintf("results of earlier code, for tasks that the file no longer has (%d), are now in %s", moved,
			b.home.path(".fleet", "earlier")))
	}
	return nil
}
