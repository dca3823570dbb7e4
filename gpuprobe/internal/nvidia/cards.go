package nvidia

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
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
		a.buses = append(a.buses, driver.BusAddress(bus))
	case a.trouble == "" && strings.TrimSpace(line) != "":
		a.trouble = "nvidia-smi: " + strings.TrimSpace(line)
	}
}

func (a *answer) finish(s driver.Section) {
	if !s.IsWhole {
		*a = answer{trouble: "nvidia-smi does not answer"}
	}
	a.trouble = cmp.Or(a.trouble, "nvidia-smi failed")
}

func (a answer) covers(g *gpu) bool { return a.all || slices.Contains(a.buses, g.Bus) }

type cardsAnswer struct {
	answer
	absent bool
	gpus   []*gpu
	// list and report are the lines of nvidia-smi -L and -q, which are asked for only where MIG is on.
	list, report []string
	// access has the lines of the driver's files that name each slice's node.
	access []string
}

func parseCards(s driver.Section) cardsAnswer {
	var (
		result cardsAnswer
		fields []string
	)
	for _, line := range s.Lines {
		kind, rest, _ := strings.Cut(line, " ")
		g := parseCardRow(fields, line)
		switch {
		case kind == "fields":
			result, fields = cardsAnswer{}, strings.Split(rest, ",")
		case kind == "list":
			result.list = append(result.list, rest)
		case kind == "report":
			result.report = append(result.report, rest)
		case kind == "access":
			result.access = append(result.access, rest)
		case g == nil:
			result.absent = result.absent || line == "absent"
			result.note(line)
		case !slices.ContainsFunc(result.gpus, func(other *gpu) bool { return other.Index == g.Index }):
			result.gpus = append(result.gpus, g)
		}
	}
	result.finish(s)
	return result
}

func parseCardRow(fields []string, line string) *gpu {
	cells := strings.SplitN(line, ", ", len(fields))
	if len(fields) == 0 || len(cells) != len(fields) || driver.Number(cells[0]) == nil {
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
	g := &gpu{Card: driver.Card{
		Index: *driver.Number(cells[0]), UUID: text("uuid"), Model: text("name"), Driver: text("driver_version"),
		Bus: driver.BusAddress(cell("pci.bus_id")), IsExclusive: strings.HasPrefix(cell("compute_mode"), "Exclusive"),
		MemoryTotalMiB: driver.Number(cell("memory.total")), MemoryUsedMiB: driver.Number(cell("memory.used")),
		Utilization: driver.Number(cell("utilization.gpu")),
	}}
	action := text("gpu_recovery_action")
	switch {
	case strings.Contains(line, "[GPU requires reset]") || action != "" && action != "None":
		g.Unusable = "needs a reset"
	case cell("compute_mode") == "Prohibited":
		g.Unusable = "compute is prohibited"
	case cell("mig.mode.current") == "Enabled":
		g.Unusable, g.isSplit = splitByMIG, true
	}
	// Cards that share the host's memory say [N/A], which is no fault while their processes are listed.
	used := cell("memory.used")
	switch {
	case g.MemoryUsedMiB != nil:
	case !slices.Contains([]string{"[N/A]", "N/A", "[Not Supported]"}, used):
		g.Unread = "nvidia-smi gives its memory as " + used
	case g.Utilization == nil:
		g.Unread = "nvidia-smi tells neither its memory nor its use"
	}
	return g
}
