package transfer

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

//go:embed put.sh
var putScript string

const (
	// A host reads a file to see that it is unchanged, which for large ones is no faster than sending them.
	largestCompared = 64 << 20
	mostCompared    = 1 << 30

	// cleanUpTimeout is how long a host gets to remove the files of a put that has failed.
	cleanUpTimeout = 15 * time.Second
)

// A Put copies files among those that a host has: it uploads them to private folders, and renames them.
// Each file appears whole or not at all, with its mode and time. Folders that exist keep their modes.
// It needs two of the host's sessions.
type Put struct {
	// To is read as by Abs. As with cp, it is the new name of the one thing at the
	// top of Files, unless it is a folder, ends in a slash, or there are several.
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

	Unchanged int // of Files, those that the host had already
}

// Run copies the files to the host.
func (p Put) Run(ctx context.Context, conn *remote.Conn) (PutResult, error) {
	if err := checkAreBelow(p.Files); err != nil {
		return PutResult{}, err
	}
	conn = conn.ForFiles()
	// The script finds the place itself, but has root's home under sudo, and follows links before "..".
	if !path.IsAbs(p.To) && (conn != conn.AsLogin() || strings.Contains(p.To, "..")) {
		absolute, err := Abs(ctx, conn, p.To)
		if err != nil {
			return PutResult{}, err
		}
		p.To = absolute[0]
	}

	first := &existingTree{Put: p, conn: conn}
	sent, err := first.run(ctx)
	if _, retry := errors.AsType[retryError](err); retry {
		conn.Logf("sending file by file, after this: %v", err)
		// The place stays the same, even if a host that shares this one's home has made the folder meanwhile.
		p.To = first.where.dir + "/"
		p.Files = first.where.files
		second := &existingTree{Put: p, conn: conn, fileByFile: true}
		sent, err = second.run(ctx)
	}
	result := PutResult{Path: first.placed}
	if err != nil {
		return result, explainPut(err)
	}
	result.Unchanged = sent.Unchanged
	for _, f := range p.Files {
		if !f.Mode.IsDir() {
			result.Files++
			result.Bytes += f.Size
		}
	}
	return result, nil
}

type deniedError struct{ error }

func (deniedError) Is(target error) bool { return target == fs.ErrPermission }

func explainPut(err error) error {
	if exit, ok := errors.AsType[*remote.ExitError](err); ok {
		switch {
		case strings.Contains(exit.Stderr, "is there already"):
			return hint.With(err, "remove it, or name another place")
		case strings.Contains(exit.Stderr, "Permission denied"), strings.Contains(exit.Stderr, "not permitted"):
			err = deniedError{err}
		}
	}
	_, local := errors.AsType[*sourceError](err)
	switch {
	case errors.Is(err, errChanged):
		return hint.With(err, "run the command again once nothing writes to it")
	case errors.Is(err, ErrDiskFull):
		return hint.With(err, "make room there, or name another place")
	case errors.Is(err, fs.ErrPermission) && !local:
		return hint.With(err, "choose a folder that the login may write to, or pass --sudo")
	}
	return err
}

// soleTop returns the one thing at the top of the files, if there is only one.
func (p Put) soleTop() (top File, alone bool) {
	count := 0
	for _, f := range p.Files {
		if !strings.Contains(f.Path, "/") {
			top = f
			count++
		}
	}
	return top, count == 1
}

// locate places the files at the absolute path to, which with renames is the new name of the thing at their top.
func (p Put) locate(to string, renames bool) (where location, placed string) {
	to = path.Clean(to)
	top, alone := p.soleTop()
	switch {
	case !alone:
		return location{dir: to, files: p.Files}, to
	case !renames:
		return location{dir: to, files: p.Files}, path.Join(to, top.Path)
	}
	files := slices.Clone(p.Files)
	for i, f := range files {
		files[i].Path = path.Base(to) + strings.TrimPrefix(f.Path, top.Path)
	}
	return location{dir: path.Dir(to), files: files}, to
}

// existingTree is the destination of a Put. One script serves it from the survey to the last rename.
type existingTree struct {
	Put
	conn       *remote.Conn
	fileByFile bool

	now      time.Time
	folders  []string // the script's arguments
	stamped  []File   // as the script's stamps list them
	dialogue *remote.Dialogue
	where    location
	placed   string
	host     inventory
}

func (t *existingTree) run(ctx context.Context) (UploadResult, error) {
	t.now = time.Now()
	t.host = inventory{staging: ".fleet-" + rand.Text(), folders: map[string]folder{}, copies: map[string][]hostCopy{}}
	var result UploadResult
	var err error
	if t.DryRun {
		err = t.start(ctx)
	} else {
		result, err = send(ctx, t.conn, t, t.now, t.Progress)
	}
	if t.dialogue == nil {
		return result, err
	}
	defer t.dialogue.Close()
	if err != nil && !remote.IsUnreachable(err) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		_ = t.dialogue.Finish(ctx) // it fails, as the put has
	}
	return result, err
}

// start runs the script, and reads where the files go.
func (t *existingTree) start(ctx context.Context) error {
	dialogue, err := t.conn.Converse(ctx, t.script())
	if err != nil {
		return err
	}
	t.dialogue = dialogue
	lines, err := t.readLines(ctx, 3)
	if err != nil {
		return err
	}
	home, workingDir, renames := lines[0], lines[1], lines[2] == "as"
	t.where, t.placed = t.locate(absolute(t.To, home, workingDir), renames)
	if renames {
		t.folders = t.folders[:1]
		t.stamped = nil
	}
	return nil
}

func (t *existingTree) script() sh.Script {
	t.folders = append([]string{"."}, foldersOf(t.Files)...)
	t.stamped = slices.DeleteFunc(slices.Clone(t.Files), func(f File) bool { return f.Mode.IsDir() || strings.Contains(f.Path, "\n") })
	to, inHome := cutHome(t.To)
	renames := ""
	if top, alone := t.soleTop(); alone && !strings.HasSuffix(t.To, "/") {
		renames = "file"
		if top.Mode.IsDir() {
			renames = "folder"
		}
	}
	return sh.Script{Name: "put", Text: archiveLibrary + putScript, Args: t.folders, Vars: []sh.Var{
		{Name: "to", Value: path.Clean(to)},
		sh.Flag("in_home", inHome),
		{Name: "renames", Value: renames},
		sh.Flag("dry_run", t.DryRun),
		{Name: "staging", Value: t.host.staging},
		{Name: "stamps", Value: encodeStamps(t.stamped, t.now)},
	}}
}

// encodeStamps returns what stat says of each file if it may be unchanged. Only those are read on the host.
func encodeStamps(files []File, now time.Time) string {
	const regular = 0x8000
	var text strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &text)
	compressor := gzip.NewWriter(encoder)
	room := int64(mostCompared)
	for _, f := range files {
		if !f.Mode.IsRegular() || f.Size > min(largestCompared, room) {
			fmt.Fprintf(compressor, "- - - ./%s\n", f.Path)
			continue
		}
		room -= f.Size
		fmt.Fprintf(compressor, "%x %d %d ./%s\n", regular|uint32(f.Mode.Perm()), f.Size, f.timeOnHost(now).Unix(), f.Path)
	}
	// Both write to memory.
	_ = compressor.Close()
	_ = encoder.Close()
	return text.String()
}

func (t *existingTree) begin(ctx context.Context) (location, error) {
	if err := t.start(ctx); err != nil {
		return location{}, err
	}
	lines, err := t.readLines(ctx, 3)
	if err != nil {
		return location{}, err
	}
	kinds, canUnpack := lines[0], lines[2] == "tar"
	scratch, err := strconv.Atoi(lines[1])
	if err != nil || scratch < 0 || len(kinds) != len(t.folders) {
		return location{}, errors.New("the host's folders were not described")
	}
	for i, name := range t.folders {
		if kinds[i] != '-' {
			t.host.folders[name] = folder{setgid: kinds[i] == 'g'}
		}
	}
	if scratch == len(t.folders) {
		return t.where, nil // none can be written to, and SFTP tells why if that matters
	}
	t.host.madeStaging = path.Join(t.folders[scratch], t.host.staging)
	if canUnpack && !t.fileByFile {
		t.where.archive = path.Join(t.where.dir, t.host.madeStaging, t.host.staging)
	}
	return t.where, nil
}

func (t *existingTree) inventory(ctx context.Context) (inventory, error) {
	digests, err := t.readList(ctx)
	if err != nil {
		return inventory{}, err
	}
	digits, err := t.readList(ctx)
	if err != nil {
		return inventory{}, err
	}
	matches := strings.Join(digits, "")
	if len(matches) != len(t.stamped) || strings.Count(matches, "1") != len(digests) {
		return t.host, nil // the host lacks a tool, or could not read a file, so all are sent
	}
	for i, f := range t.stamped {
		if matches[i] == '1' {
			t.host.copies[f.Path] = []hostCopy{{size: f.Size, mode: f.Mode, digestPrefix: digests[0]}}
			digests = digests[1:]
		}
	}
	return t.host, nil
}

func (t *existingTree) unpack(ctx context.Context, _ plan, last bool) error {
	if !last {
		t.dialogue.Send("unpack")
		_, err := t.readLine(ctx)
		return err
	}
	t.dialogue.Send("publish")
	for range len(t.folders) + 1 { // each folder's line is a sign of life
		_, err := t.readLine(ctx)
		if errors.Is(err, errScriptEnded) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return errTooManyLines
}

var (
	errScriptEnded  = errors.New("the host's script has ended early")
	errTooManyLines = errors.New("the host has printed more than it was asked for")
)

func (t *existingTree) readLine(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, scriptTimeout, &remote.TimeoutError{Script: "put", After: scriptTimeout})
	defer cancel()
	line, err := t.dialogue.ReadLine(ctx)
	if errors.Is(err, io.EOF) && !remote.IsUnreachable(err) {
		return "", errScriptEnded
	}
	return line, err
}

func (t *existingTree) readLines(ctx context.Context, count int) ([]string, error) {
	lines := make([]string, count)
	for i := range lines {
		line, err := t.readLine(ctx)
		if err != nil {
			return nil, err
		}
		lines[i] = line
	}
	return lines, nil
}

// readList reads up to a line that is a dot.
func (t *existingTree) readList(ctx context.Context) (lines []string, err error) {
	room := 64*len(t.stamped) + 64
	for room > 0 {
		line, err := t.readLine(ctx)
		if err != nil || line == "." {
			return lines, err
		}
		lines = append(lines, line)
		room -= len(line) + 1
	}
	return nil, errTooManyLines
}
