package workdir

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Digest tells one version of a file or link from another, by its content or target.
func Digest(name string) (string, error) {
	info, err := os.Lstat(name)
	if err != nil {
		return "", err
	}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := os.Readlink(name)
		return "link " + filepath.ToSlash(target), err
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a file", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return DigestOf(file)
}

// DigestOf is Digest for a file with that content.
func DigestOf(content io.Reader) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, content)
	return fmt.Sprintf("%.16x", sum.Sum(nil)), err
}

// Describe returns what a manifest would have of the file or link name below dir.
func Describe(dir, name string) (File, error) {
	info, err := os.Lstat(filepath.Join(dir, name))
	if err != nil {
		return File{}, err
	}
	return describe(dir, name, fs.FileInfoToDirEntry(info))
}
