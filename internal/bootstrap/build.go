package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	_ "github.com/fleet/fleet/gpuprobe" // adds its source
	_ "github.com/fleet/fleet/internal" // adds its source
	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/bootstrap/helperbuild"
	"github.com/fleet/fleet/internal/bootstrap/source"
	"github.com/fleet/fleet/internal/hint"
)

const releaseHint = "put Go 1.26 or later on your PATH, or install fleet from a release, which brings the helper along"

var loadSource = sync.OnceValues(source.Load)

// A builder makes the helper from source, for a client that has none to send.
type builder struct {
	turn  chan struct{} // full while a build runs
	built sync.Map      // a program for each arch; it outranks the cache, which may be closed to this user
}

var fromSource = newBuilder()

func newBuilder() *builder { return &builder{turn: make(chan struct{}, 1)} }

// cacheDir is where the helpers that were built from this program's source are kept.
func cacheDir() (string, error) {
	module, err := loadSource()
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(cache, "fleet", "helpers", module.Digest()), nil
}

// cached returns what this or an earlier run has built.
func (b *builder) cached(arch string) (program, bool) {
	if helper, ok := b.built.Load(arch); ok {
		return helper.(program), true
	}
	dir, err := cacheDir()
	if err != nil {
		return program{}, false
	}
	return packedIn(os.DirFS(dir), arch)
}

// get returns the helper for arch, and builds it unless the cache has it whole. warn hears of a build.
func (b *builder) get(ctx context.Context, arch string, warn func(string)) (program, error) {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return program{}, context.Cause(ctx)
	}
	helper, ok := b.cached(arch)
	if ok && helper.isWhole() {
		return helper, nil
	}
	goCommand, err := findGo()
	if err != nil {
		return program{}, err
	}
	if warn != nil {
		warn("building fleet's helper for linux/" + arch + " with Go; that is needed once, and may take a minute")
	}
	name, packed, err := compile(ctx, goCommand, arch)
	if ctx.Err() != nil {
		return program{}, context.Cause(ctx)
	}
	if err != nil {
		return program{}, hint.With(fmt.Errorf("building fleet's helper: %w", err), releaseHint)
	}
	helper = program{digest: helperbuild.DigestIn(name), packed: func() ([]byte, error) { return packed, nil }}
	b.built.Store(arch, helper)
	if err := store(arch, name, packed); err != nil && warn != nil {
		warn("the helper cannot be kept, and will be built again: " + err.Error())
	}
	return helper, nil
}

func findGo() (string, error) {
	for _, name := range []string{"go", "/usr/local/go/bin/go"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", hint.With(errors.New("this fleet has to build its helper for the host, and finds no go command"), releaseHint)
}

func compile(ctx context.Context, goCommand, arch string) (name string, packed []byte, err error) {
	module, err := loadSource()
	if err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp("", "fleet-helper-")
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := module.Write(dir); err != nil {
		return "", nil, err
	}
	// The user's settings are for their own modules. An empty GOFLAGS would not override 'go env -w'.
	env := append(os.Environ(), "GOFLAGS=-mod=readonly", "GOWORK=off", "GO111MODULE=on")
	file, err := helperbuild.Compiler{Go: goCommand, Dir: dir, Env: env}.Build(ctx, arch, dir)
	if err != nil {
		return "", nil, err
	}
	packed, err = os.ReadFile(file)
	return filepath.Base(file), packed, err
}

// store puts a packed helper into the cache, in place of a damaged one.
func store(arch, name string, packed []byte) error {
	dir, err := cacheDir()
	if err != nil {
		return err
	}
	if former, ok := helperbuild.Find(os.DirFS(dir), arch); ok && former != name {
		_ = os.Remove(filepath.Join(dir, former)) // another client may have been quicker
	}
	return atomicfile.Write(filepath.Join(dir, name), 0o600, func(w io.Writer) error {
		_, err := w.Write(packed)
		return err
	})
}

// isWhole reports whether the content has the digest.
func (p program) isWhole() bool {
	reader, err := p.content(false)
	if err != nil {
		return false
	}
	binary, err := io.ReadAll(reader)
	return err == nil && helperbuild.Digest(binary) == p.digest
}
