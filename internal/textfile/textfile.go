// Package textfile reads the text files that people write, as their editors save them.
package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/typo"
)

const maxSize = 16 << 20

// Files that were joined with cat have a byte order mark where each of them began.
var lineEnds = strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n")

// Read returns the file's text without a byte order mark, in UTF-8 if the mark
// said UTF-16, and with LF line ends.
func Read(path string) (string, error) {
	file, err := open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxSize {
		return "", tooLarge(path, maxSize)
	}
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	return lineEnds.Replace(string(data)), nil
}

func tooLarge(path string, limit int) error {
	return hint.With(fmt.Errorf("%s is larger than %d MiB", path, limit>>20), "check that this is the file you mean")
}

// Refuse makes a usage error of one from Read, with next as its next step unless it has a better one.
func Refuse(err error, next string) error {
	return hint.Usage(err, "%s", cmp.Or(hint.Of(err), insteadOf(err), next))
}

// insteadOf says which file may have been meant by a folder's name or one that is not there, or "".
func insteadOf(err error) string {
	failed, ok := errors.AsType[*fs.PathError](err)
	if !ok {
		return ""
	} else if info, err := os.Stat(failed.Path); err == nil && info.IsDir() {
		return "name a file, and not a folder"
	} else if !errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	dir, name := filepath.Split(failed.Path)
	entries, _ := os.ReadDir(filepath.Clean(dir)) // with none, there is nothing to suggest
	var names []string
	for _, entry := range entries {
		if strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name())) == name {
			return "did you mean " + dir + entry.Name() + "?"
		}
		names = append(names, entry.Name())
	}
	if nearest, isTypo := typo.Nearest(name, names); isTypo && nearest != name {
		return "did you mean " + dir + nearest + "?"
	}
	return ""
}
