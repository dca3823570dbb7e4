//go:build !linux

package transport

import (
	"errors"
	"os/exec"

	"github.com/fleet/fleet/internal/hint"
)

func startOwnSession(*exec.Cmd) error {
	return hint.With(errors.New("only a Linux machine can be a host"), "name your machines: fleet on gpu1,gpu2 COMMAND")
}
