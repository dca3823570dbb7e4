package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/transfer"
)

// Changes that are larger than this are uploaded, which is compressed and shows its progress.
const maxChangedBytes, maxChangedPaths = 256 << 10, 500

// A fileList has a line for each file, folder and link of a version of the code: its quoted path and digest. It is sorted.
type fileList string

// listOf leaves projectDir out of the links to lasting folders, so that the list is the same on every host.
func listOf(files []transfer.File, projectDir string) fileList {
	lines := make([]string, len(files))
	for i, file := range files {
		lines[i] = lineOf(file, projectDir)
	}
	slices.Sort(lines)
	return fileList(strings.Join(slices.Compact(lines), ""))
}

func lineOf(file transfer.File, projectDir string) string {
	digest := file.Digest()
	if projectDir != "" {
		digest = strings.ReplaceAll(digest, projectDir, "")
	}
	return strconv.Quote(file.Path) + " " + strconv.Quote(digest) + "\n"
}

// digest names the version.
func (l fileList) digest() string {
	sum := sha256.Sum256([]byte(l))
	return hex.EncodeToString(sum[:16])
}

// A listEntry is what a fileList says of a path.
type listEntry struct {
	line     string // "" for a folder that is only known from what lies in it
	isFolder bool
}

func (l fileList) entries() map[string]listEntry {
	entries := map[string]listEntry{}
	for line := range strings.Lines(string(l)) {
		quoted, _ := strconv.QuotedPrefix(line) // a damaged list has a digest that no host knows
		name, _ := strconv.Unquote(quoted)
		entries[name] = listEntry{line: line, isFolder: strings.HasPrefix(line[len(quoted):], ` "folder-`)}
		for dir := path.Dir(name); dir != path.Dir(dir) && !entries[dir].isFolder; dir = path.Dir(dir) {
			entries[dir] = listEntry{isFolder: true}
		}
	}
	delete(entries, ".")
	return entries
}

// changesTo returns the changes from the version l to next, which is the list of files. It returns none if these have to be uploaded.
func (l fileList) changesTo(next fileList, files []transfer.File) protocol.Changes {
	if l == "" || l == next {
		return protocol.Changes{}
	}
	before, after := l.entries(), next.entries()
	isSame := func(name string) bool {
		return before[name] == after[name] || before[name].isFolder && after[name].isFolder
	}
	changes := protocol.Changes{From: l.digest()}
	for name := range before {
		if !isSame(name) {
			changes.Removed = append(changes.Removed, name)
		}
	}
	added := map[string]bool{}
	for name, entry := range after {
		switch {
		case isSame(name):
		case entry.isFolder:
			changes.Folders = append(changes.Folders, name)
		default:
			added[name] = true
		}
	}
	if len(changes.Removed)+len(changes.Folders)+len(added) > maxChangedPaths {
		return protocol.Changes{}
	}
	slices.Sort(changes.Removed)
	slices.Sort(changes.Folders) // each before those in it

	loaded, ok := loadNewFiles(files, added)
	if !ok {
		return protocol.Changes{}
	}
	changes.Files = loaded
	return changes
}

// loadNewFiles reads those of files whose paths are wanted, and uses wanted up. It reports false if they have to be uploaded.
func loadNewFiles(files []transfer.File, wanted map[string]bool) (newFiles []protocol.NewFile, ok bool) {
	var size int64
	for _, file := range files {
		if !wanted[file.Path] {
			continue
		}
		delete(wanted, file.Path) // a file may be listed twice
		size += file.Size
		if size > maxChangedBytes || !file.Mode.IsRegular() || file.Secret {
			return nil, false
		}
		loaded, err := file.Load()
		if err != nil {
			return nil, false // the upload tells why
		}
		newFiles = append(newFiles, protocol.NewFile{
			Path: job.Text(file.Path), Mode: file.Mode, Modified: loaded.ModTime, Content: loaded.Content, StoreName: loaded.StoreName,
		})
	}
	return newFiles, true
}
