package filecopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/remote"
)

// Get copies files of every host to a folder of its own below To, and writes nothing outside that.
func Get(ctx context.Context, pool *hosts.Pool, options Options) []hosts.Result[Copied] {
	names := pool.FileNames()
	return hosts.Collect(ctx, pool, func(i int, h *hosts.Host) (Copied, error) {
		copied := Copied{Path: filepath.Join(options.To, names[i])}
		conn, err := h.ConnectForUser(ctx)
		if err != nil {
			return copied, err
		}
		h.Step("get", "")
		patterns, err := transfer.Abs(ctx, conn, options.Sources...)
		if err != nil {
			return copied, err
		}
		var firstFailure error
		dirOf := map[string]string{} // of each file so far
		for _, pattern := range patterns {
			dir, entries, err := transfer.Find(ctx, conn, pattern)
			if errors.Is(err, fs.ErrPermission) { // one closed folder keeps no other from coming
				firstFailure = cmp.Or(firstFailure, err)
				err = nil
			}
			if err == nil {
				entries, err = notYetTaken(entries, dir, dirOf)
			}
			if err == nil {
				var got transfer.DownloadResult
				got, err = transfer.Download{Dir: dir, Entries: entries, To: copied.Path, Exact: true, DryRun: options.DryRun,
					Progress: h.Transfer("get")}.Run(ctx, conn)
				copied.Files += got.Fetched
				copied.Bytes += got.Bytes
				warnOfSkipped(h, got.Skipped, "special files, or links that lead elsewhere,")
			}
			if remote.IsUnreachable(err) {
				return copied, err
			}
			firstFailure = cmp.Or(firstFailure, err)
		}
		if errors.Is(firstFailure, fs.ErrPermission) {
			firstFailure = hint.With(firstFailure, "check that you may write to %s; --sudo reads the host's files as root", options.To)
		}
		return copied, firstFailure
	})
}

func notYetTaken(entries []transfer.Entry, dir string, dirOf map[string]string) ([]transfer.Entry, error) {
	var fresh []transfer.Entry
	for _, entry := range entries {
		other, taken := dirOf[entry.Path]
		switch {
		case !taken || entry.Mode.IsDir():
			fresh = append(fresh, entry)
			dirOf[entry.Path] = dir
		case other != dir:
			both := path.Join(other, entry.Path) + " and " + path.Join(dir, entry.Path)
			return nil, hint.With(fmt.Errorf("%s would have one name here, so only the first was copied", both), "get them into different folders")
		}
	}
	return fresh, nil
}
