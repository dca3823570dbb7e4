package remote

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pkg/sftp"

	"github.com/fleet/fleet/internal/hint"
)

//go:embed put_guard.sh
var putGuardScript string

// A Put copies files among those that a host has. Each file appears whole or not
// at all, with its mode and time. Folders that exist keep their modes.
type Put struct {
	// To is absolute. As with cp, it is the new name of the one thing at the top
	// of Files, unless it is a folder, ends in a slash, or there are several.
	To    string
	Files []File

	DryRun   bool                    // only count what would be sent
	Progress func(done, total int64) // in bytes; may be nil
}

// A PutResult tells what a Put did.
type PutResult struct {
	Path  string // of the one thing that was copied, or else of the folder that got them
	Files int    // and links
	Bytes int64
}

type putter struct {
	*uploader
	staging string // the name of a private folder, in each folder that gets files
	placed  PutResult
}

// Put copies files to the host.
func (c *Conn) Put(ctx context.Context, put Put) (PutResult, error) {
	p := &putter{staging: ".fleet-" + rand.Text(), uploader: &uploader{Upload: Upload{Progress: put.Progress}, large: make(chan struct{}, 4)}}
	guards := make(chan *process, 1)
	err := c.withSFTP(ctx, func(ctx context.Context, client *sftp.Client) error {
		p.client = client
		if err := p.aim(put); err != nil || put.DryRun {
			return err
		}
		stagings := p.stagingFolders()
		guard, err := c.start(ctx, Script{Name: "put", Text: putGuardScript, Args: stagings}, io.Discard)
		if err != nil {
			return err
		}
		guards <- guard
		context.AfterFunc(ctx, func() { _ = guard.channel.CloseWrite() })
		if guard.stdout.skip() != nil {
			return guard.wait()
		}
		return p.explain(p.run(ctx, stagings))
	})
	select {
	case guard := <-guards:
		if err != nil && !IsUnreachable(err) {
			guard.awaitEnd(endPatience)
		}
		guard.abandon()
	default:
	}
	if errors.Is(err, fs.ErrPermission) {
		err = hint.With(err, "choose a folder that the login may write to, or pass --sudo")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.placed, err
}

// awaitEnd waits for a script whose stdin has been closed, but not for a dead link.
func (p *process) awaitEnd(patience time.Duration) {
	select {
	case <-p.stderrDone:
	case <-time.After(patience):
	}
}

// aim sets Dir, and Files below it.
func (p *putter) aim(put Put) error {
	var tops []string
	planned := PutResult{Path: path.Clean(put.To)}
	for _, f := range put.Files {
		if !fs.ValidPath(strings.ToValidUTF8(f.Path, "?")) {
			return fmt.Errorf("cannot copy to %q: it is not below the target folder", f.Path)
		}
		if !strings.Contains(f.Path, "/") {
			tops = append(tops, f.Path)
		}
		if p.total += f.Size; !f.Mode.IsDir() {
			planned.Files++
		}
	}
	p.Dir, p.Files = planned.Path, slices.Clone(put.Files)
	info, err := p.client.Stat(p.Dir)
	switch isFolder := err == nil && info.IsDir(); {
	case len(tops) == 1 && !isFolder && !strings.HasSuffix(put.To, "/"):
		p.Dir = path.Dir(planned.Path)
		for i, f := range p.Files {
			p.Files[i].Path = path.Base(planned.Path) + strings.TrimPrefix(f.Path, tops[0])
		}
	case err == nil && !isFolder:
		return notAFolder(p.Dir)
	case len(tops) == 1:
		planned.Path = path.Join(p.Dir, tops[0])
	}
	p.note(func(*UploadResult) {
		if p.placed.Path = planned.Path; put.DryRun {
			p.placed.Files, p.placed.Bytes = planned.Files, p.total
		}
	})
	return nil
}

func notAFolder(name string) error {
	return hint.With(fmt.Errorf("%s is there already, and is not a folder", name), "remove it, or name another place")
}

func (p *putter) stagingOf(f File) string { return path.Join(p.Dir, path.Dir(f.Path), p.staging) }

func (p *putter) stagingFolders() []string {
	var folders []string
	for _, f := range p.Files {
		if !f.Mode.IsDir() {
			folders = append(folders, p.stagingOf(f))
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

func (p *putter) run(ctx context.Context, stagings []string) error {
	if err := p.client.MkdirAll(p.Dir); err != nil {
		return &fs.PathError{Op: "make", Path: p.Dir, Err: err}
	}
	modes := map[string]fs.FileMode{}
	for _, f := range p.Files {
		modes[f.Path] = f.Mode.Perm()
	}
	var readOnly []Entry // get their modes once they are filled
	for _, level := range foldersByDepth(p.Files) {
		err := forEach(ctx, level, func(name string) error {
			mode, listed := modes[name]
			if !listed {
				mode = 0o755
			}
			made, err := p.makeFolder(path.Join(p.Dir, name), mode|0o700)
			if made && mode&0o700 != 0o700 {
				p.note(func(*UploadResult) { readOnly = append(readOnly, Entry{Path: path.Join(p.Dir, name), Mode: mode}) })
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	// SFTP cannot create a file with a mode, so each begins where nobody else can open it.
	err := forEach(ctx, stagings, func(folder string) error {
		_, err := p.makeFolder(folder, 0o700)
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			cause.Op, cause.Path = "write to", path.Dir(folder)
		}
		return err
	})
	if err == nil {
		err = forEach(ctx, p.Files, p.replace)
	}
	if err == nil {
		err = forEach(ctx, stagings, p.client.RemoveDirectory)
	}
	for _, folder := range slices.Backward(readOnly) {
		if err == nil {
			err = p.client.Chmod(folder.Path, folder.Mode)
		}
	}
	return err
}

func (p *putter) makeFolder(folder string, mode fs.FileMode) (made bool, err error) {
	refusal := p.client.Mkdir(folder)
	info, err := p.client.Stat(folder)
	switch {
	case err != nil && refusal != nil:
		return false, &fs.PathError{Op: "make", Path: folder, Err: refusal}
	case err != nil:
		return false, err
	case !info.IsDir():
		return false, notAFolder(folder)
	case refusal != nil:
		return false, nil
	}
	// A team's folder hands its group down by this bit.
	return true, p.client.Chmod(folder, mode|info.Mode()&fs.ModeSetgid)
}

func (p *putter) replace(f File) error {
	if f.Mode.IsDir() {
		return nil
	}
	target, draft := path.Join(p.Dir, f.Path), path.Join(p.stagingOf(f), path.Base(f.Path))
	old, err := p.client.Lstat(target)
	switch {
	case err == nil && old.Mode().Type()&^fs.ModeSymlink != 0:
		return hint.With(fmt.Errorf("%s is there already, and is not a file", target), "remove it, or name another place")
	case f.Mode&fs.ModeSymlink != 0:
		err = p.client.Symlink(f.link, draft)
	default:
		err = p.send(f, draft)
	}
	if err == nil {
		err = p.client.PosixRename(draft, target)
	}
	if errors.Is(err, errChanged) {
		err = hint.With(err, "run the command again once nothing writes to it")
	}
	if err != nil {
		return &fs.PathError{Op: "write", Path: target, Err: err}
	}
	p.note(func(*UploadResult) { p.placed.Files, p.placed.Bytes = p.placed.Files+1, p.placed.Bytes+f.Size })
	return nil
}

func (p *putter) explain(err error) error {
	if err = p.uploader.explain(err); errors.Is(err, ErrDiskFull) {
		return hint.With(err, "make room there, or name another place")
	}
	return err
}
