//go:build linux

package docker

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/hint"
)

func isSnap() bool {
	program, _ := exec.LookPath("docker")
	return container.IsSnap(program)
}

// CheckReads fails if the host's Docker may not read a folder, whose path has no link in it.
func CheckReads(dir string) error {
	if !isSnap() {
		return nil
	}
	home, _ := filepath.EvalSymlinks(os.Getenv("HOME"))
	return container.CheckSnapReads(dir, cmp.Or(home, os.Getenv("HOME")))
}

// ExplainToolkit adds the cure to the error of a start that has failed because of how the host gives out cards.
func ExplainToolkit(err error) error {
	if err == nil {
		return nil
	}
	cure := toolkitCure(err.Error(), isSnap())
	if cure == "" {
		return err
	}
	return hint.With(fmt.Errorf("%w: %w", runtime.ErrNoToolkit, err), "%s", cure)
}

func toolkitCure(output string, isSnap bool) string {
	needsRuntime := mentions(output, "runtime hook directly")
	isUnnamed := mentions(output, "unresolvable cdi devices")
	switch {
	case isSnap && (needsRuntime || isUnnamed):
		return container.SnapGPUCure
	case needsRuntime:
		return "have the host's admin run 'sudo nvidia-ctk runtime configure --runtime=docker --set-as-default', and restart Docker"
	case isUnnamed:
		return "have the host's admin run 'sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml'"
	case mentions(output, "could not select device driver", "unknown or invalid runtime name: nvidia", "no known gpu vendor"):
		return "install the NVIDIA Container Toolkit (nvidia-container-toolkit) there, and restart Docker"
	}
	return ""
}
