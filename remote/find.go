package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/pkg/sftp"

	"github.com/fleet/fleet/internal/hint"
)

// Abs makes paths absolute as the login's shell would: "~" is its home, and the
// rest begin where its commands do. A slash at the end stays.
func (c *Conn) Abs(ctx context.Context, paths ...string) ([]string, error) {
	said, err := c.withoutSudo().Run(ctx, Script{Name: "home", Text: `printf '%s\0%s' "$HOME" "$PWD"`})
	if err != nil {
		return nil, err
	}
	home, workingDir, _ := strings.Cut(string(said), "\x00")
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
func (c *Conn) Find(ctx context.Context, pattern string) (dir string, entries []Entry, err error) {
	type findings struct {
		dir     string
		entries []Entry
	}
	found := make(chan findings, 1)
	err = c.withSFTP(ctx, func(ctx context.Context, client *sftp.Client) error {
		dir, matches, err := glob(ctx, client, path.Clean(pattern))
		if err != nil {
			return err
		}
		all, paths := matches, pathBudget{}
		var closed error
		for _, match := range matches {
			if !match.Mode.IsDir() {
				continue
			}
			below, err := listTree(ctx, client, path.Join(dir, match.Path))
			if errors.Is(err, fs.ErrPermission) {
				closed = err
			} else if err != nil {
				return err
			}
			for _, entry := range below {
				entry.Path = path.Join(match.Path, entry.Path)
				if err := paths.add(entry.Path); err != nil {
					return err
				}
				all = append(all, entry)
			}
		}
		found <- findings{dir, all}
		return closed
	})
	select {
	case f := <-found:
		return f.dir, f.entries, err
	default:
		return "", nil, err
	}
}

const wildcards = "*?["

func glob(ctx context.Context, client *sftp.Client, pattern string) (dir string, matches []Entry, err error) {
	dir, names := path.Dir(pattern), []string{strings.TrimPrefix(path.Base(pattern), "/")}
	// A name that exists is no glob, whatever it holds.
	if _, err := client.Lstat(pattern); err != nil && strings.ContainsAny(pattern, wildcards) {
		fixed, _ := path.Split(pattern[:strings.IndexAny(pattern, wildcards)])
		dir, names = path.Clean(fixed), []string{""}
		for part := range strings.SplitSeq(pattern[len(fixed):], "/") {
			if names, err = matchBelow(ctx, client, dir, names, part); err != nil {
				return "", nil, err
			}
		}
	}
	for _, name := range names {
		info, err := client.Stat(path.Join(dir, name))
		if err == nil {
			matches = append(matches, Entry{path.Clean(name), info.Mode(), info.Size(), info.ModTime()})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", nil, &fs.PathError{Op: "read", Path: path.Join(dir, name), Err: err}
		}
	}
	if len(matches) == 0 {
		return "", nil, hint.With(fmt.Errorf("%s: %w", pattern, fs.ErrNotExist), "put quotes around a glob or ~, so that the host expands it and not your shell")
	}
	return dir, matches, nil
}

// matchBelow returns what part matches in each of folders. As in a shell, only a dot matches a leading dot.
func matchBelow(ctx context.Context, client *sftp.Client, dir string, folders []string, part string) (names []string, err error) {
	var paths pathBudget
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
				if err := paths.add(names[len(names)-1]); err != nil {
					return nil, err
				}
			}
		}
	}
	return names, nil
}
