package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/mirror"
	"github.com/fleet/fleet/internal/transfer"
)

// A folder is one of the host's that jobs write to.
type folder struct {
	name   string // below its group's dir
	prefix string // where its files lie in a mirror; "" for the top

	entries []transfer.Entry       // what is to be fetched or removed
	files   map[string]mirror.File // the regular ones among entries, by their path, once they are described
	err     error                  // the first failure
	isOpen  bool
}

func (f *folder) localName(entry transfer.Entry) string { return path.Join(f.prefix, entry.Path) }

// A group is folders that are worked on together, so that their number costs no round trips.
type group struct {
	project *Project
	dir     string
	folders []*folder
	opened  []string // the host's lists of the modes that were changed
}

func (g *group) path(f *folder) string { return path.Join(g.dir, f.name) }

// err returns the first failure of any folder.
func (g *group) err() error {
	for _, f := range g.folders {
		if f.err != nil {
			return f.err
		}
	}
	return nil
}

// ReadResults runs work, which reads the named folders of a batch's results on a host.
// If their modes are in the way, it opens them up and runs work once more.
func ReadResults(ctx context.Context, host hostconn.Host, results string, names []string, work func() error) error {
	g := &group{project: &Project{host: host, dir: path.Dir(path.Dir(results))}, dir: results}
	defer g.closeUp(ctx)
	err := work()
	if errors.Is(err, fs.ErrPermission) && g.openUp(ctx, names) == nil {
		err = work()
	}
	return explainClosed(err, results)
}

func explainClosed(err error, dir string) error {
	if errors.Is(err, fs.ErrPermission) {
		return hint.With(err, "check that the login can read %s on the host, and that the local folder can be written", dir)
	}
	return err
}

// read runs work, which returns an error or nil for each folder that it is given. The folders whose
// modes are in the way are opened up, and get a second try. They stay open until closeUp.
func (g *group) read(ctx context.Context, work func([]*folder) []error) map[*folder]error {
	failures := map[*folder]error{}
	try := func(folders []*folder) {
		for i, err := range work(folders) {
			failures[folders[i]] = explainClosed(err, g.path(folders[i]))
		}
	}
	try(g.folders)

	var closed []*folder
	var names []string
	for _, f := range g.folders {
		if errors.Is(failures[f], fs.ErrPermission) && !f.isOpen {
			f.isOpen = true
			closed = append(closed, f)
			names = append(names, f.name)
		}
	}
	if len(closed) > 0 && g.openUp(ctx, names) == nil {
		try(closed)
	}
	return failures
}

func (g *group) note(failures map[*folder]error) {
	for f, err := range failures {
		f.err = cmp.Or(f.err, err)
	}
}

// forAll returns the answer of a work that has failed as a whole.
func forAll(folders []*folder, err error) []error { return slices.Repeat([]error{err}, len(folders)) }

func (g *group) openUp(ctx context.Context, names []string) error {
	list := "opened." + job.NewID()
	g.opened = append(g.opened, list)
	args := []string{g.dir, list}
	for _, name := range names {
		args = append(args, "./"+name)
	}
	_, err := g.project.run(ctx, "chmod", `open_up "$@"`, args...)
	return err
}

// closeUp gives back the modes, since programs such as ssh and PostgreSQL refuse files that others may read.
func (g *group) closeUp(ctx context.Context) {
	for _, list := range g.opened {
		// If this fails, the folders above still keep other logins out.
		_, _ = g.project.run(context.WithoutCancel(ctx), "chmod", `close_up "$@"`, g.dir, list)
	}
	g.opened = nil
}

// list fills in each folder's entries. One that fails has those that could be read.
func (g *group) list(ctx context.Context) {
	g.note(g.read(ctx, func(folders []*folder) []error {
		dirs := make([]string, len(folders))
		for i, f := range folders {
			dirs[i] = g.path(f)
		}
		listings, err := transfer.ListEach(ctx, g.project.host.Conn, dirs)
		if err != nil {
			return forAll(folders, err)
		}
		failures := make([]error, len(folders))
		for i, listing := range listings {
			folders[i].entries = listing.Entries
			failures[i] = listing.Err
		}
		return failures
	}))
}
