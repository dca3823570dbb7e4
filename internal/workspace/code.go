package workspace

import (
	"context"
	"slices"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/gitstate"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/transfer"
)

// Code is a project as the jobs of one launch get it, in one folder.
type Code struct {
	Files      []transfer.File
	IsReadOnly bool
	// Outputs are the paths of the project that lead to lasting folders, in the way that a job of Kind needs.
	Outputs []string
	Kind    string
	Git     *gitstate.Reading // may be nil
}

// filesIn returns the files with the ways to the lasting folders, if those lie in projectDir.
func (c Code) filesIn(projectDir string) []transfer.File {
	files := slices.Clone(c.Files)
	for _, output := range c.Outputs {
		files = append(files, wayTo(projectDir+outputPath(output), output, c.Kind))
	}
	return files
}

// OpenFrozen is Open and Freeze. If the files differ little from those that the project has frozen last on the host,
// that takes one round trip and no upload.
func OpenFrozen(ctx context.Context, host hostconn.Host, key string, code Code, progress Progress) (*Stage, error) {
	files := code.filesIn("")
	list := listOf(files, "")
	sent := sentListOf(host.Target().Name, key)
	earlier := sent.load()
	reuse := protocol.Reuse{Changes: earlier.changesTo(list, files), IsReadOnly: code.IsReadOnly}
	reuse.Freeze = orderFor(list, code.Git)
	for _, output := range code.Outputs {
		reuse.Outputs = append(reuse.Outputs, outputPath(output))
	}
	s, isReused, err := open(ctx, host, key, &reuse)
	if err != nil {
		return nil, err
	}
	if !isReused {
		if err := s.freezeCode(ctx, code, reuse.Freeze, progress); err != nil {
			clock.CleanUp(ctx, s.Close)
			return nil, err
		}
	}
	if isReused && reuse.Changes.From != "" {
		host.Logf("sent %d files as changes to the latest version", len(reuse.Changes.Files))
	}
	if earlier != list {
		_ = sent.save(list) // it only saves time
	}
	return s, nil
}

func (s *Stage) freezeCode(ctx context.Context, code Code, order protocol.Freeze, progress Progress) error {
	frozen := Frozen{Writable: code.filesIn(s.folders.ProjectDir)}
	if code.IsReadOnly {
		frozen = Frozen{ReadOnly: frozen.Writable}
	}
	if _, err := s.uploadFrozen(ctx, frozen, progress); err != nil {
		return err
	}
	return s.freeze(ctx, order)
}
