package bootstrap

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/fleet/fleet/internal/bootstrap/helperbuild"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/sh"
)

// ownProgram is the running program, even if its file has been replaced since.
const ownProgram = "/proc/self/exe"

// embedded is nil unless this program is fleet itself.
var embedded fs.FS

// Enable says that this program runs helper.Main when it is called so, and may therefore be sent or run as
// the helper. helpers holds those that its build has embedded, if any. Only fleet's main calls it.
func Enable(helpers fs.FS) { embedded = helpers }

// A program is the helper for one kind of CPU.
type program struct {
	digest string
	packed func() ([]byte, error) // with gzip
}

func (p program) content(packed bool) (io.Reader, error) {
	data, err := p.packed()
	if err != nil {
		return nil, err
	}
	if packed {
		return bytes.NewReader(data), nil
	}
	return gzip.NewReader(bytes.NewReader(data))
}

func runsItself(host hostconn.Host) bool {
	return embedded != nil && runtime.GOOS == "linux" && host.Target().IsLocal()
}

// helperVars returns what find.sh takes.
func helperVars(host hostconn.Host) []sh.Var {
	if runsItself(host) {
		return []sh.Var{{Name: "_own", Value: fmt.Sprintf("/proc/%d/exe", os.Getpid())}, {Name: "_digests"}}
	}
	var digests []string
	for _, arch := range helperbuild.Archs {
		if helper, ok := atHand(arch); ok {
			digests = append(digests, helper.digest)
		}
	}
	return []sh.Var{{Name: "_own"}, {Name: "_digests", Value: strings.Join(digests, " ")}}
}

// atHand returns the helper for a kind of CPU, unless it would have to be built.
func atHand(arch string) (program, bool) {
	if helper, ok := builtIn(arch); ok {
		return helper, true
	}
	return fromSource.cached(arch)
}

// builtIn returns the helper that this program has embedded, or can be.
func builtIn(arch string) (program, bool) {
	if embedded == nil {
		return program{}, false
	}
	if helper, ok := packedIn(embedded, arch); ok {
		return helper, true
	}
	if arch == runtime.GOARCH {
		return self()
	}
	return program{}, false
}

// helperFor returns the helper for a kind of CPU, and builds it if it must.
func helperFor(ctx context.Context, arch string, warn func(string)) (program, error) {
	if helper, ok := builtIn(arch); ok {
		return helper, nil
	}
	return fromSource.get(ctx, arch, warn)
}

func packedIn(folder fs.FS, arch string) (program, bool) {
	name, ok := helperbuild.Find(folder, arch)
	return program{digest: helperbuild.DigestIn(name), packed: func() ([]byte, error) { return fs.ReadFile(folder, name) }}, ok
}

// self returns this program, if it runs on any Linux host with its kind of CPU.
var self = sync.OnceValues(func() (program, bool) {
	info, ok := debug.ReadBuildInfo()
	if !ok || !isPortable(info.Settings) {
		return program{}, false
	}
	binary, err := os.ReadFile(ownProgram)
	if err != nil {
		return program{}, false
	}
	packed := sync.OnceValues(func() ([]byte, error) { return helperbuild.Compress(binary) })
	return program{digest: helperbuild.Digest(binary), packed: packed}, true
})

// isPortable reports whether a program of these settings needs no C library, and no newer CPU.
func isPortable(settings []debug.BuildSetting) bool {
	value := map[string]string{}
	for _, setting := range settings {
		value[setting.Key] = setting.Value
	}
	isStatic := value["CGO_ENABLED"] == "0" && value["-buildmode"] == "exe"
	anyCPU := value["GOAMD64"] == "v1" || value["GOARM64"] == "v8.0"
	return value["GOOS"] == "linux" && isStatic && anyCPU
}
