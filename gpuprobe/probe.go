package gpuprobe

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

//go:embed probe.sh
var probeScript string

const (
	defaultTimeout = 10 * time.Second
	maxProbeOutput = 32 << 20
)

// Options steer a look at a host. The zero value is the default.
type Options struct {
	// Timeout is how long to wait for nvidia-smi and Docker; 0 means 10 seconds.
	Timeout time.Duration
	// AllowGPUs are the indexes of the only cards that may be used; nil allows all.
	AllowGPUs []int
	// IgnoreContainers are globs on the names and images of containers that hold
	// only the cards they compute on; nil means the known monitors.
	IgnoreContainers []string
	// Exec asks every running container for its device nodes.
	Exec bool
	// RemoteDir is where the login's uploads lie; "" means ~/.fleet.
	RemoteDir string
	// LockTimeout is how long Reserve waits for the launch lock; 0 means 90 seconds, which is also the most.
	LockTimeout time.Duration
}

func (o Options) timeout() time.Duration {
	if o.Timeout == 0 {
		return defaultTimeout
	}
	return o.Timeout
}

func (o Options) ignoredContainers() []string {
	if o.IgnoreContainers == nil {
		return knownMonitors
	}
	return o.IgnoreContainers
}

func (o Options) script(conn *remote.Conn, name, text string) sh.Script {
	containers := "inspect"
	if o.Exec {
		containers = "exec"
	}
	return hostconn.Host{Conn: conn, RemoteDir: o.RemoteDir}.Script(sh.Script{
		Name: name, Folder: o.RemoteDir, Text: container.InventoryScript + probeScript + text,
		Vars: []sh.Var{{Name: "containers", Value: containers}},
	})
}

// Probe looks at a host, with one command. What does not answer in time makes
// cards unknown, and is no error.
func Probe(ctx context.Context, conn *remote.Conn, options Options) (Snapshot, error) {
	deadline, cancel := context.WithTimeout(ctx, options.timeout())
	defer cancel()
	dialogue, err := conn.Converse(deadline, options.script(conn, "probe", "end_with_client\nlook"))
	if err != nil {
		if ctx.Err() == nil && deadline.Err() != nil && !remote.IsUnreachable(err) {
			return Snapshot{}, silence(options)
		}
		return Snapshot{}, err
	}
	defer dialogue.Close()
	return readLook(ctx, deadline, dialogue, options)
}

func readLook(ctx, deadline context.Context, dialogue *remote.Dialogue, options Options) (Snapshot, error) {
	var look sections
	for size := 0; !look.host.whole; {
		line, err := dialogue.ReadLine(deadline)
		if ctx.Err() == nil && deadline.Err() != nil {
			break
		} else if err != nil {
			return Snapshot{}, err
		}
		if size += len(line) + 1; size > maxProbeOutput {
			return Snapshot{}, errors.New("the host's answer is larger than 32 MiB")
		}
		look.add(line)
	}
	if len(look.host.lines) == 0 {
		return Snapshot{}, silence(options)
	}
	return judge(look, options)
}

func silence(options Options) error {
	return hint.With(&remote.UnreachableError{Err: fmt.Errorf("logged in, but no answer in %s", options.timeout().Round(time.Second))},
		"try again with a longer --connect-timeout")
}

// sections is what "look" printed, sorted by who printed it.
type sections struct {
	host, claims, driver, cards, processes, docker section
}

type section struct {
	lines   []string
	whole   bool
	partial []byte
}

func (s *sections) add(line string) {
	end := strings.IndexAny(line, " +.")
	if end < 0 {
		return
	}
	var to *section
	switch line[:end] {
	case "host":
		to = &s.host
	case "claims":
		to = &s.claims
	case "driver":
		to = &s.driver
	case "cards":
		to = &s.cards
	case "processes":
		to = &s.processes
	case "docker":
		to = &s.docker
	default:
		return
	}
	switch text := line[end+1:]; line[end] {
	case '.':
		to.whole = true
	case '+':
		to.partial = append(to.partial, text...)
	default:
		to.lines = append(to.lines, string(to.partial)+text)
		to.partial = nil
	}
}
