package workspace

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/transfer"
)

// CleanOptions say what Clean may remove.
type CleanOptions struct {
	InUse   []string  // the folders that remaining jobs mount
	Results bool      // also what jobs wrote, if it is among Copies
	Copies  Copies    // where to look for it
	Force   bool      // with Results, also what is not
	Before  time.Time // only what is older; zero for all
	DryRun  bool
}

// Cleaned counts the files that Clean removed and left.
type Cleaned struct {
	Uploads, Results, ResultsKept int
	// Unfetched names the results that have no copy, as fetch would. Without Force their folders stay.
	Unfetched []string
}

// Clean removes the uploaded files that no job uses, and dangling images.
func (p *Project) Clean(ctx context.Context, options CleanOptions) (Cleaned, error) {
	c := cleaner{Project: p, CleanOptions: options}
	defer p.closeUp(ctx)
	for _, d := range p.deploys {
		if d.starting || p.overlaps(options.InUse, d.dir) {
			continue
		}
		if err := c.cleanDeploy(ctx, d); err != nil {
			return c.cleaned, err
		}
	}
	if options.Results {
		if err := c.cleanOutputs(ctx); err != nil {
			return c.cleaned, err
		}
	}
	err := c.change(ctx, `prune_images "$project_dir" >/dev/null 2>&1 || :`)
	if err == nil && options.Before.IsZero() {
		err = c.change(ctx, `! lock_project || remove "$project_dir" store`)
	}
	return c.cleaned, err
}

type cleaner struct {
	*Project
	CleanOptions
	cleaned Cleaned
}

func (c *cleaner) change(ctx context.Context, text string, args ...string) error {
	if c.DryRun {
		return nil
	}
	_, err := c.run(ctx, "clean", text, args...)
	return err
}

func (c *cleaner) isRecent(t time.Time) bool { return !c.Before.IsZero() && t.After(c.Before) }

// mayRemove reports whether the results in one folder may go.
func (c *cleaner) mayRemove(ctx context.Context, from source, entries []transfer.Entry) (bool, error) {
	if !c.Results || slices.ContainsFunc(entries, func(e transfer.Entry) bool { return c.isRecent(e.ModTime) }) {
		return false, nil
	}
	unfetched, err := c.unfetched(ctx, from, entries, c.Copies)
	if err != nil {
		return false, err
	}
	for _, entry := range unfetched {
		c.cleaned.Unfetched = append(c.cleaned.Unfetched, from.localName(entry))
	}
	return len(unfetched) == 0 || c.Force, nil
}

// forget tells the mirrors that theirs are now the last copies.
func (c *cleaner) forget(from source, removed []transfer.Entry) {
	if c.DryRun {
		return
	}
	var names []string
	for _, entry := range removed {
		names = append(names, from.localName(entry))
	}
	for _, folder := range c.Copies.Mirrors {
		folder.Forget(names)
	}
}

func (c *cleaner) cleanDeploy(ctx context.Context, d deploy) error {
	id := path.Base(d.dir)
	if made, err := time.Parse(idTime, id[:min(len(id), len(idTime))]); err != nil || c.isRecent(made) {
		return nil //nolint:nilerr // a folder that fleet did not name is not its to remove
	}
	written, disposable, err := c.splitWritten(ctx, d)
	if err != nil {
		return err
	}
	removeAll := len(written) == 0
	if !removeAll {
		if removeAll, err = c.mayRemove(ctx, d.source(), written); err != nil {
			return err
		}
	}
	c.closeUp(ctx) // before the folder is gone
	script := `remove "$1" files && cd .. && rm -rf "$1"`
	args := []string{d.dir}
	if !removeAll {
		script = `dir=$1 && shift && remove "$dir/files" "$@"`
		for _, entry := range disposable {
			args = append(args, entry.Path)
		}
	}
	if !c.DryRun {
		if said, err := c.run(ctx, "clean", `leave_to_batch "$1"; `+script, args...); err != nil || string(said) == "kept\n" {
			return err
		}
	}
	c.cleaned.Uploads += len(disposable)
	if removeAll {
		c.cleaned.Results += len(written)
		c.forget(d.source(), written)
	} else {
		c.cleaned.ResultsKept += len(written)
	}
	return nil
}

func (c *cleaner) cleanOutputs(ctx context.Context) error {
	entries, err := c.list(ctx, c.outputsDir())
	if err != nil {
		return err
	}
	folders := map[string][]transfer.Entry{}
	for _, entry := range entries {
		top, _, _ := strings.Cut(entry.Path, "/")
		folders[top] = append(folders[top], entry)
	}
	var (
		names   []string
		removed []transfer.Entry
	)
	for _, top := range slices.Sorted(maps.Keys(folders)) {
		remove := !c.overlaps(c.InUse, path.Join(c.outputsDir(), top))
		if remove {
			if remove, err = c.mayRemove(ctx, c.outputs(), folders[top]); err != nil {
				return err
			}
		}
		files := slices.DeleteFunc(folders[top], func(e transfer.Entry) bool { return e.Mode.IsDir() })
		if remove {
			names = append(names, top)
			removed = append(removed, files...)
		} else {
			c.cleaned.ResultsKept += len(files)
		}
	}
	c.closeUp(ctx)
	if err := c.change(ctx, `remove_outputs "$@"`, append([]string{c.surveyedDeploys()}, names...)...); err != nil {
		return err
	}
	c.cleaned.Results += len(removed)
	c.forget(c.outputs(), removed)
	return nil
}

// surveyedDeploys returns the ids of the deploys whose jobs were looked at, with spaces.
func (c *cleaner) surveyedDeploys() string {
	var ids []string
	for _, d := range c.deploys {
		if !d.starting {
			ids = append(ids, path.Base(d.dir))
		}
	}
	return strings.Join(ids, " ")
}
