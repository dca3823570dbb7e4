//go:build linux

package sftpserver

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"
	"time"
)

// The types of packet.
const (
	typeInit     = 1
	typeVersion  = 2
	typeOpen     = 3
	typeClose    = 4
	typeRead     = 5
	typeWrite    = 6
	typeLstat    = 7
	typeFstat    = 8
	typeSetstat  = 9
	typeFsetstat = 10
	typeOpendir  = 11
	typeReaddir  = 12
	typeRemove   = 13
	typeMkdir    = 14
	typeRmdir    = 15
	typeRealpath = 16
	typeStat     = 17
	typeRename   = 18
	typeReadlink = 19
	typeSymlink  = 20
	typeStatus   = 101
	typeHandle   = 102
	typeData     = 103
	typeName     = 104
	typeAttrs    = 105
	typeExtended = 200
)

// The codes of a status.
const (
	statusOK          = 0
	statusEOF         = 1
	statusNoSuchFile  = 2
	statusDenied      = 3
	statusFailure     = 4
	statusUnsupported = 8
)

// The flags that say which attributes a packet has.
const (
	hasSize  = 1
	hasOwner = 2
	hasMode  = 4
	hasTimes = 8
)

// maxPacket is OpenSSH's limit too.
const maxPacket = 256 << 10

var errCutShort = errors.New("an SFTP request is cut short")

// A request is what is left to read of a packet. Reading past its end gives zeros, and sets isCutShort.
type request struct {
	rest       []byte
	isCutShort bool
}

func readRequest(in io.Reader) (*request, error) {
	var size uint32
	if err := binary.Read(in, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxPacket {
		return nil, fmt.Errorf("an SFTP request of %d bytes is too large", size)
	}
	r := &request{rest: make([]byte, size)}
	_, err := io.ReadFull(in, r.rest)
	return r, err
}

func (r *request) take(size uint32) []byte {
	if int64(size) > int64(len(r.rest)) {
		r.isCutShort = true
		return make([]byte, min(size, 8))
	}
	taken := r.rest[:size]
	r.rest = r.rest[size:]
	return taken
}

func (r *request) uint32() uint32 { return binary.BigEndian.Uint32(r.take(4)) }
func (r *request) int64() int64   { return int64(binary.BigEndian.Uint64(r.take(8))) }
func (r *request) bytes() []byte  { return r.take(r.uint32()) }
func (r *request) text() string   { return string(r.bytes()) }

// attributes are those that a client wants a file to have.
type attributes struct {
	flags              uint32
	size               int64
	uid, gid, mode     uint32
	accessed, modified time.Time
}

func (r *request) attributes() (a attributes) {
	a.flags = r.uint32()
	if a.has(hasSize) {
		a.size = r.int64()
	}
	if a.has(hasOwner) {
		a.uid = r.uint32()
		a.gid = r.uint32()
	}
	if a.has(hasMode) {
		a.mode = r.uint32() & 0o7777
	}
	if a.has(hasTimes) {
		a.accessed = time.Unix(int64(r.uint32()), 0)
		a.modified = time.Unix(int64(r.uint32()), 0)
	}
	return a
}

func (a attributes) has(flag uint32) bool { return a.flags&flag != 0 }

func (a attributes) modeOr(fallback uint32) uint32 {
	if a.has(hasMode) {
		return a.mode
	}
	return fallback
}

// A reply is a packet's type, and then what follows the request's id.
type reply []byte

func (r reply) uint32(n uint32) reply { return binary.BigEndian.AppendUint32(r, n) }
func (r reply) text(s string) reply   { return append(r.uint32(uint32(len(s))), s...) }

func (r reply) attributes(info fs.FileInfo) reply {
	stat := info.Sys().(*syscall.Stat_t)
	r = r.uint32(hasSize | hasOwner | hasMode | hasTimes)
	r = binary.BigEndian.AppendUint64(r, uint64(info.Size()))
	return r.uint32(stat.Uid).uint32(stat.Gid).uint32(stat.Mode).uint32(uint32(stat.Atim.Sec)).uint32(uint32(stat.Mtim.Sec))
}

func (r reply) packet(id uint32) []byte {
	const idSize = 4
	packet := append(reply{}.uint32(uint32(len(r)+idSize)), r[0])
	return append(packet.uint32(id), r[1:]...)
}

func status(err error) reply {
	code := uint32(statusFailure)
	switch {
	case err == nil:
		return reply{typeStatus}.uint32(statusOK).text("").text("")
	case errors.Is(err, io.EOF):
		code = statusEOF
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		code = statusNoSuchFile
	case errors.Is(err, fs.ErrPermission):
		code = statusDenied
	case errors.Is(err, errors.ErrUnsupported):
		code = statusUnsupported
	}
	return reply{typeStatus}.uint32(code).text(err.Error()).text("")
}

func attributesReply(info fs.FileInfo, err error) reply {
	if err != nil {
		return status(err)
	}
	return reply{typeAttrs}.attributes(info)
}

func nameReply(name string, err error) reply {
	if err != nil {
		return status(err)
	}
	return reply{typeName}.uint32(1).text(name).text(name).uint32(0)
}
