package fleet

import (
	"context"

	"github.com/fleet/fleet/internal/filecopy"
)

// CopyOptions say what Put or Get copies.
type CopyOptions = filecopy.Options

// Copied tells what went to or came from one host.
type Copied = filecopy.Copied

// Put copies local files to every host, to a place that is read as cp reads it.
// The error is for sources that cannot be read; no host has been touched then.
func (f *Fleet) Put(ctx context.Context, options CopyOptions) ([]Result[Copied], error) {
	return filecopy.Put(ctx, f.pool, options)
}

// Get copies files of every host to a folder of its own below To, and writes nothing outside that.
func (f *Fleet) Get(ctx context.Context, options CopyOptions) []Result[Copied] {
	return filecopy.Get(ctx, f.pool, options)
}
