package hostconn

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/base64"
	"io"
	"strconv"
	"time"

	"github.com/fleet/fleet/internal/sh"
)

//go:embed files.sh
var filesScript string

// A File is the start of one of the host's.
type File struct {
	Index      int // among the names that were asked for
	Content    []byte
	IsReadable bool
}

// ReadFiles passes on the first mostBytes of each of the named files that exists, all in one command.
// A name that is not a whole path begins at the login's folder.
func (h Host) ReadFiles(ctx context.Context, names []string, mostBytes int, emit func(File)) error {
	if len(names) == 0 {
		return nil
	}
	script := h.Script(sh.Script{
		Name: "reading files", Text: filesScript, Args: names, Timeout: 10 * time.Minute,
		Vars: []sh.Var{{Name: "most_bytes", Value: strconv.Itoa(mostBytes)}},
	})
	output, toOutput := io.Pipe()
	defer output.Close()
	go func() { toOutput.CloseWithError(h.Stream(ctx, script, toOutput, io.Discard)) }()

	lines := bufio.NewScanner(output)
	lines.Buffer(nil, base64.StdEncoding.EncodedLen(mostBytes)+bufio.MaxScanTokenSize)
	for index := 0; lines.Scan(); index++ {
		if lines.Text() != "." && index < len(names) {
			content, err := base64.StdEncoding.DecodeString(lines.Text())
			emit(File{Index: index, Content: content, IsReadable: err == nil})
		}
	}
	return lines.Err()
}
