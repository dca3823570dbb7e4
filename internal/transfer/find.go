package transfer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/pkg/sftp"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/listlimit"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

// Abs makes paths absolute as the login's shell would: "~" is its home, and the
// rest begin where its commands do. A slash at the end stays.
func Abs(ctx context.Context, conn *remote.Conn, paths ...string) ([]string, error) {
	output, err := conn.AsLogin().Run(ctx, sh.Script{Name: "home", Text: `printf '%s\0%s' "$HOME" "$PWD"`})
	if err != nil {
		return nil, err
	}
	home, workingDir, _ := strings.Cut(string(output), "\x00")
	names := make([]string, len(paths))
	for i, name := range paths {
		names[i] = absolute(name, home, workingDir)
	}
	return names, nil
}

func absolute(name, home, workingDir string) string {
	whole := path.Clean(name)
	if below, inHome := cutHome(name); inHome {
		whole = path.Join(home, below)
	} else if !path.IsAbs(name) {
		whole = path.Join(workingDir, name)
	}
	if strings.HasSuffix(name, "/") && whole != "/" {
		whole += "/"
	}
	return whole
}

func cutHome(name string) (below string, inHome bool) {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return "." + name[1:], true
	}
	return name, false
}

// Find lists what an absolute path or glob names, and all that is below it. The
// entries lie in dir, the last folder before the name or the first wildcard.
// Links that the pattern itself names are followed. With fs.ErrPermission comes all that could be read.
func Find(ctx context.Context, server Server, pattern string) (dir string, entries []Entry, err error) {
	var parent string
	var found Listing
	err = server.SFTP(ctx, func(ctx context.Context, client *sftp.Client) error {
		dir, matches, err := glob(ctx, client, path.Clean(pattern))
		if err != nil {
			return err
		}
		parent = dir
		found, err = withContents(ctx, client, dir, matches)
		return err
	})
	if err != nil {
		return "", nil, err
	}
	return parent, found.Entries, found.Err
}

// withContents adds to the entries of dir all that is below them.
func withContents(ctx context.Context, client *sftp.Client, dir string, entries []Entry) (Listing, error) {
	var names, folders []string
	for _, entry := range entries {
		if entry.Mode.IsDir() {
			names = append(names, entry.Path)
			folders = append(folders, path.Join(dir, entry.Path))
		}
	}
	listings, err := listTrees(ctx, client, folders)
	if err != nil {
		return Listing{}, err
	}
	all := Listing{Entries: entries}
	var budget listlimit.Budget
	for i, listing := range listings {
		if errors.Is(listing.Err, fs.ErrPermission) {
			all.Err = listing.Err
		} else if listing.Err != nil {
			return Listing{}, listing.Err
		}
		for _, entry := range listing.Entries {
			entry.Path = path.Join(names[i], entry.Path)
			if err := budget.Add(entry.Path); err != nil {
				return Listing{}, err
			}
			all.Entries = append(all.Entries, entry)
		}
	}
	return all, nil
}

const wildcards = "*?["

func glob(ctx context.Context, client *sftp.Client, pattern string) (dir string, matches []Entry, err error) {
	dir, names := path.Dir(pattern), []string{strings.TrimPrefix(path.Base(pattern), "/")}
	// A name that exists is no glob, whatever it holds.
	if _, err := client.Lstat(pattern); err != nil && strings.ContainsAny(pattern, wildcards) {
		fixed, _ := path.Split(pattern[:strings.IndexAny(pattern, wildcards)])
		dir, names = path.Clean(fixed), []string{""}
		for part := range strings.SplitSeq(pattern[len(fixed):], "/") {
			names, err = matchBelow(ctx, client, dir, names, part)
			if err != nil {
				return "", nil, err
			}
		}
	}
	for _, name := range names {
		info, err := client.Stat(path.Join(dir, name))
		if err == nil {
			matches = append(matches, entryOf(path.Clean(name), info))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", nil, &fs.PathError{Op: "read", Path: path.Join(dir, name), Err: err}
		}
	}
	if len(matches) == 0 {
		return "", nil, hint.With(fmt.Errorf("%s: %w", pattern, fs.ErrNotExist),
			"put quotes around a glob or ~, so that the host expands it and not your shell")
	}
	return dir, matches, nil
}

// matchBelow returns what part matches in each of folders. As in a shell, only a dot matches a leading dot.
func matchBelow(ctx context.Context, client *sftp.Client, dir string, folders []string, part string) (names []string, err error) {
	var budget listlimit.Budget
	for _, folder := range folders {
		infos, err := client.ReadDirContext(ctx, path.Join(dir, folder))
		// A shell too passes over files and closed folders that a wildcard led it to.
		if err != nil && (errors.Is(err, sftp.ErrSSHFxConnectionLost) || folder == "" && !errors.Is(err, fs.ErrNotExist)) {
			return nil, &fs.PathError{Op: "list", Path: path.Join(dir, folder), Err: err}
		}
		for _, info := range infos {
			matches, _ := path.Match(strings.ReplaceAll(part, "[!", "[^"), info.Name()) // a broken pattern matches nothing
			if matches && (part[0] == '.' || !strings.HasPrefix(info.Name(), ".")) {
				names = append(names, path.Join(folder, info.Name()))
				if err := budget.Add(names[len(names)-1]); err != nil {
					return nil, err
				}
			}
		}
	}
	return names, nil
}
