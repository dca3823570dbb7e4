package mirror

import (
	"bufio"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"os"
	"path"
	"path/filepath"
)

// A Draft is a file that is being made here. It needs no descriptor while it is paused, so there may be thousands.
type Draft struct {
	folder    *Folder
	file      File
	temporary string

	out    *os.File // nil while it is paused
	buffer *bufio.Writer
	sum    hash.Hash
	err    error // the first; Keep returns it
}

// NewDraft begins the file of that name. stamp is as in a File.
func (f *Folder) NewDraft(name, stamp string) *Draft {
	return &Draft{
		folder: f, file: File{Name: name, Stamp: stamp},
		temporary: path.Join(path.Dir(name), ".fleet-"+rand.Text()), sum: sha256.New(),
	}
}

// Has reports whether a file with that stamp has been kept, and is still here.
func (f *Folder) Has(name, stamp string) bool {
	return f.Compare(File{Name: name, Size: f.lookUp(name).Size, Stamp: stamp}) != Outdated
}

func (d *Draft) open() error {
	if d.out != nil || d.err != nil {
		return d.err
	}
	name := d.folder.path(d.temporary)
	d.err = os.MkdirAll(filepath.Dir(name), 0o777)
	if d.err == nil {
		d.out, d.err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		d.buffer = bufio.NewWriter(d.out)
	}
	return d.err
}

// AddLine appends a line. A failure shows in Keep.
func (d *Draft) AddLine(text string) {
	if d.open() != nil {
		return
	}
	line := []byte(text + "\n")
	d.sum.Write(line)
	d.file.Size += int64(len(line))
	_, d.err = d.buffer.Write(line)
}

// Pause closes the draft's file until the next line.
func (d *Draft) Pause() {
	if d.out != nil {
		d.err = errors.Join(d.err, d.buffer.Flush(), d.out.Close())
		d.out = nil
		d.buffer = nil
	}
}

// Keep gives the draft its name, by the rules of Compare and Place.
func (d *Draft) Keep() (setAside string, err error) {
	defer d.Discard()
	d.Pause()
	if d.err != nil {
		return "", d.err
	}
	d.file.Digest = hex.EncodeToString(d.sum.Sum(nil))
	if d.folder.Compare(d.file) != Outdated {
		return "", nil
	}
	if err := d.open(); err != nil {
		return "", err
	}
	d.err = d.out.Sync() // it may be about to become the last copy
	d.Pause()
	if d.err != nil {
		return "", d.err
	}
	return d.folder.Place(d.temporary, d.file)
}

// Discard removes the draft.
func (d *Draft) Discard() {
	d.Pause()
	_ = os.Remove(d.folder.path(d.temporary))
}
