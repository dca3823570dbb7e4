package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/transfer"
)

// The limits of one group keep its listing within what a client takes from a host.
const (
	deploysAtOnce = 1000
	uploadsAtOnce = 200_000
	maxManifest   = 256 << 20
)

// A deploy is the folder with the frozen files of one launch.
type deploy struct {
	id       string
	code     string // the digest of its version; "" if it names none
	starting bool   // its jobs may not exist yet
	ofBatch  bool   // a batch may come to need it again
	hasFiles bool
	// environment is the digest of the one that was made for its code, or "".
	environment string

	uploaded uploadSet
	// Its entries are what jobs wrote, once the deploy is listed.
	folder
	// disposable are the files that can be had again.
	disposable []transfer.Entry
}

func newDeploy(id string) *deploy {
	return &deploy{id: id, folder: folder{name: path.Join(id, "files"), prefix: "deploy-" + id}}
}

// created returns false for a folder that fleet did not name.
func (d *deploy) created() (time.Time, bool) {
	created, err := time.Parse(idTime, d.id[:min(len(d.id), len(idTime))])
	return created, err == nil
}

// An uploadSet is a manifest's files, in as much detail as a listing has.
type uploadSet map[workdir.File]bool

// parseUploads makes an empty set of a manifest that cannot be read: in doubt, a file is a job's.
func parseUploads(text []byte) uploadSet {
	manifest, _ := workdir.Parse(text)
	set := uploadSet{}
	for _, file := range manifest.Files {
		file.Nanos = 0
		file.Target = ""
		set[file] = true
	}
	return set
}

func (s uploadSet) has(entry transfer.Entry) bool {
	if entry.Mode&fs.ModeSymlink != 0 {
		return s[workdir.File{Path: job.Text(entry.Path), Link: true}]
	}
	return s[workdir.File{Path: job.Text(entry.Path), Size: entry.Size, Modified: entry.ModTime.Unix()}]
}

// split leaves in the deploy's entries only what jobs wrote.
func (d *deploy) split() {
	listed := d.entries
	d.entries = nil
	for _, entry := range listed {
		switch {
		case entry.Mode.IsDir():
		case d.uploaded.has(entry) || workdir.IsBytecode(entry.Path):
			d.disposable = append(d.disposable, entry)
		default:
			d.entries = append(d.entries, entry)
		}
	}
}

// forDeploys lists the deploys, and calls work with as many of them at a time as it can, until that fails.
func (p *Project) forDeploys(ctx context.Context, deploys []*deploy, work func(*group, []*deploy) error) error {
	// Manifests come first: a job's end removes the uploaded files, and only then takes them off its manifest.
	if err := p.readManifests(ctx, deploys); err != nil {
		return err
	}
	for _, some := range inGroups(deploys) {
		g := &group{project: p, dir: p.deploysDir()}
		for _, d := range some {
			if d.hasFiles {
				g.folders = append(g.folders, &d.folder)
			}
		}
		g.list(ctx)
		for _, d := range some {
			d.split()
		}
		err := work(g, some)
		g.closeUp(ctx)
		if err != nil {
			return err
		}
		for _, d := range some {
			d.disposable = nil // they may be millions in all
		}
	}
	return nil
}

func inGroups(deploys []*deploy) (groups [][]*deploy) {
	start, uploads := 0, 0
	for i, d := range deploys {
		uploads += len(d.uploaded)
		if i+1 == len(deploys) || i+1-start == deploysAtOnce || uploads >= uploadsAtOnce {
			groups = append(groups, deploys[start:i+1])
			start, uploads = i+1, 0
		}
	}
	return groups
}

func (p *Project) readManifests(ctx context.Context, deploys []*deploy) error {
	reader := &manifestReader{parsed: map[[sha256.Size]byte]uploadSet{}}
	var dirs []string
	for _, d := range deploys {
		if d.hasFiles {
			reader.waiting = append(reader.waiting, d)
			dirs = append(dirs, p.deployDir(d))
		}
	}
	if len(dirs) == 0 {
		return nil
	}
	return p.host.Stream(ctx, sh.Script{
		Name: "reading manifests", Args: dirs, Timeout: scriptTimeout,
		// Not a zero byte, since a crash can leave a file full of those.
		Text: `for dir; do cat "$dir/manifest" 2>/dev/null; printf '\036'; done`,
	}, reader, io.Discard)
}

// A manifestReader gives the next waiting deploy each manifest that is written to it, and ended with a record separator.
type manifestReader struct {
	waiting []*deploy
	text    []byte
	parsed  map[[sha256.Size]byte]uploadSet // runs of the same code have the same manifest
}

func (r *manifestReader) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		part, after, isWhole := bytes.Cut(rest, []byte{0o36})
		r.text = append(r.text, part...)
		if len(r.waiting) == 0 || len(r.text) > maxManifest {
			return 0, errors.New("the host's manifests are damaged")
		}
		if isWhole {
			r.finish()
		}
		rest = after
	}
	return len(p), nil
}

func (r *manifestReader) finish() {
	digest := sha256.Sum256(r.text)
	if r.parsed[digest] == nil {
		r.parsed[digest] = parseUploads(r.text)
	}
	r.waiting[0].uploaded = r.parsed[digest]
	r.waiting = r.waiting[1:]
	r.text = r.text[:0]
}
