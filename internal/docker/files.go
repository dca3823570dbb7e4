package docker

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/container"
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
func inspectFolders(ctx context.Context, host hostconn.Host, engine string, containers []string) (map[string]containerFolders, error) {
	if len(containers) == 0 {
		return nil, nil
	}
	out, err := host.Run(ctx, sh.Script{
		Name: engine + " inspect", Args: containers, Vars: []sh.Var{{Name: "engine", Value: engine}},
		Text: `printf '%s\n' "$@" | xargs "$engine" container inspect \
			--format '{{.ID}} {"WorkingDir": {{json .Config.WorkingDir}}, "Mounts": {{json .Mounts}} }' 2>/dev/null || :`,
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
	all, err := inspectFolders(ctx, host, job.RuntimeDocker, job.Handles(containers))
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
	diff=$("$0" container diff "$1") || ! "$0" container inspect "$1" >/dev/null 2>&1 || exit
	printf "%s\n" "$diff" | while IFS= read -r line; do printf "%s %s\n" "$1" "$line"; done' "$engine"`

// UnmountedFiles returns what the containers of these jobs wrote outside their mounts, and so would
// take with them, by the jobs' handles. Caches and the system's own folders do not count.
func UnmountedFiles(ctx context.Context, host hostconn.Host, jobs []job.Job) (map[string][]string, error) {
	ofDocker, ofPodman := map[string]string{}, map[string]string{}
	for _, j := range jobs {
		for _, part := range j.Parts() {
			if part.Kind == job.KindContainer {
				ofDocker[part.Handle] = j.Handle
			}
		}
		for _, id := range j.PodmanContainers {
			ofPodman[id] = j.Handle
		}
	}
	written, err := unmountedFiles(ctx, host, job.RuntimeDocker, ofDocker)
	if err != nil {
		return nil, err
	}
	more, err := unmountedFiles(ctx, host, job.RuntimePodman, ofPodman)
	maps.Copy(written, more)
	return written, err
}

// unmountedFiles asks one engine. jobOf has the handle of each container's job.
func unmountedFiles(ctx context.Context, host hostconn.Host, engine string, jobOf map[string]string) (map[string][]string, error) {
	written := map[string][]string{}
	containers := slices.Sorted(maps.Keys(jobOf))
	all, err := inspectFolders(ctx, host, engine, containers)
	if err != nil || len(containers) == 0 {
		return written, err
	}
	out, err := host.Run(ctx, sh.Script{
		Name: engine + " diff", Text: diffScript, Args: containers, Vars: []sh.Var{{Name: "engine", Value: engine}}, Timeout: 30 * time.Minute,
	})
	if err != nil {
		return nil, err
	}
	diffs := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		id, change, _ := strings.Cut(line, " ")
		diffs[id] = append(diffs[id], change)
	}
	for id, diff := range diffs {
		madeByDocker := []string{path.Clean(all[id].WorkingDir)}
		for _, mount := range all[id].Mounts {
			madeByDocker = append(madeByDocker, mount.Destination)
		}
		if names := container.WorthKeeping(strings.Join(diff, ""), madeByDocker); len(names) > 0 {
			written[jobOf[id]] = slices.Compact(slices.Sorted(slices.Values(append(written[jobOf[id]], names...))))
		}
	}
	return written, nil
}
