package doctor

import (
	"context"
	_ "embed"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed folder.sh
var folderScript string

// timeout is each question's own, so that one that hangs hides no other.
func (c *checker) timeout() time.Duration { return 2 * c.host.Pool.Options.SSH.Timeout }

func (c *checker) try(ctx context.Context, words ...string) (hosts.Answer, error) {
	return hosts.Try(ctx, c.conn.Conn, c.timeout(), words...)
}

func (c *checker) ask(ctx context.Context, text string, args ...string) (hosts.Facts, error) {
	return hosts.AskFacts(ctx, c.conn.Conn, c.conn.Script(sh.Script{Name: "the check", Text: text, Args: args, Timeout: c.timeout()}))
}

// missingPrograms returns those of names that are not on the host's PATH.
func (c *checker) missingPrograms(ctx context.Context, names ...string) ([]string, error) {
	found, err := c.ask(ctx, `for name; do command -v "$name" >/dev/null || echo "missing $name"; done`, names...)
	return found.All("missing"), err
}

// findCards reports whether the NVIDIA driver knows a card, and whether the PCI bus has one.
func (c *checker) findCards(ctx context.Context) (inDriver, onBus bool, err error) {
	const nvidia, display = "0x10de", "0x03"
	lines, err := c.ask(ctx, `ls -d /proc/driver/nvidia/gpus/* /dev/nvidia[0-9]*; cd /sys/bus/pci/devices && grep -H '' */vendor */class; :`)
	for _, line := range lines {
		inDriver = inDriver || strings.HasPrefix(line, "/")
		device, _, isDisplay := strings.Cut(line, "/class:"+display)
		onBus = onBus || isDisplay && slices.Contains(lines, device+"/vendor:"+nvidia)
	}
	return inDriver, onBus, err
}
