package remote

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

//go:embed upload_pack.sh
var uploadPackScript string

// storeInStream is short enough for a plain tar header.
const storeInStream = "/proc/self/fd/3/"

func (c *Conn) uploadPacked(ctx context.Context, upload Upload) (UploadResult, error) {
	u := newUploader(upload)
	script := Script{Name: "upload", Text: uploadPackScript, Vars: []Var{{Name: "dir", Value: u.Dir}, {Name: "store", Value: u.Store}}}
	var linked int64
	err := c.sendPacked(ctx, script, func(survey *bufio.Reader) (*parcel, error) {
		if err := u.readStore(survey); err != nil {
			return nil, err
		}
		p := u.pack()
		linked = u.total - u.result.Bytes
		return p, nil
	}, u.advance)
	if source, ours := errors.AsType[*sourceError](err); ours {
		return UploadResult{}, uploadFailure(source.file, source.error)
	} else if err != nil {
		return UploadResult{}, u.explainRoom(err)
	}
	u.advance(int(linked))
	return u.result, nil
}

func (u *uploader) readStore(survey *bufio.Reader) error {
	if line, err := readLine(survey); line != "store" {
		u.Store = ""
		return err
	}
	listing, err := gzip.NewReader(survey)
	if err != nil {
		return err
	}
	listing.Multistream(false)
	lines := bufio.NewScanner(io.LimitReader(listing, 128*maxEntries))
	for n := 0; lines.Scan(); n++ {
		if n == maxEntries {
			return errHugeListing
		}
		fields := strings.Fields(lines.Text())
		if len(fields) != 4 {
			continue
		}
		size, errSize := strconv.ParseInt(fields[1], 10, 64)
		mode, errMode := strconv.ParseUint(fields[2], 8, 32)
		seconds, errTime := strconv.ParseInt(fields[3], 10, 64)
		if errors.Join(errSize, errMode, errTime) == nil {
			u.noteStored(Entry{fields[0], fs.FileMode(mode), size, time.Unix(seconds, 0)})
		}
	}
	return lines.Err()
}

// pack also counts the result. Its plan is the places of which the store may have an outdated file.
func (u *uploader) pack() *parcel {
	p := new(parcel)
	for _, folder := range slices.Concat(foldersByDepth(u.Files)...) {
		p.addFolder(folder, 0o755)
	}
	for _, f := range u.Files {
		switch {
		case f.Mode.IsDir():
		case f.Mode&fs.ModeSymlink != 0:
			u.result.Entries = append(u.result.Entries, p.add(f.Path, f))
		case f.Secret || u.Store == "":
			u.result.countSent(p.add(f.Path, f))
		default:
			u.packOrLink(p, f)
		}
	}
	return p
}

func (u *uploader) packOrLink(p *parcel, f File) {
	place, name := f.storeName()
	// The link names the whole digest, so a wrong match fails the stream and gives no wrong file.
	brief := place[:8] + name[len(place):][:5]
	versions := u.stored[place[:8]]
	if i := slices.IndexFunc(versions, func(kept Entry) bool { return f.isKeptAs(kept, brief) }); i >= 0 {
		p.addHardLink(f.Path, storeInStream+name)
		u.result.countUnchanged(f.Entry, versions[i])
		return
	}
	if len(versions) > 0 {
		p.plan = append(p.plan, place)
	}
	u.result.countSent(p.add(f.Path, f))
	// After the content, so that a file which is cut short or has changed does not get into the store.
	p.addHardLink(storeInStream+name, f.Path)
}
