//go:build linux

package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

var (
	shells = []string{"bash", "sh", "dash", "ash", "zsh", "fish", "ksh", "tcsh"}
	// keepers only hold a container open for what runs in it. The kernel keeps 15 bytes of a name.
	keepers = []string{
		"docker-init", "tini", "catatonit", "podman-init", "conmon", "podman", "slirp4netns", "pasta", "fuse-overlayfs",
		"starter", "starter-suid", "appinit", "squashfuse", "squashfuse_ll",
	}
)

// IsOnlyAPrompt reports whether nothing runs in a job but a shell that waits for a command, and what has started that.
// The job is what has mark in its environment or is in the container, which may be "". What cannot be seen is no prompt.
func IsOnlyAPrompt(mark, containerID string) bool {
	return isOnlyAPrompt(family(func(p process) bool { return hasInEnvironment(p.pid, mark) || isInContainer(p.pid, containerID) }))
}

func isOnlyAPrompt(all []process) bool {
	prompts := 0
	for _, p := range all {
		isParent := slices.ContainsFunc(all, func(child process) bool { return child.parent == p.pid })
		switch {
		case slices.Contains(keepers, p.name):
		case !slices.Contains(shells, p.name):
			return false
		case isParent:
		case p.isInForeground && p.isAsleep:
			prompts++
		default:
			return false
		}
	}
	return prompts == 1
}

func isInContainer(pid int, containerID string) bool {
	if containerID == "" {
		return false
	}
	groups, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup")
	return strings.Contains(string(groups), containerID)
}
