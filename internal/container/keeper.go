package container

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A keeper is a process that stays beside a container, Podman's conmon or a shim of containerd, or else a dockerd.
// The kernel shows it to every login, with the mounts of its children.
type keeper struct {
	program  string
	user     string
	isRoots  bool
	isNested bool // it runs within a container
	args     []string
	children []string

	mounts []mount
	nodes  []string // in the children's /dev, which only their owner can list
}

// A mount is a line of /proc/PID/mountinfo.
type mount struct{ root, target, options, kind string }

var (
	kernelLine    = regexp.MustCompile(`^/proc/(\d+)/([^:]+):(.*)`)
	containerID   = regexp.MustCompile(`^[0-9a-f]{64}$`)
	systemsSocket = regexp.MustCompile(`^(/var)?/run/(docker/|snap\.docker/)?containerd/`)
)

// parseKeepers reads what the function "list_keepers" printed.
func parseKeepers(lines []string) (keepers []*keeper) {
	byPID := map[string]*keeper{}
	for _, line := range lines {
		match := kernelLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		pid := match[1]
		if byPID[pid] == nil {
			byPID[pid] = new(keeper)
			keepers = append(keepers, byPID[pid])
		}
		byPID[pid].read(match[2], strings.Fields(match[3]))
	}
	for _, k := range keepers {
		for _, pid := range k.children {
			if child := byPID[pid]; child != nil && child.program == "" {
				k.mounts = append(k.mounts, child.mounts...)
				k.nodes = append(k.nodes, child.nodes...)
				delete(byPID, pid)
			}
		}
	}
	return slices.DeleteFunc(keepers, func(k *keeper) bool { return k.program == "" })
}

func (k *keeper) read(file string, words []string) {
	switch {
	case strings.HasPrefix(file, "root/dev/") && !strings.Contains(file, "*"):
		k.nodes = append(k.nodes, strings.TrimPrefix(file, "root"))
	case file == "user":
		k.user = strings.Join(words, " ")
	case file == "cmdline":
		k.args = append(k.args, words...)
	case path.Base(file) == "children":
		k.children = append(k.children, words...)
	case file == "mountinfo":
		if end := slices.Index(words, "-"); end >= 6 && end+1 < len(words) {
			k.mounts = append(k.mounts, mount{root: words[3], target: words[4], options: words[5], kind: words[end+1]})
		}
	case file != "status" || len(words) < 2:
	case words[0] == "Name:":
		k.program = words[1]
	case words[0] == "Uid:":
		k.isRoots = words[1] == "0"
	case words[0] == "NSpid:":
		k.isNested = len(words) > 2
	}
}

// option returns the value of the first of these options that k was given, or "".
func (k *keeper) option(names ...string) string {
	i := slices.IndexFunc(k.args, func(arg string) bool { return slices.Contains(names, arg) })
	if i < 0 || i+1 == len(k.args) {
		return ""
	}
	return k.args[i+1]
}

func (k *keeper) containerID() string { return k.option("-id", "-c", "--cid") }

func (k *keeper) isDockers() bool {
	return k.program == "containerd-shim" && k.option("-namespace") == "moby"
}

// hasOrphans reports whether containers of the system's dockerd go on without it, as after a crash or with live-restore.
// Those of root's that have another containerd may be a second daemon's, if there is one.
func hasOrphans(keepers []*keeper) bool {
	ofHost := slices.DeleteFunc(slices.Clone(keepers), func(k *keeper) bool { return !k.isRoots || k.isNested })
	hasSecondDaemon := slices.ContainsFunc(ofHost, func(k *keeper) bool { return k.program == "dockerd" })
	return slices.ContainsFunc(ofHost, func(k *keeper) bool {
		return k.isDockers() && (!hasSecondDaemon || systemsSocket.MatchString(k.option("-address")))
	})
}

// container returns what k keeps, or nil. Root's Docker is left out: a shim tells no name, so monitors could not be told from jobs.
func (k *keeper) container() *Container {
	id := k.containerID()
	isPodmans := k.program == "conmon" && !slices.Contains(k.args, "-e") && !slices.Contains(k.args, "--exec")
	if !containerID.MatchString(id) || k.isNested || !isPodmans && (!k.isDockers() || k.isRoots) {
		return nil
	}
	containerName := cmp.Or(k.option("-n", "--name"), ShortID(id))
	c := &Container{ID: id, Name: containerName, Status: "running", owner: k.user, nodes: k.nodes, nodesKnown: true}
	hasOpenSys, hasGuardedProc, hasDriver := false, false, false
	for _, m := range k.mounts {
		folder, name := path.Split(m.target)
		switch {
		case m.target == "/sys":
			hasOpenSys = strings.HasPrefix(m.options, "rw")
		case m.target == "/proc/sys":
			hasGuardedProc = true
		case folder == "/proc/driver/nvidia/gpus/":
			c.buses = append(c.buses, name)
		case strings.HasPrefix(name, "libcuda.so"):
			hasDriver = true
		case m.kind == "devtmpfs" && m.root == "/":
			c.buses = append(c.buses, "all")
			c.nodes = append(c.nodes, AllRenderNodes)
		case m.root == "/": // a file system of its own
		case m.kind == "devtmpfs" || m.kind == "tmpfs":
			c.nodes = append(c.nodes, "/dev"+m.root)
		}
	}
	if hasOpenSys && !hasGuardedProc { // it is privileged, and has every node whatever it was given
		c.nodes = nil
		c.buses = slices.DeleteFunc(c.buses, func(bus string) bool { return bus == "all" })
	}
	if len(sliceNodes(c.nodes)) > 0 { // the toolkit mounts the whole GPU's address for a slice too
		c.buses = slices.DeleteFunc(c.buses, func(bus string) bool { return bus != "all" })
	}
	c.hasHiddenCards = hasDriver && len(c.buses) == 0 && !slices.ContainsFunc(c.nodes, nvidiaNode.MatchString)
	return c
}
