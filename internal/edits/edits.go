// Package edits copies each edit on this machine to the folder of a running shell.
package edits

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
	"github.com/fleet/fleet/internal/workload"
	"github.com/fleet/fleet/remote"
)

const (
	lookInterval = 200 * time.Millisecond
	// retryPause is the wait before a file that the host could not write is offered again.
	retryPause = 10 * time.Second
	// freshTime is how long after a write another one may leave a file's time as it is.
	freshTime = 2 * time.Second
	// largestFile is also the most that one order holds, but for its last file.
	largestFile   = 16 << 20
	filesPerOrder = 500
	// maxFiles keeps the host's answer to a whole list within one line.
	maxFiles = 100_000
	// tooLarge stands for the digest of a file that has changed, and will not be sent.
	tooLarge = "too large"
)

// A stamp is what tells that a local file may have changed.
type stamp struct {
	size     int64
	modified int64
	mode     fs.FileMode
}

// A knownFile is a local file as it was last offered.
type knownFile struct {
	stamp
	digest string
	// recheckAt is when it is looked at once more, whatever its stamp says; zero for never.
	recheckAt time.Time
}

type follower struct {
	exchange func(protocol.EditOrder) (protocol.EditReply, error)
	notice   func(string)

	known map[string]knownFile // nil before the first look
	told  map[string]bool
	// mounts has those of every listing so far, since one that is removed here is still mounted there.
	mounts []string
}

// Follow sends each change among the project's files to the shell with that id, until ctx ends. notice is told what the user must know.
func Follow(ctx context.Context, c *config.Config, host hostconn.Host, jobID string, shell protocol.Shell, notice func(string)) {
	source, err := sourceOf(c, shell)
	if err == nil {
		err = follow(ctx, host, jobID, shell.Stage, source, notice)
	}
	if ctx.Err() == nil && !remote.IsUnreachable(err) { // a lost link ends the terminal too
		notice("edits are not followed: " + err.Error())
	}
}

// Origin returns what tells the project's folder from every other, also from another checkout of it.
func Origin(c *config.Config) string {
	if folder := c.Origin(); folder != nil {
		return folder.Record().ID()
	}
	return ""
}

// A listing has the local files that a shell has, by their paths in its folder.
type listing struct {
	files   []tree.Found
	folders []string // that were looked through
	mounts  []string // files that a container has as mounts of their own, and would go on using if they were replaced
}

// A source looks at the local files.
type source func() (listing, error)

func sourceOf(c *config.Config, shell protocol.Shell) (source, error) {
	if Origin(c) != shell.Origin {
		return nil, errors.New("the shell was started in another folder")
	}
	if shell.Service == "" {
		files, err := workload.OpenProject(c)
		return func() (listing, error) {
			found, err := files.Find(".")
			return listing{files: found, folders: []string{"."}}, err
		}, err
	}
	options := c.ComposeOptions()
	options.Service = shell.Service
	project, err := compose.Load(options)
	if err != nil {
		return nil, err
	}
	return func() (listing, error) {
		mounted, err := project.FindMounted()
		return listing{mounted.Files, mounted.Folders, mounted.Alone}, err
	}, nil
}

func follow(ctx context.Context, host hostconn.Host, jobID string, stage job.Stage, list source, notice func(string)) error {
	session, err := bootstrap.Start(ctx, host, protocol.CommandEdits)
	if err != nil {
		return err
	}
	defer session.Close()
	f := follower{notice: notice, told: map[string]bool{}}
	f.exchange = func(order protocol.EditOrder) (protocol.EditReply, error) {
		order.Job, order.Stage = jobID, stage
		if err := bootstrap.Send(session, order); err != nil {
			return protocol.EditReply{}, err
		}
		return bootstrap.Receive[protocol.EditReply](ctx, session)
	}
	for {
		began := time.Now()
		local, err := list()
		looking := time.Since(began)
		if err != nil {
			f.tellOnce("edits are not followed just now: " + err.Error())
		} else if err := f.catchUp(local); err != nil {
			return err
		}
		if err := clock.Sleep(ctx, max(lookInterval, 2*looking)); err != nil {
			return err
		}
	}
}

func (f *follower) tellOnce(text string) {
	if !f.told[text] {
		f.told[text] = true
		f.notice(text)
	}
}

// catchUp offers what has changed, and sends what the host wants of it.
func (f *follower) catchUp(local listing) error {
	files := local.files
	if len(files) > maxFiles {
		f.tellOnce(fmt.Sprintf("edits are not followed among more than %d files; list data in .fleetignore", maxFiles))
		return nil
	}
	f.mounts = slices.Compact(slices.Sorted(slices.Values(append(f.mounts, local.mounts...))))
	var order protocol.EditOrder
	isFirst := f.known == nil
	if isFirst {
		for _, folder := range local.folders {
			order.Whole = append(order.Whole, job.Text(folder))
		}
	}
	now := make(map[string]knownFile, len(files))
	var offered []tree.Found
	for _, file := range files {
		before := f.known[file.Name]
		current := look(file, before, isFirst)
		now[file.Name] = current
		if isFirst || current.digest != "" && (current.digest != before.digest || current.mode != before.mode) {
			offered = append(offered, file)
			order.Offered = append(order.Offered, describe(file, current.digest))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.known)) {
		if _, isThere := now[name]; !isThere && !slices.Contains(f.mounts, name) {
			order.Removed = append(order.Removed, job.Text(name))
		}
	}
	if len(order.Offered)+len(order.Removed)+len(order.Whole) == 0 {
		f.known = now
		return nil
	}
	reply, err := f.exchange(order)
	if err != nil {
		return err
	}
	if reply.Failure != nil {
		f.tellOnce("edits are not followed just now: " + reply.Failure.Message)
		return nil
	}
	f.known = now
	var wanted []tree.Found
	for _, i := range reply.Wanted {
		if i >= 0 && i < len(offered) {
			wanted = append(wanted, offered[i])
		}
	}
	return f.send(wanted)
}

// look reads a file only if it may have changed. One that cannot be read has no digest.
func look(file tree.Found, before knownFile, isFirst bool) knownFile {
	current := knownFile{stamp: stamp{file.Info.Size(), file.Info.ModTime().UnixNano(), file.Info.Mode()}}
	isDue := !before.recheckAt.IsZero() && time.Now().After(before.recheckAt)
	if current.stamp == before.stamp && !isDue {
		return before
	}
	// To read a download again and again would hold up all edits.
	if current.size > largestFile && !isFirst && (current.size != before.size || before.digest == tooLarge) {
		current.digest = tooLarge
		return current
	}
	if time.Since(file.Info.ModTime()).Abs() < freshTime {
		current.recheckAt = time.Now().Add(lookInterval)
	}
	current.digest, _ = workdir.Digest(file.Local)
	return current
}

func describe(file tree.Found, digest string) protocol.Edit {
	edit := protocol.Edit{Path: job.Text(file.Name), Digest: digest, Mode: uint32(transfer.LocalMode(file.Info))}
	if file.Info.Mode().Type() == fs.ModeSymlink {
		target, _ := os.Readlink(file.Local) // the next look finds that it has gone
		edit.Target = job.Text(filepath.ToSlash(target))
	}
	return edit
}

// read returns the file as it is now, which may be later than it was offered.
func (f *follower) read(file tree.Found) (edit protocol.Edit, err error) {
	edit = describe(file, f.known[file.Name].digest)
	if slices.Contains(f.mounts, file.Name) {
		return edit, errors.New("the service mounts it by itself; mount its folder instead, or start a new shell")
	}
	if edit.Target != "" {
		return edit, nil
	}
	if file.Info.Size() > largestFile {
		return edit, fmt.Errorf("a shell follows files of up to %d MiB; a new shell uploads it", largestFile>>20)
	}
	edit.Content, err = os.ReadFile(file.Local)
	edit.Digest, _ = workdir.DigestOf(bytes.NewReader(edit.Content))
	return edit, err
}

func (f *follower) send(files []tree.Found) error {
	for len(files) > 0 {
		var order protocol.EditOrder
		for size := 0; len(files) > 0 && size < largestFile && len(order.Saved) < filesPerOrder; files = files[1:] {
			edit, err := f.read(files[0])
			switch {
			case err == nil:
				order.Saved = append(order.Saved, edit)
				size += len(edit.Content)
			case os.IsNotExist(err): // an editor may be about to put it back
				f.known[files[0].Name] = knownFile{}
			default:
				f.tellStale(files[0].Name, err.Error())
			}
		}
		reply, err := f.exchange(order)
		if err != nil {
			return err
		}
		f.noteReply(order, reply)
	}
	return nil
}

func (f *follower) tellStale(name, why string) {
	f.tellOnce(name + " is NOT up to date on the host: " + why)
}

func (f *follower) noteReply(order protocol.EditOrder, reply protocol.EditReply) {
	for i, edit := range order.Saved {
		name := string(edit.Path)
		outcome := protocol.EditOutcome{Failure: "the host did not answer for it"}
		if i < len(reply.Outcomes) {
			outcome = reply.Outcomes[i]
		}
		if reply.Failure != nil {
			outcome.Failure = reply.Failure.Message
		}
		if outcome.KeptAs != "" {
			f.notice(fmt.Sprintf("%s had been changed on the host too; that version is now %s", name, outcome.KeptAs))
		}
		file := f.known[name]
		file.digest = edit.Digest
		if outcome.Failure != "" {
			f.tellStale(name, outcome.Failure)
			file.digest, file.recheckAt = "", time.Now().Add(retryPause)
		}
		f.known[name] = file
	}
}
