package origin

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// The sample is small, since every upload takes one.
const (
	sampleFiles     = 48
	sampleFolders   = 24
	entriesOfFolder = 500
	largestFile     = 256 << 10
)

func describe(root string) Record {
	if real, err := filepath.EvalSymlinks(root); err == nil {
		root = real
	}
	home, _ := os.UserHomeDir() // without one, it is only harder to tell machines apart
	record := Record{Version: Version, Path: root, Home: home, Created: creationTime(root), Files: []string{}}
	if isAnotherFolder(home, root) || home == "" { // a home is not uploaded
		record.Files = sample(root)
	}
	return record
}

// sample returns digests of the files nearest to root. What cannot be read is left out.
func sample(root string) []string {
	digests := []string{}
	folders := []string{"."}
	for i := 0; i < min(len(folders), sampleFolders); i++ {
		for _, entry := range someEntries(filepath.Join(root, folders[i])) {
			name := path.Join(folders[i], entry.Name())
			switch {
			case differsBetweenCopies(name):
			case entry.IsDir():
				folders = append(folders, name)
			case isSmallFile(entry):
				content, err := os.ReadFile(filepath.Join(root, name))
				if err != nil {
					continue
				}
				text := strings.ReplaceAll(string(content), "\r\n", "\n") // as git checks it out on Windows
				digests = append(digests, digest([]byte(name+"\x00"+text)))
			}
			if len(digests) == sampleFiles {
				return digests
			}
		}
	}
	return digests
}

func someEntries(dir string) []fs.DirEntry {
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(entriesOfFolder)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}

// differsBetweenCopies is true of files that say nothing of which project a folder is.
func differsBetweenCopies(name string) bool {
	base := path.Base(name)
	return strings.HasPrefix(base, ".") || slices.Contains([]string{"results", configName, "__pycache__", "venv", "node_modules"}, base)
}

func isSmallFile(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Mode().IsRegular() && info.Size() > 0 && info.Size() <= largestFile
}
