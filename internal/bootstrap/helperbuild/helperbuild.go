// Package helperbuild compiles the helper, and packs it as fleet embeds, caches and sends it.
package helperbuild

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// Module is fleet's module path.
	Module = "github.com/fleet/fleet"
	// MainPackage is the helper's.
	MainPackage = Module + "/internal/helper/cmd/fleet-helper"
	// Tag is the build tag that leaves out what only a client needs.
	Tag = "fleet_helper"

	embedDir = "internal/bootstrap/embedded/helpers"
)

// Archs are the kinds of CPU that the helper is built for, as GOARCH.
var Archs = []string{"amd64", "arm64"}

// A Compiler builds the helper from the module in Dir.
type Compiler struct {
	Go  string // the go command
	Dir string
	Env []string
	// Prepare may change the command before it runs.
	Prepare func(*exec.Cmd)
}

// Build compiles the helper for Linux on arch, packs it into the folder, and returns the packed file's path.
func (c Compiler) Build(ctx context.Context, arch, folder string) (string, error) {
	built := filepath.Join(folder, "fleet-helper-"+arch)
	defer func() { _ = os.Remove(built) }()
	cmd := exec.CommandContext(ctx, c.Go, "build", "-tags="+Tag, "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=",
		"-o", built, MainPackage)
	cmd.Dir = c.Dir
	cmd.Env = append(slices.Clone(c.Env), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOAMD64=v1", "GOARM64=v8.0")
	if c.Prepare != nil {
		c.Prepare(cmd)
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, bytes.TrimSpace(output))
	}
	binary, err := os.ReadFile(built)
	if err != nil {
		return "", err
	}
	packed, err := Compress(binary)
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, arch+"-"+Digest(binary)+".gz")
	return path, os.WriteFile(path, packed, 0o644)
}

// Overlay builds the helper for each of archs in the folder. It returns the path of a file for
// go build's -overlay flag, with which fleet embeds them. The source tree stays as it is.
func (c Compiler) Overlay(ctx context.Context, folder string, archs ...string) (string, error) {
	replace := map[string]string{}
	for _, arch := range archs {
		packed, err := c.Build(ctx, arch, folder)
		if err != nil {
			return "", err
		}
		replace[filepath.Join(c.Dir, embedDir, filepath.Base(packed))] = packed
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, "overlay.json")
	return path, os.WriteFile(path, overlay, 0o644)
}

// Find returns the name of the file that Build has made for arch in a folder.
func Find(folder fs.FS, arch string) (name string, ok bool) {
	names, _ := fs.Glob(folder, arch+"-*.gz") // the pattern is well formed
	if len(names) == 0 {
		return "", false
	}
	return names[0], true
}

// DigestIn returns the digest of the helper in a file that Build has made, by the file's name.
func DigestIn(name string) string {
	_, digest, _ := strings.Cut(strings.TrimSuffix(name, ".gz"), "-")
	return digest
}

// Digest returns a program's name on hosts.
func Digest(binary []byte) string { return fmt.Sprintf("%x", sha256.Sum256(binary)) }

// Compress returns a program as it is sent.
func Compress(binary []byte) ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if _, err := writer.Write(binary); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return packed.Bytes(), nil
}
