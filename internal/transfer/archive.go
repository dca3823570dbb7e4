package transfer

import (
	"archive/tar"
	"bufio"
	_ "embed"
	"io"
	"io/fs"
	"time"

	"github.com/klauspost/compress/gzip"
)

//go:embed archive.sh
var archiveLibrary string

// storeInArchive is the store as unpack.sh opens it. Its real path would be too long for a plain tar header.
const storeInArchive = "/proc/self/fd/3/"

// compressBelow is the mean size of a step up to which an archive is compressed. Code and
// tar's headers shrink to a fraction; images do not, and compressing would slow a fast link.
const compressBelow = 16 << 10

func compressionLevel(steps []step) int {
	var size int64
	for _, s := range steps {
		size += s.size()
	}
	switch {
	case size >= compressBelow*int64(len(steps)):
		return gzip.NoCompression
	case size < 1<<20:
		return gzip.DefaultCompression // it is mostly headers, and each round trip of TCP's slow start counts
	}
	return gzip.BestSpeed
}

// writeArchive writes a tar file that takes the steps. It is always in gzip's format, whose checksum shows a damaged one.
func writeArchive(to io.Writer, steps []step, sent *meter) error {
	buffered := bufio.NewWriterSize(to, 32<<10)
	compressor, err := gzip.NewWriterLevel(buffered, compressionLevel(steps))
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressor)
	buffer := make([]byte, 128<<10)
	for _, s := range steps {
		if err := archive.WriteHeader(headerOf(s)); err != nil {
			return err
		}
		if s.action != writeFile {
			continue
		}
		if err := copyContent(archive, s.file, sent, buffer); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	if err := compressor.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func copyContent(to io.Writer, f *File, sent *meter, buffer []byte) error {
	source, err := f.open()
	if err != nil {
		return err
	}
	defer source.Close()
	_, err = io.CopyBuffer(to, io.TeeReader(source, sent), buffer)
	return err
}

func headerOf(s step) *tar.Header {
	header := &tar.Header{Format: tar.FormatGNU, Name: s.path, ModTime: s.modTime.Truncate(time.Second)}
	switch s.action {
	case writeFile:
		header.Typeflag = tar.TypeReg
		header.Mode = int64(s.file.Mode.Perm())
		header.Size = s.file.Size
	case makeSymlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname = s.file.link
	case linkFromStore:
		header.Typeflag = tar.TypeLink
		header.Linkname = storeInArchive + s.file.storeName()
	case linkToStore:
		header.Typeflag = tar.TypeLink
		header.Name = storeInArchive + s.file.storeName()
		header.Linkname = s.path
	default:
		header.Typeflag = tar.TypeDir
		header.Name += "/"
		header.Mode = int64(s.mode.Perm())
		if s.mode&fs.ModeSetgid != 0 {
			header.Mode |= 0o2000
		}
	}
	return header
}
