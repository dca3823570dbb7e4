// Package transfer lists a host's files, and copies files to and from it.
package transfer

import (
	"context"

	"github.com/fleet/fleet/remote"
)

// The types of package remote, which still holds the implementation.
type (
	File           = remote.File
	Entry          = remote.Entry
	Mount          = remote.Mount
	Draft          = remote.Draft
	UploadResult   = remote.UploadResult
	PutResult      = remote.PutResult
	DownloadResult = remote.DownloadResult
	Upload         remote.Upload
	Put            remote.Put
	Download       remote.Download
)

// Its functions and errors.
var (
	ReadFile      = remote.ReadFile
	NewFile       = remote.NewFile
	NewFolder     = remote.NewFolder
	NewLink       = remote.NewLink
	LocalMode     = remote.LocalMode
	AsUnreadable  = remote.AsUnreadable
	ErrDiskFull   = remote.ErrDiskFull
	ErrUnreadable = remote.ErrUnreadable
)

// Run sends the files that the host's store lacks, and links the others.
func (u Upload) Run(ctx context.Context, conn *remote.Conn) (UploadResult, error) {
	return conn.Upload(ctx, remote.Upload(u))
}

// Run copies the files to the host.
func (p Put) Run(ctx context.Context, conn *remote.Conn) (PutResult, error) {
	return conn.Put(ctx, remote.Put(p))
}

// Run fetches the entries whose size or time differs from the local copy.
func (d Download) Run(ctx context.Context, conn *remote.Conn) (DownloadResult, error) {
	return conn.Download(ctx, remote.Download(d))
}

// List returns everything below dir, sorted by path, without following links.
func List(ctx context.Context, conn *remote.Conn, dir string) ([]Entry, error) {
	return conn.List(ctx, dir)
}

// Find lists what an absolute path or glob names, and all that is below it.
func Find(ctx context.Context, conn *remote.Conn, pattern string) (dir string, entries []Entry, err error) {
	return conn.Find(ctx, pattern)
}

// Abs makes paths absolute as the login's shell would.
func Abs(ctx context.Context, conn *remote.Conn, paths ...string) ([]string, error) {
	return conn.Abs(ctx, paths...)
}
