package lab

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
)

// The stand-in for AMD's kernel driver is plain files. A host sees sysClass as /sys/class.
const (
	sysClass      = "/run/sys-class"
	kfdProcesses  = "/run/kfd-processes"
	amdMemoryMiB  = 65520
	amdIdleMiB    = 11
	firstRender   = 128
	renderGroupID = 110
)

// An amdCard is a GPU of AMD's, or one partition of it.
type amdCard struct {
	gpu, partition int
	uniqueID       uint64
	renderMinor    int
}

func (h *Host) amdCard(number int) amdCard {
	card := amdCard{gpu: number / h.spec.AMDPartitions, partition: number % h.spec.AMDPartitions}
	sum := sha256.Sum256(fmt.Append(nil, h.Name, "/amd/", card.gpu))
	card.uniqueID = binary.BigEndian.Uint64(sum[:]) | 1<<63
	card.renderMinor = firstRender + 1 + 8*card.gpu + card.partition // the first is the integrated graphics'
	return card
}

func (c amdCard) uuid(isPartition bool) string {
	if isPartition {
		return fmt.Sprintf("GPU-%016x-p%d", c.uniqueID, c.partition)
	}
	return fmt.Sprintf("GPU-%016x", c.uniqueID)
}

func (c amdCard) gpuID() int { return 40000 + c.renderMinor }

// RenderNode is the device node of the AMD card with fleet's index.
func (h *Host) RenderNode(index int) string {
	return fmt.Sprint("/dev/dri/renderD", h.amdCard(index-h.firstAMD()).renderMinor)
}

const kfdProperties = "cpu_cores_count %d\nsimd_count %d\nmem_banks_count 1\ngfx_target_version %d\nvendor_id 4098\n" +
	"location_id %d\ndomain 0\ndrm_render_minor %d\nhive_id %d\nlocal_mem_size 0\nunique_id %d\n"

func (h *Host) installAMD(files *tree) {
	if h.spec.AMD == 0 && !h.spec.IntegratedGraphics {
		return
	}
	nodes := 0
	addNode := func(gpuID, memoryMiB int, properties string) {
		dir := fmt.Sprint(sysClass, "/kfd/kfd/topology/nodes/", nodes)
		files.write(dir+"/properties", properties, 0o444, 0)
		files.write(dir+"/gpu_id", fmt.Sprintln(gpuID), 0o444, 0)
		files.write(dir+"/mem_banks/0/properties", fmt.Sprintf("heap_type 1\nsize_in_bytes %d\nflags 0\n", memoryMiB<<20), 0o444, 0)
		nodes++
	}
	addDevice := func(name string) {
		files.node(name, 1, 3)
		files.do("/dev/"+name, func(path string) error { return os.Chown(path, 0, renderGroupID) })
	}
	addDevice("kfd")
	files.mkdir(sysClass+"/kfd/kfd/proc", 0o755, 0)
	addNode(0, 1<<18, fmt.Sprintf(kfdProperties, 64, 0, 0, 0, 0, 0, 0))
	if h.spec.IntegratedGraphics {
		addDevice(fmt.Sprint("dri/renderD", firstRender))
		addNode(1234, 512, fmt.Sprintf(kfdProperties, 0, 4, 100306, 0x1000, firstRender, 0, 0))
		writeDRM(files, firstRender, "", 512)
	}
	for number := range h.spec.AMD * h.spec.AMDPartitions {
		card := h.amdCard(number)
		hive := 1 + slices.IndexFunc(h.spec.Linked, func(group []int) bool { return h.spec.GPUs == 0 && slices.Contains(group, card.gpu) })
		location := (0x43+card.gpu)<<8 | card.partition
		addDevice(fmt.Sprint("dri/renderD", card.renderMinor))
		addNode(card.gpuID(), amdMemoryMiB/h.spec.AMDPartitions,
			fmt.Sprintf(kfdProperties, 0, 416, 90010, location, card.renderMinor, hive, card.uniqueID))
		if card.partition == 0 {
			writeDRM(files, card.renderMinor, "Instinct MI210", amdMemoryMiB)
		}
	}
}

func writeDRM(files *tree, minor int, name string, memoryMiB int) {
	for file, text := range map[string]string{
		"product_name": name, "device": "0x740f", "revision": "0x02", "gpu_busy_percent": "0",
		"mem_info_vram_total": fmt.Sprint(memoryMiB << 20), "mem_info_vram_used": fmt.Sprint(amdIdleMiB << 20),
	} {
		files.write(fmt.Sprintf("%s/drm/renderD%d/device/%s", sysClass, minor, file), text+"\n", 0o444, 0)
	}
}

// addAMDProcess lists the process by a link that leads through its folder in /proc, and so nowhere once it has ended.
// Like any process that opens the driver, it has a file for every card.
func (h *Host) addAMDProcess(t T, pid, number, memoryMiB int) {
	t.Helper()
	files := tree{root: h.root}
	dir := fmt.Sprint(kfdProcesses, "/", pid)
	for other := range h.spec.AMD * h.spec.AMDPartitions {
		file := fmt.Sprint(dir, "/vram_", h.amdCard(other).gpuID())
		if other == number {
			files.write(file, fmt.Sprintln(memoryMiB<<20), 0o444, 0)
		} else if _, err := os.Stat(h.Path(file)); err != nil {
			files.write(file, "0\n", 0o444, 0)
		}
	}
	link := fmt.Sprint(sysClass, "/kfd/kfd/proc/", pid)
	files.remove(link)
	files.link(link, fmt.Sprint("/proc/", pid, "/../..", dir))
	must(t, files.err)
}
