package transfer

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/pkg/sftp"
	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/listlimit"
)

// fileWorkers hides the round trips of small files.
const fileWorkers = 64

// A Server gives SFTP clients, as a *remote.Conn does. Listing and downloading need nothing else, and write nothing on the host.
type Server interface {
	SFTP(ctx context.Context, work func(context.Context, *sftp.Client) error) error
}

// A Listing is what List returns.
type Listing struct {
	Entries []Entry
	Err     error
}

// List returns everything below dir, sorted by path, without following links.
// A folder that does not exist is empty. With fs.ErrPermission comes all that could be read.
func List(ctx context.Context, server Server, dir string) ([]Entry, error) {
	listings, err := ListEach(ctx, server, []string{dir})
	if err != nil {
		return nil, err
	}
	return listings[0].Entries, listings[0].Err
}

// ListEach lists many folders in the round trips of one. The error is for a failure of all, such as a lost connection.
func ListEach(ctx context.Context, server Server, dirs []string) ([]Listing, error) {
	var listings []Listing
	err := server.SFTP(ctx, func(ctx context.Context, client *sftp.Client) (err error) {
		listings, err = listTrees(ctx, client, dirs)
		return err
	})
	if err != nil {
		return nil, err
	}
	return listings, nil
}

// A subfolder is one that is still to be read.
type subfolder struct {
	listing *Listing
	dir     string // of the listing
	name    string // below dir
}

// listTrees reads all folders of one depth at once.
func listTrees(ctx context.Context, client *sftp.Client, dirs []string) ([]Listing, error) {
	listings := make([]Listing, len(dirs))
	level := make([]subfolder, len(dirs))
	for i, dir := range dirs {
		level[i] = subfolder{&listings[i], dir, "."}
	}
	var mu sync.Mutex
	var budget listlimit.Budget
	for len(level) > 0 {
		var below []subfolder
		err := forEach(ctx, level, func(folder subfolder) error {
			infos, err := client.ReadDirContext(ctx, path.Join(folder.dir, folder.name))
			if errors.Is(err, sftp.ErrSSHFxConnectionLost) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				folder.listing.noteFailure(pathError("list", path.Join(folder.dir, folder.name), err))
			}
			for _, info := range infos {
				entry := entryOf(path.Join(folder.name, info.Name()), info)
				if err := budget.Add(entry.Path); err != nil {
					return err
				}
				folder.listing.Entries = append(folder.listing.Entries, entry)
				if info.IsDir() {
					below = append(below, subfolder{folder.listing, folder.dir, entry.Path})
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		level = below
	}
	for i, listing := range listings {
		slices.SortFunc(listing.Entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
		if listing.Err != nil && !errors.Is(listing.Err, fs.ErrPermission) {
			listings[i].Entries = nil
		}
	}
	return listings, nil
}

// noteFailure keeps the first failure, but a denial only while there is no other kind.
func (l *Listing) noteFailure(err error) {
	if l.Err == nil || errors.Is(l.Err, fs.ErrPermission) && !errors.Is(err, fs.ErrPermission) {
		l.Err = err
	}
}

func entryOf(name string, info fs.FileInfo) Entry {
	return Entry{Path: name, Mode: info.Mode(), Size: info.Size(), ModTime: info.ModTime()}
}

// forEach works on fileWorkers items at a time, and stops at the first error.
func forEach[T any](ctx context.Context, items []T, work func(T) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(fileWorkers)
	for _, item := range items {
		if running.Err() != nil {
			break
		}
		group.Go(func() error { return work(item) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}
