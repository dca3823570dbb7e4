//go:build linux

package queue

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/fleet/fleet/internal/helper/subprocess"
	"github.com/fleet/fleet/internal/lines"
)

const cleanupTimeout = time.Hour

// cleanUp runs the batch's cleanup in the home folder, and returns how it failed, or "".
func cleanUp(text string) (trouble string) {
	if text == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	var lastLine string
	output := lines.NewWriter(func(line string) { lastLine = line })
	cmd := subprocess.Shell(ctx, text)
	cmd.Stdout, cmd.Stderr = output, output
	err := cmd.Run()
	output.Flush()
	exit, hasRun := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return ""
	case ctx.Err() != nil:
		return "cleanup was ended after an hour"
	case hasRun:
		return fmt.Sprintf("cleanup failed with exit code %d: %s", exit.ExitCode(), lastLine)
	}
	return "cleanup failed: " + err.Error()
}
