package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/doctor"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
)

var (
	sshLayers  = []doctor.Layer{doctor.LayerName, doctor.LayerRoute, doctor.LayerHostKey, doctor.LayerLogin}
	hostLayers = []doctor.Layer{
		doctor.LayerSFTP, doctor.LayerDocker, doctor.LayerCompose, doctor.LayerDriver, doctor.LayerToolkit, doctor.LayerClaims, doctor.LayerDisk,
	}
)

// Doctor shows a row a host and a column a layer, and then what to mend.
func (t *Terminal) Doctor(results []hosts.Result[doctor.Report]) {
	tab := table{header: []string{"HOST", "SSH"}}
	versions, layers := map[doctor.Layer][]hostGroup{}, hostLayers
	for _, result := range results {
		for _, check := range result.Value.Checks {
			if needsColumn(check) && !slices.Contains(sshLayers, check.Layer) && !slices.Contains(layers, check.Layer) {
				layers = append(slices.Clone(layers), check.Layer)
			}
		}
	}
	for _, layer := range layers {
		tab.header = append(tab.header, strings.ToUpper(string(layer)))
		versions[layer] = groupBy(results, func(r doctor.Report) string { return r.Of(layer).Version })
	}
	ready := 0
	for _, result := range results {
		row := []cell{{result.Host, bold}, sshCell(result.Value)}
		for _, layer := range layers {
			row = append(row, checkCell(result.Value, layer, versions[layer]))
		}
		tab.add(row...)
		if result.Status == hosts.OK {
			ready++
		}
	}
	t.printTable(&tab)
	t.printFindings(results)
	record(t, results, report.NewCheckup)
	for _, layer := range layers {
		var parts []string
		for _, group := range versions[layer] {
			parts = append(parts, group.text+" on "+FoldHosts(group.hosts))
		}
		if len(parts) > 1 {
			t.Warn(fmt.Sprintf("%s versions differ: %s", layer, strings.Join(parts, "; ")))
		}
	}
	summary := fmt.Sprintf("%d of %s ready", ready, Count(len(results), "host"))
	t.printSummary(summary + lacking(results, doctor.LayerDocker, "Docker") + lacking(results, doctor.LayerCards, "GPU"))
}

// printFindings names the cards and the engines that stand in for Docker, which would make the table too wide.
func (t *Terminal) printFindings(results []hosts.Result[doctor.Report]) {
	findings := table{header: []string{"ON", "FOUND"}}
	for _, layer := range []doctor.Layer{doctor.LayerCards, doctor.LayerEngine} {
		for _, group := range groupBy(results, func(r doctor.Report) string { return r.Of(layer).Found }) {
			findings.add(cell{FoldHosts(group.hosts), bold}, cell{text: group.text})
		}
	}
	if len(findings.rows) > 0 {
		t.printTable(&findings)
	}
}

// needsColumn is for the layers that a table may lack. Some show only where they have a problem.
func needsColumn(check doctor.Check) bool {
	if slices.Contains([]doctor.Layer{doctor.LayerHelper, doctor.LayerCards, doctor.LayerEngine}, check.Layer) {
		return check.State == doctor.Failed
	}
	return check.State != doctor.Skipped
}

func lacking(results []hosts.Result[doctor.Report], layer doctor.Layer, what string) string {
	var hosts []string
	for _, result := range results {
		if result.Value.Of(layer).State == doctor.Absent {
			hosts = append(hosts, result.Host)
		}
	}
	if len(hosts) == 0 {
		return ""
	}
	return "; no " + what + " on " + FoldHosts(hosts)
}

// A hostGroup has the hosts of which there is the same to say.
type hostGroup struct {
	text  string
	hosts []string
}

// groupBy puts the commonest text first, and leaves out the hosts that have none.
func groupBy(results []hosts.Result[doctor.Report], textOf func(doctor.Report) string) (groups []hostGroup) {
	for _, result := range results {
		text := textOf(result.Value)
		if text == "" {
			continue
		}
		i := slices.IndexFunc(groups, func(g hostGroup) bool { return g.text == text })
		if i < 0 {
			i = len(groups)
			groups = append(groups, hostGroup{text: text})
		}
		groups[i].hosts = append(groups[i].hosts, result.Host)
	}
	slices.SortStableFunc(groups, func(a, b hostGroup) int { return len(b.hosts) - len(a.hosts) })
	return groups
}

// sshCell stands for four layers, and names the one that failed.
func sshCell(checkup doctor.Report) cell {
	for _, layer := range sshLayers {
		if checkup.Of(layer).State == doctor.Failed {
			return cell{strings.ToUpper(strings.ReplaceAll(string(layer), " ", "")), red}
		}
	}
	return checkCell(checkup, doctor.LayerLogin, nil)
}

func checkCell(checkup doctor.Report, layer doctor.Layer, versions []hostGroup) cell {
	check, text := checkup.Of(layer), "ok"
	if check.Version != "" {
		text = check.Version
	} else if layer == doctor.LayerDisk && checkup.FreeBytes != nil {
		text = strings.ReplaceAll(byteSize(*checkup.FreeBytes), " ", "")
	}
	switch {
	case check.State == doctor.Failed:
		return cell{"FAIL", red}
	case check.State == doctor.Absent:
		return cell{"none", dim}
	case check.State == doctor.Skipped:
		return cell{"-", dim}
	case check.State == doctor.Warning:
		return cell{strings.TrimPrefix(text, "ok") + "!", yellow}
	case check.Version != "" && check.Version != versions[0].text:
		return cell{text + "*", yellow}
	}
	return cell{text, green}
}
