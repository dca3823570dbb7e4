package amd

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
)

const mebibyte = 1 << 20

// sysfs is the files that the probe has read.
type sysfs struct {
	nodes map[int]*node // of the KFD topology, by number
	// files has the lines of all others, by path.
	files map[string][]string
	// uses has, by a node's gpu_id and then by pid, the bytes of each process that has memory or a queue there.
	uses map[string]map[string]uint64
}

// A node is a CPU, a GPU, or one partition of a GPU.
type node struct {
	gpuID                    string
	processors, cpuCores     uint64
	architecture             uint64 // 90010 for gfx90a
	domain, location         uint64
	renderMinor              uint64
	hive, uniqueID, memBytes uint64
}

func unsigned(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64) // the kernel too says 0 for what it does not know
	return n
}

func (n *node) read(line string) {
	key, value, hasKey := strings.Cut(line, " ")
	if !hasKey {
		n.gpuID = line
	}
	fields := map[string]*uint64{
		"simd_count": &n.processors, "cpu_cores_count": &n.cpuCores, "gfx_target_version": &n.architecture,
		"domain": &n.domain, "location_id": &n.location, "drm_render_minor": &n.renderMinor,
		"hive_id": &n.hive, "unique_id": &n.uniqueID, "size_in_bytes": &n.memBytes,
	}
	if field := fields[key]; field != nil {
		*field = unsigned(value)
	}
}

// parse reads lines of the form PATH:TEXT.
func parse(lines []string) sysfs {
	fs := sysfs{nodes: map[int]*node{}, files: map[string][]string{}, uses: map[string]map[string]uint64{}}
	for _, line := range lines {
		path, text, _ := strings.Cut(line, ":")
		parts := strings.Split(path, "/")
		switch {
		case len(parts) > 3 && parts[0] == "topology":
			number := int(unsigned(parts[2]))
			if fs.nodes[number] == nil {
				fs.nodes[number] = new(node)
			}
			fs.nodes[number].read(text)
		case len(parts) == 3 && parts[0] == "proc":
			// Opening the driver takes a few pages of every card.
			if bytes := unsigned(text); bytes >= mebibyte {
				fs.addUse(strings.TrimPrefix(parts[2], "vram_"), parts[1], bytes)
			}
		case len(parts) == 5 && parts[0] == "proc":
			fs.addUse(text, parts[1], 0)
		default:
			fs.files[path] = append(fs.files[path], text)
		}
	}
	return fs
}

func (fs sysfs) addUse(gpuID, pid string, bytes uint64) {
	if fs.uses[gpuID] == nil {
		fs.uses[gpuID] = map[string]uint64{}
	}
	fs.uses[gpuID][pid] += bytes
}

// gpuNodes returns them in the order in which ROCm numbers them.
func (fs sysfs) gpuNodes() (nodes []*node) {
	for _, number := range slices.Sorted(maps.Keys(fs.nodes)) {
		if fs.nodes[number].processors > 0 {
			nodes = append(nodes, fs.nodes[number])
		}
	}
	return nodes
}

func (fs sysfs) says(path, text string) bool { return slices.Contains(fs.files[path], text) }

func (fs sysfs) text(path string) string { return strings.TrimSpace(strings.Join(fs.files[path], " ")) }

// deviceFile returns a file of the node's DRM device. Of a GPU's partitions only the first has any.
func (fs sysfs) deviceFile(n *node, name string) string {
	return fs.text(n.renderName() + "/device/" + name)
}

func (fs sysfs) deviceMiB(n *node, name string) *int {
	bytes, err := strconv.ParseUint(fs.deviceFile(n, name), 10, 64)
	if err != nil {
		return nil
	}
	return new(int(bytes / mebibyte))
}

// groups returns the groups of these device nodes, but for root's.
func (fs sysfs) groups(paths ...string) (ids []int) {
	for _, path := range paths {
		for _, line := range fs.files[path] {
			if id := driver.Number(strings.TrimPrefix(line, "group ")); id != nil && *id != 0 {
				ids = append(ids, *id)
			}
		}
	}
	return ids
}
