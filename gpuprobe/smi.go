package gpuprobe

import (
	"cmp"
	"slices"
	"strings"
)

// An answer says for which cards a query of nvidia-smi can be believed.
type answer struct {
	all     bool
	buses   []string
	trouble string
}

func (a *answer) note(line string) {
	bus, isOK := strings.CutPrefix(line, "ok ")
	switch {
	case line == "ok":
		a.all = true
	case isOK:
		a.buses = append(a.buses, normalBus(bus))
	case a.trouble == "" && strings.TrimSpace(line) != "":
		a.trouble = "nvidia-smi: " + strings.TrimSpace(line)
	}
}

func (a *answer) finish(s section) {
	if !s.whole {
		*a = answer{trouble: "nvidia-smi does not answer"}
	}
	a.trouble = cmp.Or(a.trouble, "nvidia-smi failed")
}

func (a answer) covers(c *card) bool { return a.all || slices.Contains(a.buses, c.bus) }

type cardsAnswer struct {
	answer
	absent bool
	cards  []*card
}

func parseCards(s section) cardsAnswer {
	var (
		result cardsAnswer
		fields []string
	)
	for _, line := range s.lines {
		if list, ok := strings.CutPrefix(line, "fields "); ok {
			result, fields = cardsAnswer{}, strings.Split(list, ",")
		} else if c := parseCardRow(fields, line); c == nil {
			result.absent = result.absent || line == "absent"
			result.note(line)
		} else if !slices.ContainsFunc(result.cards, func(other *card) bool { return other.Index == c.Index }) {
			result.cards = append(result.cards, c)
		}
	}
	result.finish(s)
	return result
}

func parseCardRow(fields []string, line string) *card {
	cells := strings.SplitN(line, ", ", len(fields))
	if len(fields) == 0 || len(cells) != len(fields) || number(cells[0]) == nil {
		return nil
	}
	cell := func(field string) string {
		if i := slices.Index(fields, field); i >= 0 {
			return strings.TrimSpace(cells[i])
		}
		return ""
	}
	text := func(field string) string {
		if value := cell(field); value != "N/A" && !strings.HasPrefix(value, "[") {
			return value
		}
		return ""
	}
	c := &card{bus: normalBus(cell("pci.bus_id")), minor: noMinor, GPU: GPU{
		Index: *number(cells[0]), UUID: text("uuid"), Model: text("name"), Driver: text("driver_version"),
		MemoryTotalMiB: number(cell("memory.total")), MemoryUsedMiB: number(cell("memory.used")),
		Utilization: number(cell("utilization.gpu")),
	}}
	c.IsExclusive = strings.HasPrefix(cell("compute_mode"), "Exclusive")
	action := text("gpu_recovery_action")
	switch {
	case strings.Contains(line, "[GPU requires reset]") || action != "" && action != "None":
		c.unusable = "needs a reset"
	case cell("compute_mode") == "Prohibited":
		c.unusable = "compute is prohibited"
	case cell("mig.mode.current") == "Enabled":
		c.unusable = "split by MIG"
	}
	// Cards that share the host's memory say [N/A], which is no fault.
	if used := cell("memory.used"); c.MemoryUsedMiB == nil && !slices.Contains([]string{"[N/A]", "N/A", "[Not Supported]"}, used) {
		c.unread = "nvidia-smi gives its memory as " + used
	}
	return c
}

type process struct {
	uuid, pid, name string
	memoryMiB       *int
	user, container string
	job             string   // the id of the login's own bare job that it belongs to
	sessions        []string // its own and its ancestors'; nil if it cannot be seen in /proc
}

type processesAnswer struct {
	answer
	processes []*process
}

func parseProcesses(s section) processesAnswer {
	var result processesAnswer
	byPID := map[string][]*process{}
	for _, line := range s.lines {
		if fact, ok := strings.CutPrefix(line, "user /proc/"); ok {
			pid, user, _ := strings.Cut(fact, " ")
			for _, p := range byPID[pid] {
				if user != "UNKNOWN" {
					p.user = user
				}
			}
		} else if fact, ok := strings.CutPrefix(line, "cgroup /proc/"); ok {
			pid, container, _ := strings.Cut(fact, "/cgroup:")
			for _, p := range byPID[pid] {
				p.container = container
			}
		} else if fact, ok := strings.CutPrefix(line, "job /proc/"); ok {
			pid, id, _ := strings.Cut(fact, "/environ:FLEET_JOB_ID=")
			for _, p := range byPID[pid] {
				p.job = id
			}
		} else if fact, ok := strings.CutPrefix(line, "sessions /proc/"); ok {
			pid, sessions, _ := strings.Cut(fact, " ")
			for _, p := range byPID[pid] {
				p.sessions = strings.Fields(sessions)
			}
		} else if cells := strings.SplitN(line, ", ", 4); len(cells) == 4 && !strings.Contains(cells[0], " ") {
			p := &process{uuid: cells[0], pid: cells[1], memoryMiB: number(cells[2]), name: cells[3]}
			byPID[p.pid] = append(byPID[p.pid], p)
			result.processes = append(result.processes, p)
		} else {
			result.note(line)
		}
	}
	result.finish(s)
	return result
}

// program returns the process's name without its folder and options.
func (p *process) program() string {
	name, _, _ := strings.Cut(p.name, " -")
	if strings.HasPrefix(name, "/") || strings.HasPrefix(name, ".") {
		name = name[strings.LastIndex(name, "/")+1:]
	}
	return name
}

// Compositors and the like list themselves as compute processes on an idle card.
var desktopPrograms = []string{
	"X", "Xorg", "Xwayland", "gnome-shell", "gnome-remote-desktop-daemon", "gnome-control-center", "gnome-text-editor",
	"gnome-initial-setup", "mutter", "mutter-x11-frames", "nautilus", "ptyxis", "snapd-desktop-integration",
	"xdg-desktop-portal-gnome", "kwin", "kwin_wayland", "kwin_x11", "plasmashell", "sddm-greeter", "cinnamon", "xfwm4",
	"sway", "Hyprland", "cosmic-comp", "firefox",
}

func (p *process) isDesktop() bool {
	// Chromium and Electron programs draw through a helper with this option.
	return slices.Contains(desktopPrograms, p.program()) || strings.Contains(p.name, " --type=gpu-process")
}
