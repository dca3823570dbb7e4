//go:build linux

package docker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strconv"

	"github.com/fleet/fleet/internal/hint"
)

// helperFolders are tried in this order. /dev is in memory, so it takes a file in a read-only container too, and no image
// or result ever has what lies there. Podman lets nothing run from it, and gives a read-only container a /tmp.
var helperFolders = []string{"/dev", "/", "/tmp"}

// receiveScript makes the program $1 of the $2 bytes on stdin, unless it is there.
// It tries to run it, since busybox's test -x does not see noexec.
const receiveScript = `[ ! -x "$1" ] || exit 0
trap 'rm -f "$1.$$"' EXIT
cat >"$1.$$" && [ "$(wc -c <"$1.$$")" -eq "$2" ] && chmod 755 "$1.$$" || exit
"$1.$$" --version >/dev/null 2>&1
[ $? -ne 126 ] && mv -f "$1.$$" "$1"`

// Helper implements runtime.Runtime.
func (c *Container) Helper(ctx context.Context) (string, error) {
	details, err := c.Details(ctx)
	if err != nil {
		return "", err
	}
	return BringHelper(ctx, "docker", details)
}

// BringHelper has docker, or a program that takes its arguments, copy this program into a running container.
// It returns its path there, and writes to no folder of the host's.
func BringHelper(ctx context.Context, engine string, details Details) (string, error) {
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(program)
	for _, folder := range helperFolders {
		name := path.Join(folder, fmt.Sprintf(".fleet-helper-%x", digest[:6]))
		if isMounted(details, name) {
			continue
		}
		args := []string{"exec", "-i", "--user=0", "--", details.ID, "sh", "-c", receiveScript, "sh", name, strconv.Itoa(len(program))}
		cmd := exec.CommandContext(ctx, engine, args...)
		cmd.Stdin = bytes.NewReader(program)
		if _, err = Output(cmd); err == nil {
			return name, nil
		}
	}
	return "", hint.With(fmt.Errorf("fleet's helper cannot be brought into the container: %w", err),
		"its image needs sh, cat, wc, chmod and mv, as busybox has them")
}
