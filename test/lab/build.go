package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/fleet/fleet/internal/bootstrap/helperbuild"
)

const module = helperbuild.Module

// Tests may change directory and environment before they first ask for a build.
var (
	buildDir string
	buildEnv []string
	buildUID int
	buildGID int
	goBinary string
)

func rememberBuildSettings() (err error) {
	buildEnv = os.Environ()
	buildUID, buildGID = owner(os.Getenv("HOME")) // under sudo, root must not write to the user's build cache
	goBinary, err = exec.LookPath("go")
	if err != nil {
		return err
	}
	buildDir, err = os.Getwd()
	if err != nil {
		return err
	}
	return pinGoCache()
}

// pinGoCache keeps a test that changes HOME from compiling the standard library anew, when it builds the helper through the Go API.
func pinGoCache() error {
	if buildUID != os.Getuid() {
		return os.Setenv("GOCACHE", filepath.Join(toolsDir(), "..", "go-cache"))
	}
	cache, err := output(exec.Command(goBinary, "env", "GOCACHE"))
	if err != nil {
		return err
	}
	return os.Setenv("GOCACHE", cache)
}

var (
	buildDriver = sync.OnceValues(func() (string, error) { return build("nvidia-stand-in", module+"/test/lab/cmd/driver", false) })
	buildFleet  = sync.OnceValues(func() (string, error) {
		overlay, err := buildHelper()
		if err != nil {
			return "", fmt.Errorf("build the helper: %w", err)
		}
		return build("fleet", module, builtWithRace() && os.Getenv("FLEET_LAB_RACE") == "1", "-overlay", overlay)
	})
)

// buildHelper builds the helper for the lab's hosts, and returns the overlay with which fleet embeds it.
func buildHelper() (overlay string, err error) {
	list := exec.Command(goBinary, "list", "-m", "-f", "{{.Dir}}")
	list.Dir, list.Env = buildDir, buildEnv
	runAs(list, buildUID, buildGID)
	root, err := output(list)
	if err != nil {
		return "", err
	}
	asBuilder := func(cmd *exec.Cmd) { runAs(cmd, buildUID, buildGID) }
	compiler := helperbuild.Compiler{Go: goBinary, Dir: root, Env: buildEnv, Prepare: asBuilder}
	return compiler.Overlay(context.Background(), binDir, runtime.GOARCH)
}

// Fleet builds fleet, once, and returns a path that every login can run on the client and on every host.
// It is on the PATH that Command sets.
func Fleet(t T) string {
	t.Helper()
	need(t)
	path, err := buildFleet()
	must(t, err)
	return path
}

// Build builds a main package of this module as Fleet does, and returns the program's path.
func Build(t T, name, mainPackage string) string {
	t.Helper()
	need(t)
	path, err := build(name, module+"/"+mainPackage, false)
	must(t, err)
	return path
}

func build(name, mainPackage string, race bool, flags ...string) (string, error) {
	path := filepath.Join(binDir, name)
	cgo := "CGO_ENABLED=0"
	if race {
		cgo = "CGO_ENABLED=1"
	}
	args := []string{"build", fmt.Sprint("-race=", race), "-buildvcs=false", "-ldflags=-w", "-tags=urfave_cli_no_docs", "-o", path}
	cmd := exec.Command(goBinary, slices.Concat(args, flags, []string{mainPackage})...)
	cmd.Dir = buildDir
	cmd.Env = append(slices.Clone(buildEnv), cgo)
	runAs(cmd, buildUID, buildGID)
	if _, err := output(cmd); err != nil {
		return "", fmt.Errorf("build %s: %w", name, err)
	}
	return path, nil
}

func builtWithRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
