package workspace

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/mirror"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/remote"
)

// FetchOptions say what Fetch copies, and where to.
type FetchOptions struct {
	To      *mirror.Folder
	Folders []string // if not nil, only what lies in these
	// Mounts returns how containers saw the folders. It is called if there are links.
	Mounts   func() ([]transfer.Mount, error)
	DryRun   bool
	Progress Progress
}

// Fetched tells what Fetch did. The names are those in the mirror.
type Fetched struct {
	Files, Unchanged int
	Bytes            int64
	Edited           []string // left as the user has changed them, since the host's are as before
	SetAside         []string // the new names of local files that made way for the host's
	Skipped          []string // special files, and links that lead elsewhere
}

type fetcher struct {
	*Project
	FetchOptions
	wanted pathSet

	mu      sync.Mutex
	fetched Fetched
	placed  map[string]bool // by the name in the mirror
}

// Fetch copies what the project's jobs wrote: the lasting folders under their own names, and what
// was written among a deploy's frozen files under deploy-ID. A folder that fails keeps no other away.
func (p *Project) Fetch(ctx context.Context, options FetchOptions) (Fetched, error) {
	f := &fetcher{Project: p, FetchOptions: options, wanted: p.pathSet(options.Folders), placed: map[string]bool{}}
	outputs, top := p.listOutputs(ctx)
	top.entries = withoutUnusedFolders(top.entries)
	failed := f.fetch(ctx, outputs)
	outputs.closeUp(ctx)

	if !remote.IsUnreachable(failed) {
		err := p.forDeploys(ctx, f.wantedDeploys(), func(g *group, _ []*deploy) error {
			err := f.fetch(ctx, g)
			if remote.IsUnreachable(err) {
				return err
			}
			failed = cmp.Or(failed, err)
			return nil
		})
		failed = cmp.Or(failed, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fetched, failed
}

// withoutUnusedFolders leaves out the folders that every job gets, as long as they are empty.
func withoutUnusedFolders(entries []transfer.Entry) []transfer.Entry {
	isUsed := map[string]bool{}
	for _, entry := range entries {
		isUsed[path.Dir(entry.Path)] = true
	}
	return slices.DeleteFunc(entries, func(e transfer.Entry) bool { return e.Mode.IsDir() && job.IsResultsName(e.Path) && !isUsed[e.Path] })
}

func (f *fetcher) wants(name string) bool { return f.Folders == nil || f.wanted.overlaps(name) }

func (f *fetcher) wantedDeploys() (deploys []*deploy) {
	for _, d := range f.deploys {
		// On Windows, a name that no deploy has could lead anywhere.
		if filepath.Base(d.prefix) == d.prefix && d.hasFiles && f.wants(f.deployDir(d)) {
			deploys = append(deploys, d)
		}
	}
	return deploys
}

func (f *fetcher) fetch(ctx context.Context, g *group) error {
	if err := g.err(); remote.IsUnreachable(err) {
		return err
	}
	for _, from := range g.folders {
		dir := g.path(from)
		from.entries = slices.DeleteFunc(from.entries, func(e transfer.Entry) bool { return !f.wants(path.Join(dir, e.Path)) })
	}
	if err := g.describe(ctx, f.To); err != nil {
		return err
	}
	for _, from := range g.folders {
		f.keepOutdated(from)
	}
	if f.DryRun {
		return g.err()
	}

	var mounts []transfer.Mount
	if slices.ContainsFunc(g.folders, hasLinks) {
		var err error
		mounts, err = f.Mounts()
		if err != nil {
			return err
		}
	}
	for _, from := range g.folders {
		if err := f.makeWay(from); err != nil {
			from.err = cmp.Or(from.err, err)
			from.entries = nil
		}
	}
	f.download(ctx, g, mounts)
	return g.err()
}

func hasLinks(f *folder) bool {
	return slices.ContainsFunc(f.entries, func(e transfer.Entry) bool { return e.Mode&fs.ModeSymlink != 0 })
}

// keepOutdated leaves in a folder the entries that are to be copied, and counts the others.
func (f *fetcher) keepOutdated(from *folder) {
	var due []transfer.Entry
	for _, entry := range from.entries {
		file, isRegular := from.files[entry.Path]
		if !isRegular {
			due = append(due, entry)
			continue
		}
		switch f.To.Compare(file) {
		case mirror.Current:
			f.fetched.Unchanged++
		case mirror.Edited:
			f.fetched.Edited = append(f.fetched.Edited, file.Name)
		case mirror.Outdated:
			due = append(due, entry)
			if f.DryRun {
				f.fetched.Files++
				f.fetched.Bytes += entry.Size
			}
		}
	}
	from.entries = due
}

func (f *fetcher) makeWay(from *folder) error {
	for _, entry := range from.entries {
		setAside, err := f.To.MakeWay(from.localName(entry), entry.Mode.IsDir())
		if err != nil {
			return err
		}
		if setAside != "" {
			f.fetched.SetAside = append(f.fetched.SetAside, setAside)
		}
	}
	return nil
}

func (f *fetcher) download(ctx context.Context, g *group, mounts []transfer.Mount) {
	skipped := map[*folder][]string{} // as of each folder's last try
	g.note(g.read(ctx, func(folders []*folder) []error {
		downloads := make([]transfer.Download, len(folders))
		for i, from := range folders {
			downloads[i] = transfer.Download{
				Dir: g.path(from), Entries: f.unplaced(from), To: filepath.Join(f.To.Dir, from.prefix), Mounts: mounts,
				Place: func(draft transfer.Draft) error { return f.place(from, draft) },
			}
		}
		results, failures := transfer.DownloadAll(ctx, f.host.Conn, downloads, f.Progress)
		for i, result := range results {
			f.fetched.Files += result.Fetched
			f.fetched.Bytes += result.Bytes
			skipped[folders[i]] = result.Skipped
		}
		return failures
	}))
	for _, names := range skipped {
		f.fetched.Skipped = append(f.fetched.Skipped, names...)
	}
}

func (f *fetcher) unplaced(from *folder) []transfer.Entry {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(from.entries), func(e transfer.Entry) bool { return f.placed[from.localName(e)] })
}

func (f *fetcher) place(from *folder, draft transfer.Draft) error {
	file := mirror.File{Name: from.localName(draft.Entry), Stamp: from.files[draft.Path].Stamp, Digest: draft.Digest}
	setAside, err := f.To.Place(path.Join(from.prefix, filepath.ToSlash(draft.Temporary)), file)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.placed[file.Name] = err == nil
	if setAside != "" {
		f.fetched.SetAside = append(f.fetched.SetAside, setAside)
	}
	return err
}
