package workspace

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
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
	// Environments counts whole environments, and not their files.
	Environments int
	// Unfetched names the results that have no copy, as fetch would. Without Force their folders stay.
	Unfetched []string
}

type cleaner struct {
	*Project
	CleanOptions
	inUse    pathSet
	released map[*deploy]bool // those whose uploaded files are gone
	cleaned  Cleaned
}

// Clean removes the uploaded files and the environments that no job uses, and dangling images.
func (p *Project) Clean(ctx context.Context, options CleanOptions) (Cleaned, error) {
	c := cleaner{Project: p, CleanOptions: options, inUse: p.pathSet(options.InUse), released: map[*deploy]bool{}}
	err := c.clean(ctx)
	return c.cleaned, err
}

func (c *cleaner) clean(ctx context.Context) error {
	err := c.forDeploys(ctx, c.unusedDeploys(), func(g *group, deploys []*deploy) error { return c.cleanDeploys(ctx, g, deploys) })
	if err != nil {
		return err
	}
	if c.Results {
		if err := c.cleanOutputs(ctx); err != nil {
			return err
		}
	}
	if err := c.cleanEnvironments(ctx); err != nil {
		return err
	}
	return c.cleanCode(ctx)
}

func (c *cleaner) isRecent(t time.Time) bool { return !c.Before.IsZero() && t.After(c.Before) }

func (c *cleaner) hasRecent(entries []transfer.Entry) bool {
	return slices.ContainsFunc(entries, func(e transfer.Entry) bool { return c.isRecent(e.ModTime) })
}

func (c *cleaner) unusedDeploys() (deploys []*deploy) {
	for _, d := range c.deploys {
		created, isFleets := d.created()
		if isFleets && !c.isRecent(created) && !d.starting && !c.inUse.overlaps(c.deployDir(d)) {
			deploys = append(deploys, d)
		}
	}
	return deploys
}

// forget tells the mirrors that theirs are now the last copies.
func (c *cleaner) forget(from *folder, removed []transfer.Entry) {
	if c.DryRun {
		return
	}
	var names []string
	for _, entry := range removed {
		names = append(names, from.localName(entry))
	}
	for _, copies := range c.Copies.Mirrors {
		copies.Forget(names)
	}
}

func (c *cleaner) cleanDeploys(ctx context.Context, g *group, deploys []*deploy) error {
	if err := g.err(); err != nil {
		return err
	}
	keepsResults, err := c.decideResults(ctx, g, deploys)
	if err != nil {
		return err
	}
	g.closeUp(ctx) // before the folders are gone

	var together []*deploy
	for _, d := range deploys {
		if !d.ofBatch {
			together = append(together, d)
			continue
		}
		// Its batch is locked out while it goes.
		if err := c.removeDeploys(ctx, []*deploy{d}, keepsResults); err != nil {
			return err
		}
	}
	return c.removeDeploys(ctx, together, keepsResults)
}

// decideResults returns the deploys in which what jobs wrote must stay.
func (c *cleaner) decideResults(ctx context.Context, g *group, deploys []*deploy) (keepsResults map[*deploy]bool, err error) {
	keepsResults = map[*deploy]bool{}
	var candidates []*deploy
	g.folders = nil
	for _, d := range deploys {
		switch {
		case len(d.entries) == 0:
		case !c.Results || c.hasRecent(d.entries):
			keepsResults[d] = true
		default:
			candidates = append(candidates, d)
			g.folders = append(g.folders, &d.folder)
		}
	}
	if err := g.describe(ctx, c.Copies.Mirrors...); err != nil {
		return nil, err
	}
	for _, d := range candidates {
		unfetched := c.Copies.lacking(&d.folder)
		c.cleaned.Unfetched = append(c.cleaned.Unfetched, unfetched...)
		keepsResults[d] = len(unfetched) > 0 && !c.Force
	}
	return keepsResults, nil
}

func (c *cleaner) removeDeploys(ctx context.Context, deploys []*deploy, keepsResults map[*deploy]bool) error {
	// The manifests go last, or what an interrupted clean has left would count as results.
	var first, last []string
	for _, d := range deploys {
		if !keepsResults[d] {
			first = append(first, d.name)
			last = append(last, d.id)
			continue
		}
		for _, entry := range d.disposable {
			first = append(first, path.Join(d.name, entry.Path))
		}
		last = append(last, path.Join(d.id, "code"), path.Join(d.id, "environment"))
	}
	for _, paths := range [][]string{first, last} {
		if c.DryRun || len(paths) == 0 {
			continue
		}
		script := `remove_from_deploys "$@"`
		if deploys[0].ofBatch {
			script = `leave_to_batch "${1%%/*}"; ` + script
		}
		output, err := c.run(ctx, "clean", script, paths...)
		if err != nil || string(output) == "kept\n" {
			return err
		}
	}

	for _, d := range deploys {
		c.released[d] = true
		c.cleaned.Uploads += len(d.disposable)
		if keepsResults[d] {
			c.cleaned.ResultsKept += len(d.entries)
		} else {
			c.cleaned.Results += len(d.entries)
			c.forget(&d.folder, d.entries)
		}
	}
	return nil
}

func (c *cleaner) cleanOutputs(ctx context.Context) error {
	g, outputs := c.listOutputs(ctx)
	defer g.closeUp(ctx)
	if outputs.err != nil {
		return outputs.err
	}
	byTop := map[string][]transfer.Entry{}
	for _, entry := range outputs.entries {
		byTop[topOf(entry.Path)] = append(byTop[topOf(entry.Path)], entry)
	}
	stays := map[string]bool{}
	for top, entries := range byTop {
		stays[top] = c.inUse.overlaps(path.Join(c.outputsDir(), top)) || c.hasRecent(entries)
	}

	batches := localBatches(c.Copies.Batches)
	outputs.entries = slices.DeleteFunc(outputs.entries, func(e transfer.Entry) bool {
		return stays[topOf(e.Path)] || cameWithBatch(e, batches)
	})
	if err := g.describe(ctx, c.Copies.Mirrors...); err != nil {
		return err
	}
	g.closeUp(ctx)
	for _, name := range c.Copies.lacking(outputs) {
		c.cleaned.Unfetched = append(c.cleaned.Unfetched, name)
		stays[topOf(name)] = !c.Force
	}

	var tops []string
	var removed []transfer.Entry
	for _, top := range slices.Sorted(maps.Keys(byTop)) {
		files := slices.DeleteFunc(byTop[top], func(e transfer.Entry) bool { return e.Mode.IsDir() })
		if stays[top] {
			c.cleaned.ResultsKept += len(files)
		} else {
			tops = append(tops, top)
			removed = append(removed, files...)
		}
	}
	if !c.DryRun {
		if _, err := c.run(ctx, "clean", `remove_outputs "$@"`, append([]string{c.surveyedDeploys()}, tops...)...); err != nil {
			return err
		}
	}
	c.cleaned.Results += len(removed)
	c.forget(outputs, removed)
	return nil
}

func topOf(name string) string {
	top, _, _ := strings.Cut(name, "/")
	return top
}

// surveyedDeploys returns the ids of the deploys whose jobs were looked at, with spaces.
func (c *cleaner) surveyedDeploys() string {
	var ids []string
	for _, d := range c.deploys {
		if !d.starting {
			ids = append(ids, d.id)
		}
	}
	return strings.Join(ids, " ")
}

// cleanCode removes outdated images, the versions of the code that no deploy needs any more, and the store.
func (c *cleaner) cleanCode(ctx context.Context) error {
	needed := map[string]bool{}
	for _, d := range c.deploys {
		needed[d.code] = needed[d.code] || !c.released[d]
	}
	versions := slices.DeleteFunc(slices.Clone(c.versions), func(digest string) bool { return needed[digest] })

	script := `count_versions "$@"`
	if !c.DryRun {
		script = `prune_images "$project_dir" >/dev/null 2>&1; lock_project || exit 0; remove_versions "$@"`
		if c.Before.IsZero() {
			script += ` && remove "$project_dir" store`
		}
	}
	output, err := c.run(ctx, "clean", script, versions...)
	c.cleaned.Uploads += job.Number(strings.TrimSpace(string(output)))
	return err
}
