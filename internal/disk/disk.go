// Package disk tells a host's full disk from other failures, so that the work can go to another host.
package disk

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/remote"
)

//go:embed full.sh
var fullScript string

// Full returns the error for a folder whose disk has no room. It wraps transfer.ErrDiskFull.
func Full(folder string) error {
	err := fmt.Errorf("the disk that holds %s %w", folder, transfer.ErrDiskFull)
	if strings.HasPrefix(folder, "/var/tmp") {
		return hint.With(err, "make room in /var/tmp there: claims on cards are written to it")
	}
	return hint.With(err, "run 'fleet clean', or set remote_dir to a larger disk")
}

// IsFull reports whether err comes from a full disk.
func IsFull(err error) bool {
	if err == nil {
		return false
	}
	// Docker's own disk shows only in its messages.
	return errors.Is(err, transfer.ErrDiskFull) || strings.Contains(strings.ToLower(err.Error()), "no space left on device")
}

// Explain returns the error of Full in place of err, if one of fleet's disks on the host is full.
// A failed write shows in many ways, and seldom names the disk.
func Explain(ctx context.Context, host hostconn.Host, err error) error {
	if err == nil || ctx.Err() != nil || remote.IsUnreachable(err) || hint.IsUsage(err) || errors.Is(err, transfer.ErrDiskFull) {
		return err
	}
	output, checkErr := host.Run(ctx, host.Script(sh.Script{Name: "a look at the disks", Text: fullScript}))
	folder := strings.TrimSpace(string(output))
	if checkErr != nil || folder == "" {
		return err
	}
	return Full(folder)
}
