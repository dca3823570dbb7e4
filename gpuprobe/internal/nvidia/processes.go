package nvidia

import (
	"slices"
	"strings"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
)

// idleServerMiB is more than an MPS server has by itself. Older drivers count its clients' memory as the server's.
const idleServerMiB = 128

func isMPSServer(p driver.Process) bool { return strings.HasSuffix(p.Name, "nvidia-cuda-mps-server") }

// A listed process is one as nvidia-smi -q -d PIDS has it.
type listed struct {
	driver.Process
	bus      string
	instance instance
}

type processesAnswer struct {
	answer
	processes []*listed
	// lists has, by bus, what follows the word "Processes": nothing, "None", or why there is no list.
	lists map[string]string
}

func parseProcesses(s driver.Section) processesAnswer {
	result := processesAnswer{lists: map[string]string{}}
	var (
		bus     string
		on      instance
		current = new(listed)
	)
	for _, line := range s.Lines {
		line, isAnswer := strings.CutPrefix(line, " ")
		if !isAnswer {
			continue
		}
		key, value := reportField(line)
		on.read(key, value)
		switch {
		case reportHeading(line) != "":
			bus = reportHeading(line)
		case !strings.HasPrefix(line, " "):
			result.note(line)
		case key == "processes":
			result.lists[bus] = value
		case key == "process id":
			current = &listed{Process: driver.Process{PID: value}, bus: bus, instance: on}
			result.processes = append(result.processes, current)
			on = instance{}
		case key == "type":
			current.OnlyDraws = value == "G"
		case key == "name":
			current.Name = value
		case key == "used gpu memory":
			current.MemoryMiB = mebibytes(value)
		}
	}
	result.finish(s)
	return result
}

// readProcesses also marks the cards whose processes are not known.
func readProcesses(s driver.Section, gpus []*gpu) (processes []driver.Process) {
	answer := parseProcesses(s)
	for _, g := range gpus {
		list, isListed := answer.lists[g.Bus]
		switch {
		case !answer.covers(g):
			g.markUnread(answer.trouble)
		case !isListed || list != "" && list != "None" && g.MemoryUsedMiB == nil:
			g.markUnread("nvidia-smi does not list its processes")
		}
	}
	for _, p := range answer.processes {
		p.IsIdleServer = isMPSServer(p.Process) && p.MemoryMiB != nil && *p.MemoryMiB <= idleServerMiB
		p.Card = cardOf(p, gpus)
		if p.Card != nil {
			processes = append(processes, p.Process)
		}
	}
	return processes
}

func cardOf(p *listed, gpus []*gpu) *driver.Card {
	whole := find(gpus, func(g *gpu) bool { return g.Bus == p.bus })
	if whole == nil {
		for _, g := range gpus {
			g.markUnread("nvidia-smi does not say which card process " + p.PID + " is on")
		}
		return nil
	}
	if i := slices.IndexFunc(whole.slices, func(s *slice) bool { return s.instance == p.instance }); i >= 0 {
		return &whole.slices[i].Card
	}
	if whole.isSplit {
		whole.markUnread("nvidia-smi does not say which slice process " + p.PID + " is on")
	}
	return &whole.Card
}
