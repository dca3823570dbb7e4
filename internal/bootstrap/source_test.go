package bootstrap

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/bootstrap/helperbuild"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAllThatTheHelperImportsIsEmbedded(t *testing.T) {
	module, err := loadSource()
	must(t, err)
	const files = `{{if not .Standard}}{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}` +
		`{{range .EmbedFiles}}{{$.ImportPath}}/{{.}} {{end}}{{end}}`
	for _, arch := range helperbuild.Archs {
		list := exec.Command("go", "list", "-deps", "-tags", helperbuild.Tag, "-f", files, helperbuild.MainPackage)
		list.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0")
		output, err := list.Output()
		must(t, err)
		for file := range strings.FieldsSeq(string(output)) {
			name, isOurs := strings.CutPrefix(file, helperbuild.Module+"/")
			if !isOurs {
				t.Fatalf("the helper needs %s, and may use only the standard library", file)
			}
			if _, ok := module[name]; !ok {
				t.Errorf("the helper needs %s: add its package to internal/source.go", name)
			}
		}
	}

	whole, err := os.ReadFile("../../go.mod")
	must(t, err)
	if !bytes.HasPrefix(whole, module["go.mod"]) {
		t.Errorf("go.mod does not begin as the helper's:\n%s", module["go.mod"])
	}
}

// useEmptyCache gives fleet a cache of the test's own, and leaves Go its usual one.
func useEmptyCache(t *testing.T) {
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	must(t, err)
	t.Setenv("GOCACHE", strings.TrimSpace(string(goCache)))
	for _, name := range []string{"XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
	if runtime.GOOS == "darwin" {
		t.Setenv("HOME", t.TempDir())
	}
}

func TestTheHelperIsBuiltFromEmbeddedSourceOnce(t *testing.T) {
	const sizeLimit = 4_000_000
	useEmptyCache(t)
	t.Setenv("GOFLAGS", "-mod=vendor")
	t.Setenv("GOPROXY", "off")
	builds := 0
	get := func() program {
		helper, err := newBuilder().get(t.Context(), "amd64", func(string) { builds++ })
		must(t, err)
		return helper
	}

	first := get()
	packed, err := first.packed()
	must(t, err)
	if len(packed) >= sizeLimit {
		t.Errorf("the helper has %d bytes as sent", len(packed))
	}
	if again := get(); builds != 1 || again.digest != first.digest {
		t.Errorf("a second client made it %d builds, and got %s in place of %s", builds, again.digest, first.digest)
	}

	dir, err := cacheDir()
	must(t, err)
	must(t, os.Truncate(filepath.Join(dir, "amd64-"+first.digest+".gz"), 1000))
	if mended := get(); builds != 2 || mended.digest != first.digest || !mended.isWhole() {
		t.Errorf("after the cached file was cut there were %d builds, the last of %s", builds, mended.digest)
	}
}
