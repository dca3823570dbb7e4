package transfer

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/listlimit"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

var (
	//go:embed store.sh
	storeScript string
	//go:embed unpack.sh
	unpackScript string
)

// An Upload fills a new folder on a host. If it fails, throw the folder away.
// It needs only one of the host's sessions at a time.
type Upload struct {
	Dir   string // absolute; it must exist, hold none of the files, and be closed to other logins
	Files []File

	// Store is a folder, on the same file system, that keeps a hard link to the
	// latest version of each file, so that it is not sent again. Anything in it
	// may be removed at any time. Files that came through it must never be
	// changed in place. With "", everything is sent.
	Store string

	Progress func(done, total int64) // in bytes; may be nil
}

// An UploadResult tells what an Upload did.
type UploadResult struct {
	Sent, Unchanged int // files
	Bytes           int64
}

// Run sends the files that the host's store lacks, and links the others.
func (u Upload) Run(ctx context.Context, conn *remote.Conn) (UploadResult, error) {
	if err := checkAreBelow(u.Files); err != nil {
		return UploadResult{}, err
	}
	conn = conn.ForFiles()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	to := &newFolder{Upload: u, conn: conn, archive: ".fleet-" + rand.Text()}
	result, err := send(ctx, conn, to, time.Now(), u.Progress)
	if _, retry := errors.AsType[retryError](err); retry {
		conn.Logf("sending file by file, after this: %v", err)
		to.Store = ""
		to.fileByFile = true
		result, err = send(ctx, conn, to, time.Now(), u.Progress)
	}
	switch {
	case errors.Is(err, errChanged):
		err = hint.With(err, "run the command again, or list the file in .fleetignore")
	case errors.Is(err, ErrDiskFull):
		err = hint.With(err, "run 'fleet clean', or set remote_dir to a larger disk")
	}
	return result, err
}

// storeName is what a store calls the file.
func (f File) storeName() string { return f.pathHash() + "-" + f.Digest() }

// pathHash keeps equal files in two places from becoming hard links of each other, and tells a file's older versions.
func (f File) pathHash() string {
	sum := sha256.Sum256([]byte(f.name))
	return hex.EncodeToString(sum[:12])
}

// newFolder is the destination of an Upload.
type newFolder struct {
	Upload
	conn       *remote.Conn
	archive    string // its name in Dir
	fileByFile bool

	usesArchive bool
	listed      chan storeListing
}

type storeListing struct {
	copies map[string][]hostCopy // by the start of the pathHash; nil without a usable store
	err    error
}

func (d *newFolder) script(text string, args []string) sh.Script {
	return sh.Script{
		Name: "upload", Text: archiveLibrary + text, Args: args, Timeout: scriptTimeout,
		Vars: []sh.Var{{Name: "dir", Value: d.Dir}, {Name: "store", Value: d.Store}, {Name: "archive", Value: d.archive}},
	}
}

// begin returns only once the script has its session, so that SFTP cannot keep it from one.
func (d *newFolder) begin(ctx context.Context) (location, error) {
	reader, writer := io.Pipe()
	survey := d.script(storeScript, nil)
	go func() { writer.CloseWithError(d.conn.Stream(ctx, survey, writer, io.Discard)) }()
	output := bufio.NewReader(reader)
	line, err := output.ReadSlice('\n')
	if err != nil {
		_ = reader.Close()
		return location{}, err
	}
	where := location{dir: d.Dir, files: d.Files, store: d.Store}
	d.usesArchive = string(line) == "tar\n" && !d.fileByFile
	if d.usesArchive {
		where.archive = path.Join(d.Dir, d.archive)
	}
	listed := make(chan storeListing, 1)
	d.listed = listed
	go func() {
		defer reader.Close()
		copies, err := readStore(output)
		listed <- storeListing{copies, err}
	}()
	return where, nil
}

func (d *newFolder) inventory(context.Context) (inventory, error) {
	listing := <-d.listed
	if listing.err != nil {
		return inventory{}, listing.err
	}
	if listing.copies == nil {
		d.Store = ""
		return inventory{}, nil
	}
	host := inventory{hasStore: true, copies: map[string][]hostCopy{}}
	for _, f := range d.Files {
		hash := f.pathHash()
		for _, have := range listing.copies[hash[:8]] {
			have.storeKey = hash + "-" + have.storeKey
			host.copies[f.Path] = append(host.copies[f.Path], have)
		}
	}
	return host, nil
}

// readStore reads lines of "PATH-DIGEST-MODE SIZE MODE", in gzip. Keys still lack the pathHash.
func readStore(output io.Reader) (map[string][]hostCopy, error) {
	listing, err := gzip.NewReader(output)
	if errors.Is(err, io.EOF) && !remote.IsUnreachable(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	copies := map[string][]hostCopy{}
	var budget listlimit.Budget
	lines := bufio.NewScanner(listing)
	for lines.Scan() {
		if err := budget.Add(lines.Text()); err != nil {
			return nil, err
		}
		var name string
		var have hostCopy
		if _, err := fmt.Sscanf(lines.Text(), "%s %d %o", &name, &have.size, &have.mode); err != nil {
			continue
		}
		parts := strings.Split(name, "-")
		if len(parts) != 3 {
			continue
		}
		have.digestPrefix = parts[1]
		have.storeKey = parts[1] + "-" + parts[2]
		copies[parts[0]] = append(copies[parts[0]], have)
	}
	return copies, lines.Err()
}

func (d *newFolder) unpack(ctx context.Context, p plan, _ bool) error {
	if !d.usesArchive && len(p.outdated) == 0 {
		return nil
	}
	_, err := d.conn.Run(ctx, d.script(unpackScript, p.outdated))
	return err
}
