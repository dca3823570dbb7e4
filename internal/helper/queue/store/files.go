//go:build linux

package store

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/fleet/fleet/internal/atomicfile"
)

func writeFile(name, text string) error {
	return atomicfile.Write(name, 0o600, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

// appendText adds text to a file. If it fails, it adds nothing.
func appendText(name, text string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	n, err := file.WriteString(text)
	if err != nil && n > 0 {
		if info, statErr := file.Stat(); statErr == nil {
			_ = file.Truncate(info.Size() - int64(n)) // the write's error says more
		}
	}
	return errors.Join(err, file.Close())
}

func firstLine(name string) string {
	text, _ := os.ReadFile(name) // a missing file says nothing
	line, _, _ := strings.Cut(string(text), "\n")
	return line
}

func lastLine(name string) string {
	text, _ := os.ReadFile(name) // a missing file says nothing
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return lines[len(lines)-1]
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func remove(name string) error {
	if err := os.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// eachName calls visit for the names in dir until it returns false. It holds few of them at a time.
func eachName(dir string, visit func(name string) bool) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	for {
		names, err := folder.Readdirnames(256)
		for _, name := range names {
			if !visit(name) {
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// eachLine calls visit for the lines between two offsets of a file, until it fails.
func eachLine(name string, from, to int64, visit func(line string) error) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(io.NewSectionReader(file, from, to-from))
	for lines.Scan() {
		if err := visit(lines.Text()); err != nil {
			return err
		}
	}
	return lines.Err()
}
