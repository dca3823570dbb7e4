// Package filecopy copies the files that a user names to and from many hosts.
package filecopy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/transfer"
)

// Options say what Put or Get copies.
type Options struct {
	Sources []string // files, folders and globs
	To      string
	DryRun  bool
}

// Copied tells what went to or came from one host.
type Copied struct {
	Path  string // where it now is
	Files int
	Bytes int64

	Unchanged int // of Files, those that Put found there already
}

// Put copies local files to every host, to a place that is read as cp reads it.
// The error is for sources that cannot be read; no host has been touched then.
func Put(ctx context.Context, pool *hosts.Pool, options Options) ([]hosts.Result[Copied], error) {
	local := localFiles{ctx: ctx, sourceOf: map[string]string{}}
	for _, source := range options.Sources {
		if err := local.addGlob(source); err != nil {
			return nil, err
		}
	}
	if local.intoFolder {
		options.To += "/"
	}
	name, rest, hasColon := strings.Cut(options.To, ":")
	isNamed := func(h *hosts.Host) bool { return name == h.Target.Host || name == h.Target.Name }
	if hasColon && slices.ContainsFunc(pool.Hosts, isNamed) {
		return nil, hint.Usage(fmt.Errorf("%s names a host, as for scp", options.To), "hosts come first: fleet on %s put FILE... %s", name, rest)
	}
	for i, file := range local.files {
		// sshd refuses every login by keys that others could have written, and root's files should not be open to all.
		if pool.Options.Sudo || strings.Contains("/"+path.Join(options.To, file.Path)+"/", "/.ssh/") {
			local.files[i].Mode &^= 0o022
		}
	}
	transfer.StartHashing(local.files)
	return hosts.Collect(ctx, pool, func(_ int, h *hosts.Host) (Copied, error) {
		conn, err := h.ConnectForUser(ctx)
		if err != nil {
			return Copied{}, err
		}
		h.Step("put", "")
		warnOfSkipped(h, local.skipped, "special files")
		put, err := transfer.Put{To: options.To, Files: local.files, DryRun: options.DryRun, Progress: h.Transfer("put")}.Run(ctx, conn)
		if home, _ := os.UserHomeDir(); errors.Is(err, fs.ErrPermission) && home != "" && strings.HasPrefix(options.To, home) {
			err = hint.With(err, "put quotes around ~, so that it means the home on the host and not %s", home)
		}
		return Copied(put), err
	}), nil
}

func warnOfSkipped(h *hosts.Host, skipped []string, what string) {
	if len(skipped) > 0 {
		h.Warn(fmt.Sprintf("%s were left out: %d, such as %s", what, len(skipped), slices.Min(skipped)))
	}
}

type localFiles struct {
	ctx        context.Context
	files      []transfer.File
	sourceOf   map[string]string // by name on the host
	skipped    []string
	intoFolder bool // whatever the number of files
}

// addGlob expands what a shell has not, as on Windows.
func (l *localFiles) addGlob(source string) error {
	matches := []string{source}
	if _, err := os.Lstat(source); err != nil {
		matches, _ = filepath.Glob(source) // a broken pattern matches nothing
		matches = slices.DeleteFunc(matches, func(match string) bool {
			return filepath.Base(match)[0] == '.' && filepath.Base(source)[0] != '.'
		})
		l.intoFolder = true
		if len(matches) == 0 {
			return hint.Usage(fmt.Errorf("there is no file %s", source),
				"the files come first, and the place on the hosts last: fleet put FILE... TO")
		}
	}
	for _, match := range matches {
		name := filepath.Base(match)
		if name == "." || name == ".." || name == string(filepath.Separator) {
			name = "." // what the folder holds
			l.intoFolder = true
		}
		if err := l.add(name, match); err != nil && (hint.IsUsage(err) || l.ctx.Err() != nil) {
			return err
		} else if err != nil {
			return hint.Usage(err, "make it readable, or leave it out")
		}
	}
	return nil
}

// add follows source if it is a link. Links below it stay links.
func (l *localFiles) add(name, source string) error {
	if err := l.ctx.Err(); err != nil {
		return err
	}
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	file, err := transfer.ReadFile(name, source)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return l.take(file, source)
	}
	file.Mode = fs.ModeDir | transfer.LocalMode(info)
	if name != "." {
		if err := l.take(file, source); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(source)
	for _, entry := range entries {
		if err != nil {
			break
		}
		name, source := path.Join(name, entry.Name()), source+string(filepath.Separator)+entry.Name()
		switch entry.Type() {
		case 0, fs.ModeDir:
			err = l.add(name, source)
		case fs.ModeSymlink:
			var target string
			target, err = os.Readlink(source)
			if err == nil {
				err = l.take(transfer.NewLink(name, filepath.ToSlash(target)), source)
			}
		default:
			l.skipped = append(l.skipped, filepath.Clean(source))
		}
	}
	return err
}

func (l *localFiles) take(file transfer.File, source string) error {
	other, taken := l.sourceOf[file.Path]
	switch {
	case !taken:
		l.files = append(l.files, file)
		l.sourceOf[file.Path] = source
	case filepath.Clean(other) != filepath.Clean(source):
		return hint.Usage(fmt.Errorf("%s and %s would both become %s", other, source, file.Path), "put them one at a time, in different places")
	}
	return nil
}
