package docker

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/transfer"
)

// Mounts returns the folders that these containers mount, by their handles.
func Mounts(ctx context.Context, host hostconn.Host, containers []job.Job) (map[string][]transfer.Mount, error) {
	if len(containers) == 0 {
		return nil, nil
	}
	out, err := host.Run(ctx, sh.Script{
		Name: "docker inspect", Args: job.Handles(containers),
		// One that was removed meanwhile has no mounts.
		Text: `docker container inspect --format '{{.Id}} {{json .Mounts}}' "$@" 2>/dev/null || :`,
	})
	if err != nil {
		return nil, err
	}
	mounts := map[string][]transfer.Mount{}
	for line := range strings.Lines(strings.TrimSpace(string(out))) {
		id, text, _ := strings.Cut(line, " ")
		var listed []struct{ Source, Destination string }
		if err := json.Unmarshal([]byte(text), &listed); err != nil {
			return nil, fmt.Errorf("the answer of docker inspect cannot be read: %w", err)
		}
		for _, mount := range listed {
			mounts[id] = append(mounts[id], transfer.Mount{OnHost: mount.Source, Inside: mount.Destination})
		}
	}
	return mounts, nil
}

// UnmountedFiles returns what these containers wrote outside their mounts, and so would
// take with them, by their handles. Caches and the system's own folders do not count.
func UnmountedFiles(ctx context.Context, host hostconn.Host, containers []job.Job) (map[string][]string, error) {
	mounts, err := Mounts(ctx, host, containers)
	if err != nil || len(containers) == 0 {
		return nil, err
	}
	out, err := host.Run(ctx, sh.Script{
		Name: "docker diff", Args: job.Handles(containers), Timeout: 10 * time.Minute,
		Text: `for container; do
			echo "container $container $(docker container inspect --format '{{.Config.WorkingDir}}' "$container")"
			docker container diff "$container" || ! docker container inspect "$container" >/dev/null 2>&1 || exit
		done`,
	})
	if err != nil {
		return nil, err
	}
	written := map[string][]string{}
	for section := range strings.SplitSeq("\n"+string(out), "\ncontainer ") {
		head, diff, _ := strings.Cut(section, "\n")
		id, workingDir, _ := strings.Cut(head, " ")
		madeByDocker := []string{path.Clean(workingDir)}
		for _, mount := range mounts[id] {
			madeByDocker = append(madeByDocker, mount.Inside)
		}
		if names := worthKeeping(diff, madeByDocker); len(names) > 0 {
			written[id] = names
		}
	}
	return written, nil
}

// worthKeeping picks from the output of docker diff, which lists the folders above each change too.
func worthKeeping(diff string, madeByDocker []string) []string {
	var changed []string
	folders := map[string]bool{}
	for line := range strings.SplitSeq(diff, "\n") {
		kind, name, _ := strings.Cut(line, " ")
		folders[path.Dir(name)] = true
		if kind == "A" || kind == "C" {
			changed = append(changed, name)
		}
	}
	changed = slices.DeleteFunc(changed, func(name string) bool {
		isHome := path.Dir(name) == "/home" || name == "/root"
		return folders[name] || isHome || slices.Contains(madeByDocker, name) || scratchPaths.MatchString(name)
	})
	slices.Sort(changed)
	return changed
}

// scratchPaths match what package managers, the NVIDIA runtime and programs' scratch work write.
var scratchPaths = regexp.MustCompile(`^/(bin|dev|etc|lib|lib64|proc|run|sbin|sys|tmp)(/|$)` +
	`|^/usr(/local)?/(bin|etc|include|lib|lib64|libexec|nvidia|sbin|share|cuda[^/]*)(/|$)` +
	`|^/var/(cache|lib|lock|log|run|spool|tmp)(/|$)` +
	`|^(/root|/home/[^/]+)?/\.` +
	`|/(__pycache__|site-packages|\.cache|\.ipynb_checkpoints|\.[a-z]+_cache)(/|$)`)
