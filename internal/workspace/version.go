package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path"
	"path/filepath"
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

// changesTo returns what makes files, whose list is next, of the version l. It returns none if they have to be uploaded.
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
	slices.Sort(changes.Removed)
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
	slices.Sort(changes.Folders)
	if len(changes.Removed)+len(changes.Folders)+len(added) > maxChangedPaths {
		return protocol.Changes{}
	}
	var size int64
	for _, file := range files {
		if !added[file.Path] {
			continue
		}
		delete(added, file.Path)
		size += file.Size
		if size > maxChangedBytes || !file.Mode.IsRegular() || file.Secret {
			return protocol.Changes{}
		}
		loaded, err := file.Load()
		if err != nil {
			return protocol.Changes{} // the upload tells why
		}
		changes.Files = append(changes.Files, protocol.NewFile{
			Path: job.Text(file.Path), Mode: file.Mode, Modified: loaded.ModTime, Content: loaded.Content, StoreName: loaded.StoreName,
		})
	}
	return changes
}

// A sentList is the file in the user's cache that has the list of what a host was last sent of a project.
// It is only a guess: a host goes by it only if its digest is that of the latest version there. The zero value keeps none.
type sentList string

func sentListOf(host, key string) sentList {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return sentList(filepath.Join(cache, "fleet", "sent", "v1", filepath.FromSlash(key), fmt.Sprintf("%.8x", sha256.Sum256([]byte(host)))))
}

func (s sentList) load() fileList {
	text, _ := os.ReadFile(string(s)) // then all is uploaded
	return fileList(text)
}

// save gives the hosts that were sent the same version one file between them.
func (s sentList) save(list fileList) error {
	if s == "" {
		return nil
	}
	dir := filepath.Dir(string(s))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	newest := sentList(filepath.Join(dir, "newest"))
	draft := filepath.Join(dir, "."+job.NewID())
	defer os.Remove(draft)
	if newest.load() != list || os.Link(string(newest), draft) != nil {
		if err := os.WriteFile(draft, []byte(list), 0o600); err != nil {
			return err
		}
		_ = os.Remove(string(newest))
		_ = os.Link(draft, string(newest)) // it only saves room
	}
	return os.Rename(draft, string(s))
}
