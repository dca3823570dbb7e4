package batch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/workspace"
)

func (s *batchHost) checkOrigin(ctx context.Context) error {
	match, err := workspace.MatchOrigin(ctx, s.host)
	s.batch.change(func() { s.isOwn = match.IsCertain })
	return err
}

// checkIsOwn keeps a folder that has never seen the batch, and only resembles the project's, from
// taking results of other code for its own. versions are those of the tasks that the hosts have.
func (b *batch) checkIsOwn(atHome *spool.PlanLocation, versions []string) error {
	isKnown := atHome != nil || slices.ContainsFunc(b.batchHosts, func(s *batchHost) bool { return s.isOwn })
	canTell := b.code.version != "" && b.file.submission == nil
	if isKnown || !canTell || len(versions) == 0 || slices.Contains(versions, b.code.version) {
		return nil
	}
	return b.pool.HostOf(nil).Origin.Refuse("where the batch " + b.file.Name + " had other code")
}

// A sourceFile says which file the batch in a home came from.
type sourceFile struct {
	Version int    `json:"version"`
	Path    string `json:"path"` // from the project's root
}

// sourcePath returns the path from the project's root of the batch's file, if that is on record.
func (h home) sourcePath() (string, bool) {
	var noted sourceFile
	err := readJSON(h.path(".fleet", "file.json"), &noted)
	return noted.Path, err == nil
}

// checkFile refuses a second file of the batch's name, whose tasks would take the place of the first one's.
func (b *batch) checkFile() error {
	first, isOnRecord := b.home.sourcePath()
	if !isOnRecord {
		return nil
	}
	recorded, recordedErr := os.Stat(filepath.Join(b.config.Root, filepath.FromSlash(first)))
	given, givenErr := os.Stat(b.file.path)
	if recordedErr == nil && givenErr == nil && !os.SameFile(recorded, given) {
		return hint.Usage(fmt.Errorf("the batch %s is that of %s, and a batch is named after its file", b.file.Name, first),
			"give %s another name", b.file.path)
	}
	return nil
}

func (b *batch) noteFile() error {
	whole, err := filepath.Abs(b.file.path)
	if err != nil {
		return err
	}
	name, err := filepath.Rel(b.config.Root, whole)
	if err != nil {
		return nil //nolint:nilerr // it lies on another drive, so it cannot be found again from the root
	}
	return writeJSON(b.home.path(".fleet", "file.json"), sourceFile{homeVersion, filepath.ToSlash(name)})
}
