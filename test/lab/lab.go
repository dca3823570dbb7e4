// Package lab runs test hosts on this machine: each has a real sshd, may have a real Docker, and has a stand-in for
// the NVIDIA driver. The test process is their client. See docs/lab.md.
package lab

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
)

// These lie on a tmpfs that only the lab's processes see, and that goes when they do.
const (
	scratchDir = "/run/lab"
	binDir     = scratchDir + "/bin"     // at the same path on every host
	machineDir = scratchDir + "/machine" // the machine's root file system, read-only
	tempDir    = scratchDir + "/tmp"
)

// errUnavailable is why there is no lab, or nil inside one.
var errUnavailable = errors.New("the package's TestMain does not call lab.Main")

// T is the part of testing.TB that most of the lab needs, so that programs can use it too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Main is a TestMain: it runs the tests as the client of a lab, or plainly where there can be none.
func Main(m *testing.M) {
	if err := Enter(); err != nil {
		announce(fmt.Sprintf("lab: tests on lab hosts are left out, because %v; `make test` runs them", err))
	}
	os.Exit(m.Run())
}

// Enter runs the program again as the client of a new lab. It returns nil in that process and does not return in the
// first, which exits as the client does. If there can be no lab, it returns why.
func Enter() error {
	errUnavailable = enter()
	return errUnavailable
}

// Require skips the test if there is no lab. With CI=true or FLEET_LAB=require it fails the test instead.
func Require(t testing.TB) {
	t.Helper()
	if errUnavailable != nil {
		skip(t, errUnavailable)
	}
}

func skip(t testing.TB, reason error) {
	t.Helper()
	if missing, ok := errors.AsType[notInstalledError](reason); ok && missing.needsMicromamba() && !inCI() {
		announce(fmt.Sprintf("skipped %s: %v; put micromamba on PATH, and `make test` installs it", t.Name(), reason))
		t.SkipNow()
	}
	if inCI() || os.Getenv("FLEET_LAB") == "require" {
		t.Fatalf("the lab is required, but %v", reason)
	}
	t.Skipf("needs the lab, but %v; `make test` runs it", reason)
}

// needsMicromamba reports whether the program comes only from conda-forge, which a plain Debian cannot install from.
func (e notInstalledError) needsMicromamba() bool {
	return slices.Contains([]notInstalledError{"uv", "micromamba", "Apptainer"}, e)
}

func inCI() bool { return os.Getenv("CI") == "true" }

// announce prints a line that is seen even under `go test ./...`, which hides the output of a package that passes.
func announce(line string) {
	out := os.Stderr
	parent := fmt.Sprintf("/proc/%d/", os.Getppid())
	name, _ := os.ReadFile(parent + "comm")
	if info, err := os.Stat(parent + "fd/2"); err == nil && string(name) == "go\n" && !info.Mode().IsRegular() {
		if file, err := os.OpenFile(parent+"fd/2", os.O_WRONLY, 0); err == nil {
			defer func() { _ = file.Close() }()
			out = file
		}
	}
	_, _ = fmt.Fprintln(out, line)
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
