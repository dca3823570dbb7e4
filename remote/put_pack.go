package remote

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"

	"github.com/fleet/fleet/internal/sh"
)

//go:embed put_pack.sh
var putPackScript string

// A host reads a file to see that it is unchanged, which for large ones is no faster than sending them.
const (
	largestCompared = 64 << 20
	mostCompared    = 1 << 30
)

const setgid = 0o2000

// A putPacker sends what is new or changed to the private folders of those that the host has.
// A new folder goes there with all that it holds, and is renamed as one.
type putPacker struct {
	*putter
	put      Put
	wasNew   *atomic.Bool
	folders  []string // as the script lists them
	others   []File   // likewise
	existing map[string]bool
	setgid   map[string]bool
	same     map[string]bool
}

func (c *Conn) putPacked(ctx context.Context, put Put, wasNew *atomic.Bool) (PutResult, error) {
	if slices.ContainsFunc(put.Files, func(f File) bool {
		return strings.Contains(f.Path, "\n") || f.Mode.IsDir() && f.Mode&0o700 != 0o700
	}) {
		c.logf("%s: %v: a name has a line break, or a folder is read-only", c.target.Name, errUnpacked)
		return PutResult{}, errUnpacked
	}
	p := &putPacker{
		putter: newPutter(put), put: put, wasNew: wasNew, folders: slices.Concat(foldersByDepth(put.Files)...),
		others:   slices.DeleteFunc(slices.Clone(put.Files), func(f File) bool { return f.Mode.IsDir() }),
		existing: map[string]bool{}, setgid: map[string]bool{}, same: map[string]bool{},
	}
	to, inHome := cutHome(put.To)
	renames := ""
	if top, alone := put.soleTop(); alone && !strings.HasSuffix(put.To, "/") {
		if renames = "file"; top.Mode.IsDir() {
			renames = "folder"
		}
	}
	err := c.sendPacked(ctx, Script{Name: "put", Text: putPackScript, Args: p.folders, Vars: []Var{
		{Name: "to", Value: path.Clean(to)}, sh.Flag("in_home", inHome), {Name: "renames", Value: renames}, {Name: "staging", Value: p.staging}, {Name: "stamps", Value: p.stamps()},
	}}, p.pack, p.advance)

	p.mu.Lock()
	result := p.placed
	p.mu.Unlock()
	if source, ours := errors.AsType[*sourceError](err); ours {
		return result, p.writeFailure(source.file, source.error)
	} else if errors.Is(err, ErrDiskFull) {
		return result, p.explain(p.explainRoom(err))
	} else if err != nil {
		return result, err
	}
	p.advance(int(p.total - p.done))
	result.Files, result.Bytes, result.Unchanged = len(p.others), p.total, len(p.same)
	return result, nil
}

// stamps returns what stat says of each file if it is unchanged, as the script takes it.
func (p *putPacker) stamps() string {
	const regular = 0x8000
	var text strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &text)
	compressor := gzip.NewWriter(encoder)
	room := int64(mostCompared)
	for _, f := range p.others {
		if !f.Mode.IsRegular() || f.Size > min(largestCompared, room) {
			fmt.Fprintf(compressor, "- - - ./%s\n", f.Path)
			continue
		}
		room -= f.Size
		fmt.Fprintf(compressor, "%x %d %d ./%s\n", regular|uint32(f.Mode.Perm()), f.Size, f.timeOnHost().Unix(), f.Path)
	}
	_, _ = compressor.Close(), encoder.Close() // they write to memory
	return text.String()
}

func (p *putPacker) pack(survey *bufio.Reader) (*parcel, error) {
	home, errHome := readUntil(survey, 0)
	workingDir, errDir := readUntil(survey, 0)
	how, errHow := readLine(survey)
	kinds, err := readLine(survey)
	if err := cmp.Or(errHome, errDir, errHow, err); err != nil {
		return nil, err
	}
	put := p.put
	put.To = absolute(put.To, home, workingDir)
	p.wasNew.Store(how == "as")
	p.aim(put, how == "into")
	for i, folder := range append([]string{"."}, p.folders...) {
		if i < len(kinds) {
			p.existing[folder], p.setgid[folder] = kinds[i] != '-', kinds[i] == 'g'
		}
	}
	if how == "into" {
		if err := p.readComparison(survey); err != nil {
			return nil, err
		}
	}
	return p.parcel(), nil
}

// readComparison trusts sizes and times only as far as the contents bear them out.
func (p *putPacker) readComparison(survey *bufio.Reader) error {
	digest, _ := readLine(survey)
	matches, err := readLine(survey)
	if err != nil || len(matches) != len(p.others) {
		return errors.Join(errors.New("the host's files were not compared"), err)
	}
	sum := sha256.New()
	for i, f := range p.others {
		if matches[i] == '1' {
			p.same[f.Path] = true
			fmt.Fprintln(sum, f.digest)
		}
	}
	if !strings.HasPrefix(digest, digestOf(sum)) {
		clear(p.same)
	}
	return nil
}

// parcel's plan is the private folders.
func (p *putPacker) parcel() *parcel {
	parcel, made := new(parcel), map[string]bool{}
	// draft returns where a name waits, and the bit by which a team's folder hands its group down.
	draft := func(name string) (_ string, bit int64) {
		home := path.Dir(name)
		for home != "." && !p.existing[home] {
			home = path.Dir(home)
		}
		if p.setgid[home] {
			bit = setgid
		}
		staging := path.Join(home, p.staging)
		if !made[staging] {
			made[staging], parcel.plan = true, append(parcel.plan, staging)
			parcel.addFolder(staging, 0o700|bit)
		}
		return path.Join(staging, strings.TrimPrefix(name, home+"/")), bit
	}
	modes := p.modes()
	for _, folder := range slices.Concat(foldersByDepth(p.Files)...) {
		if !p.existing[folder] {
			name, bit := draft(folder)
			parcel.addFolder(name, int64(modes(folder))|bit)
		}
	}
	for _, f := range p.Files {
		if !f.Mode.IsDir() && !p.same[f.Path] {
			name, _ := draft(f.Path)
			parcel.add(name, f)
		}
	}
	if len(parcel.plan) > 0 {
		parcel.add(path.Join(parcel.plan[0], p.staging), NewFile("", 0o600, nil))
	}
	return parcel
}
