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

// containerFolders are the paths that Docker makes in a container.
type containerFolders struct {
	WorkingDir string
	Mounts     []struct{ Source, Destination string }
}

// inspectFolders returns them by the containers' handles. One that was removed meanwhile has none.
func inspectFolders(ctx context.Context, host hostconn.Host, containers []job.Job) (map[string]containerFolders, error) {
	if len(containers) == 0 {
		return nil, nil
	}
	out, err := host.Run(ctx, sh.Script{
		Name: "docker inspect", Args: job.Handles(containers),
		Text: `printf '%s\n' "$@" | xargs docker container inspect \
			--format '{{.Id}} {"WorkingDir": {{json .Config.WorkingDir}}, "Mounts": {{json .Mounts}} }' 2>/dev/null || :`,
	})
	if err != nil {
		return nil, err
	}
	all := map[string]containerFolders{}
	for line := range strings.Lines(strings.TrimSpace(string(out))) {
		id, text, _ := strings.Cut(line, " ")
		var folders containerFolders
		if err := json.Unmarshal([]byte(text), &folders); err != nil {
			return nil, fmt.Errorf("the answer of docker inspect cannot be read: %w", err)
		}
		all[id] = folders
	}
	return all, nil
}

// Mounts returns the folders that these containers mount, by their handles.
func Mounts(ctx context.Context, host hostconn.Host, containers []job.Job) (map[string][]transfer.Mount, error) {
	all, err := inspectFolders(ctx, host, containers)
	mounts := map[string][]transfer.Mount{}
	for id, folders := range all {
		for _, mount := range folders.Mounts {
			mounts[id] = append(mounts[id], transfer.Mount{OnHost: mount.Source, Inside: mount.Destination})
		}
	}
	return mounts, err
}

// diffScript compares several containers at a time. Each line names its container, and is written at once.
const diffScript = `printf '%s\n' "$@" | xargs -n 1 -P 8 sh -c '
	diff=$(docker container diff "$0") || ! docker container inspect "$0" >/dev/null 2>&1 || exit
	printf "%s\n" "$diff" | while IFS= read -r line; do printf "%s %s\n" "$0" "$line"; done'`

// UnmountedFiles returns what the containers of these jobs wrote outside their mounts, and so would
// take with them, by the jobs' handles. Caches and the system's own folders do not count.
func UnmountedFiles(ctx context.Context, host hostconn.Host, jobs []job.Job) (map[string][]string, error) {
	var containers []job.Job
	jobOf := map[string]string{}
	for _, j := range jobs {
		for _, part := range j.Parts() {
			if part.Kind == job.KindContainer {
				containers, jobOf[part.Handle] = append(containers, part), j.Handle
			}
		}
	}
	all, err := inspectFolders(ctx, host, containers)
	if err != nil || len(containers) == 0 {
		return nil, err
	}
	out, err := host.Run(ctx, sh.Script{Name: "docker diff", Text: diffScript, Args: job.Handles(containers), Timeout: 30 * time.Minute})
	if err != nil {
		return nil, err
	}
	diffs := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		id, change, _ := strings.Cut(line, " ")
		diffs[id] = append(diffs[id], change)
	}
	written := map[string][]string{}
	for id, diff := range diffs {
		madeByDocker := []string{path.Clean(all[id].WorkingDir)}
		for _, mount := range all[id].Mounts {
			madeByDocker = append(madeByDocker, mount.Destination)
		}
		if names := worthKeeping(strings.Join(diff, ""), madeByDocker); len(names) > 0 {
			written[jobOf[id]] = slices.Compact(slices.Sorted(slices.Values(append(written[jobOf[id]], names...))))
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
