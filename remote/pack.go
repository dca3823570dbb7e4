package remote

import (
	"archive/tar"
	"bufio"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/fleet/fleet/internal/sh"
)

//go:embed pack.sh
var packLibrary string

// gzipBelow is the mean size of an item up to which a stream is compressed. Code and
// tar's headers shrink to a fraction; weights do not, and gzip would slow a fast link.
const gzipBelow = 16 << 10

// errUnpacked says that files are to go by SFTP, which needs no tar and tells best what is wrong.
var errUnpacked = errors.New("the files did not go as one stream")

// A parcel is what goes to a script once it has told what the host has.
type parcel struct {
	plan  []string // words for the script
	items []parcelItem
}

type parcelItem struct {
	header tar.Header
	file   *File // whose content follows the header, or nil
}

func (p *parcel) addFolder(name string, mode int64) {
	p.items = append(p.items, parcelItem{header: tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: mode, ModTime: time.Now()}})
}

func (p *parcel) addHardLink(name, to string) {
	p.items = append(p.items, parcelItem{header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: to}})
}

// add takes a file or link, and returns it as it will lie on the host.
func (p *parcel) add(name string, f File) Entry {
	if f.Mode&fs.ModeSymlink != 0 {
		p.items = append(p.items, parcelItem{header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: f.link, ModTime: time.Now()}})
		return f.Entry
	}
	f.ModTime = f.timeOnHost()
	p.items = append(p.items, parcelItem{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(f.Mode.Perm()), Size: f.Size, ModTime: f.ModTime}, &f})
	return f.Entry
}

// compression returns gzip's level.
func (p *parcel) compression() int {
	var size int64
	for _, item := range p.items {
		size += item.header.Size
	}
	switch {
	case size >= gzipBelow*int64(len(p.items)):
		return gzip.NoCompression
	case size < 1<<20:
		return gzip.DefaultCompression // it is mostly headers, and each round trip of TCP's slow start counts
	}
	return gzip.BestSpeed
}

// copyTo writes exactly the content that the digest was taken of, or fails.
func (f File) copyTo(w io.Writer, buffer []byte) error {
	if f.source == "" {
		_, err := w.Write(f.content)
		return err
	}
	source, err := f.open()
	if err != nil {
		return &sourceError{err, f}
	}
	defer source.Close()
	sum := sha256.New()
	for left := f.Size; ; {
		n, err := source.Read(buffer)
		sum.Write(buffer[:n])
		switch left -= int64(n); {
		case left < 0 || errors.Is(err, io.EOF) && digestOf(sum) != f.digest:
			return &sourceError{errChanged, f}
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return &sourceError{err, f}
		}
		if _, err := w.Write(buffer[:n]); err != nil {
			return err
		}
	}
}

// A sourceError is the fault of a local file, which no other way of sending would mend.
type sourceError struct {
	error
	file File
}

func (e *sourceError) Unwrap() error { return e.error }

// write also passes the contents of the files to sent.
func (p *parcel) write(to, sent io.Writer) error {
	link := bufio.NewWriterSize(to, 64<<10)
	coding, stream, finish := "plain", io.Writer(link), func() error { return nil }
	if level := p.compression(); level != gzip.NoCompression {
		compressor, _ := gzip.NewWriterLevel(link, level) // the level is valid
		coding, stream, finish = "gzip", compressor, compressor.Close
	}
	plan := sh.Quote(p.plan...)
	fmt.Fprintf(link, "%s %d\n%s", coding, len(plan), plan)
	archive, buffer := tar.NewWriter(stream), make([]byte, 256<<10)
	for _, item := range p.items {
		item.header.Format = tar.FormatGNU
		if err := archive.WriteHeader(&item.header); err != nil {
			return err
		}
		if item.file == nil {
			continue
		}
		if err := item.file.copyTo(io.MultiWriter(archive, sent), buffer); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), finish(), link.Flush())
}

// sendPacked runs a script that uses pack.sh. pack reads its survey of the host, and says what to send.
// All goes in one session and two round trips, where SFTP needs several for each file.
func (c *Conn) sendPacked(ctx context.Context, script Script, pack func(survey *bufio.Reader) (*parcel, error), advance func(int)) error {
	if c.target.IsLocal() {
		return errUnpacked
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := &TimeoutError{Script: script.Name, After: stallLimit}
	stalled := time.AfterFunc(stallLimit, func() { cancel(stall) })
	defer stalled.Stop()
	alive := func(int) { stalled.Reset(stallLimit) }

	script.Text = packLibrary + script.Text
	p, err := c.forFiles().start(ctx, script, io.Discard)
	if err != nil {
		return err
	}
	defer p.abandon()
	var progress gate // nothing is reported once this has returned
	defer progress.shut()
	sent := progress.to(countingWriter{io.Discard, func(n int64) {
		alive(0)
		advance(int(n))
	}})
	surveyed, done := make(chan struct{}), make(chan error, 1)
	go func() {
		done <- p.deliver(ctx, bufio.NewReader(notifyingReader{p.stdout, alive}), func(survey *bufio.Reader) (*parcel, error) {
			defer close(surveyed)
			return pack(survey)
		}, sent)
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case <-surveyed:
			p.awaitEnd(endPatience) // it cleans up
		default:
			if errors.Is(context.Cause(ctx), stall) {
				return errUnpacked // a survey of very many files may be that slow
			}
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, errUnpacked) {
		c.logf("%s: %v", c.target.Name, err)
	}
	return err
}

func (p *process) deliver(ctx context.Context, said *bufio.Reader, pack func(*bufio.Reader) (*parcel, error), sent io.Writer) error {
	sending, stop := context.WithCancel(ctx)
	defer stop()
	parcel, failure := pack(said)
	written := make(chan error, 1)
	go func() {
		var err error
		if failure == nil {
			err = parcel.write(stoppableWriter{sending, p.channel}, sent)
		}
		written <- err
		_ = p.channel.CloseWrite() // a dead link shows as the script's end
	}()
	complaint := readComplaint(said, stop)
	ended := p.wait()
	if ended != nil {
		p.abandon() // the writer may wait for room that nobody makes
	}
	unwritten := <-written
	if _, ours := errors.AsType[*sourceError](unwritten); ours {
		return unwritten
	}
	_, exited := errors.AsType[*ExitError](ended)
	switch failure = errors.Join(ended, failure, unwritten); {
	case ended != nil && !exited:
		return ended
	case strings.Contains(complaint, "quota exceeded"):
		return errOverQuota
	case strings.Contains(complaint, "No space left"), strings.Contains(complaint, "Wrote only"):
		return ErrDiskFull
	case failure != nil:
		return fmt.Errorf("%w: %s", errUnpacked, strings.Join(strings.Fields(complaint+" "+failure.Error()), " "))
	}
	return nil
}

// readComplaint returns tar's first. It calls stop at once, since tar would take in all the rest.
func readComplaint(said *bufio.Reader, stop func()) (complaint string) {
	for {
		line, err := said.ReadSlice('\n')
		if text := string(line); complaint == "" && strings.HasPrefix(text, "tar: ") && !strings.HasPrefix(text, "tar: Read checkpoint") {
			complaint = text
			stop()
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return complaint
		}
	}
}

type stoppableWriter struct {
	ctx context.Context
	io.Writer
}

func (w stoppableWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.Writer.Write(p)
}

func readLine(r *bufio.Reader) (string, error) { return readUntil(r, '\n') }

// readUntil returns what comes before end. The longest line of a survey has a letter for each file.
func readUntil(r *bufio.Reader, end byte) (string, error) {
	const longest = 16 << 20
	var text []byte
	for len(text) <= longest {
		part, err := r.ReadSlice(end)
		if text = append(text, part...); !errors.Is(err, bufio.ErrBufferFull) {
			return strings.TrimSuffix(string(text), string(end)), err
		}
	}
	return "", bufio.ErrTooLong
}
