package workspace

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"sync"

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

// Fetch copies what the project's jobs wrote: the lasting folders under their
// own names, and what was written among a deploy's frozen files under deploy-ID.
func (p *Project) Fetch(ctx context.Context, options FetchOptions) (Fetched, error) {
	f := &fetcher{Project: p, FetchOptions: options}
	entries, failed := p.list(ctx, p.outputsDir())
	if !remote.IsUnreachable(failed) {
		failed = cmp.Or(failed, f.fetch(ctx, p.outputs(), entries))
	}
	for _, d := range p.deploys {
		from := d.source()
		if filepath.Base(from.prefix) != from.prefix {
			continue // no deploy has such a name, and on Windows it could lead anywhere
		}
		if !f.wants(d.dir) || remote.IsUnreachable(failed) {
			continue
		}
		written, _, err := p.splitWritten(ctx, d)
		failed = cmp.Or(failed, err, f.fetch(ctx, from, written))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fetched, failed
}

func (p *Project) outputs() source { return source{dir: p.outputsDir()} }

func (d deploy) source() source {
	return source{dir: path.Join(d.dir, "files"), prefix: "deploy-" + path.Base(d.dir)}
}

type fetcher struct {
	*Project
	FetchOptions

	mu      sync.Mutex
	fetched Fetched
}

func (f *fetcher) wants(name string) bool { return f.Folders == nil || f.overlaps(f.Folders, name) }

func (f *fetcher) fetch(ctx context.Context, from source, entries []transfer.Entry) error {
	defer f.closeUp(ctx)
	entries = slices.DeleteFunc(entries, func(e transfer.Entry) bool { return !f.wants(path.Join(from.dir, e.Path)) })
	files, err := f.describe(ctx, from, entries, f.To)
	if err != nil {
		return err
	}
	due := f.countAndKeepOutdated(entries, files)
	if f.DryRun {
		return nil
	}
	for _, entry := range due {
		setAside, err := f.To.MakeWay(from.localName(entry), entry.Mode.IsDir())
		if err != nil {
			return err
		}
		if setAside != "" {
			f.fetched.SetAside = append(f.fetched.SetAside, setAside)
		}
	}
	download := transfer.Download{Dir: from.dir, To: filepath.Join(f.To.Dir, from.prefix), Progress: f.Progress}
	if slices.ContainsFunc(due, func(e transfer.Entry) bool { return e.Mode&fs.ModeSymlink != 0 }) {
		if download.Mounts, err = f.Mounts(); err != nil {
			return err
		}
	}
	placed := map[string]bool{}
	download.Place = func(draft transfer.Draft) error {
		file := mirror.File{Name: from.localName(draft.Entry), Stamp: files[draft.Path].Stamp, Digest: draft.Digest}
		setAside, err := f.To.Place(path.Join(from.prefix, filepath.ToSlash(draft.Temporary)), file)
		f.mu.Lock()
		defer f.mu.Unlock()
		placed[draft.Path] = err == nil
		if setAside != "" {
			f.fetched.SetAside = append(f.fetched.SetAside, setAside)
		}
		return err
	}
	var skipped []string
	err = f.reading(ctx, from.dir, []string{"."}, func() error {
		f.mu.Lock()
		download.Entries = slices.DeleteFunc(slices.Clone(due), func(e transfer.Entry) bool { return placed[e.Path] })
		f.mu.Unlock()
		got, err := download.Run(ctx, f.host.Conn)
		f.fetched.Files += got.Fetched
		f.fetched.Bytes += got.Bytes
		skipped = got.Skipped
		return err
	})
	f.fetched.Skipped = append(f.fetched.Skipped, skipped...)
	return err
}

// countAndKeepOutdated returns the entries that are to be copied, and counts the others.
func (f *fetcher) countAndKeepOutdated(entries []transfer.Entry, files map[string]mirror.File) (due []transfer.Entry) {
	for _, entry := range entries {
		file, isRegular := files[entry.Path]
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
	return due
}
