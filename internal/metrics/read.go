package metrics

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/internal/hostconn"
)

// errUnreadable is for a file that is there, and gives no content.
var errUnreadable = errors.New("is not a file that can be read")

// ReadIn is Parse for the file in a local folder. A folder without one has no scalars.
func ReadIn(dir string) ([]Scalar, error) {
	name := filepath.Join(dir, FileName)
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil || !info.Mode().IsRegular() {
		return nil, errUnreadable
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, errUnreadable
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, mostBytes+1))
	if err != nil {
		return nil, errUnreadable
	}
	return Parse(data)
}

// ReadOn is Parse for files of a host. It calls found with the index of each that is there.
func ReadOn(ctx context.Context, host hostconn.Host, files []string, found func(index int, scalars []Scalar, err error)) error {
	return host.ReadFiles(ctx, files, mostBytes+1, func(file hostconn.File) {
		if !file.IsReadable {
			found(file.Index, nil, errUnreadable)
			return
		}
		scalars, err := Parse(file.Content)
		found(file.Index, scalars, err)
	})
}
