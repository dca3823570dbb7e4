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
	versions, layers := map[doctor.Layer][]versionGroup{}, hostLayers
	for _, result := range results {
		for _, check := range result.Value.Checks {
			if needsColumn(check) && !slices.Contains(sshLayers, check.Layer) && !slices.Contains(layers, check.Layer) {
				layers = append(slices.Clone(layers), check.Layer)
			}
		}
	}
	if i := slices.Index(layers, doctor.LayerCards); i >= 0 { // the widest comes last
		layers = append(slices.Delete(layers, i, i+1), doctor.LayerCards)
	}
	for _, layer := range layers {
		tab.header = append(tab.header, strings.ToUpper(string(layer)))
		versions[layer] = groupByVersion(results, layer)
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
	record(t, results, report.NewCheckup)
	for _, layer := range layers {
		var parts []string
		for _, group := range versions[layer] {
			parts = append(parts, group.version+" on "+FoldHosts(group.hosts))
		}
		if len(parts) > 1 {
			t.Warn(fmt.Sprintf("%s versions differ: %s", layer, strings.Join(parts, "; ")))
		}
	}
	summary := fmt.Sprintf("%d of %s ready", ready, Count(len(results), "host"))
	t.printSummary(summary + lacking(results, doctor.LayerDocker, "Docker") + lacking(results, doctor.LayerCards, "GPU"))
}

// needsColumn is for the layers that a table may lack. The helper shows only where it fails.
func needsColumn(check doctor.Check) bool {
	if check.Layer == doctor.LayerHelper {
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

type versionGroup struct {
	version string
	hosts   []string
}

// groupByVersion puts the commonest version first.
func groupByVersion(results []hosts.Result[doctor.Report], layer doctor.Layer) (groups []versionGroup) {
	for _, result := range results {
		version := result.Value.Of(layer).Version
		if version == "" {
			continue
		}
		i := slices.IndexFunc(groups, func(g versionGroup) bool { return g.version == version })
		if i < 0 {
			i = len(groups)
			groups = append(groups, versionGroup{version: version})
		}
		groups[i].hosts = append(groups[i].hosts, result.Host)
	}
	slices.SortStableFunc(groups, func(a, b versionGroup) int { return len(b.hosts) - len(a.hosts) })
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

func checkCell(checkup doctor.Report, layer doctor.Layer, versions []versionGroup) cell {
	check, text := checkup.Of(layer), "ok"
	if check.Version != "" {
		text = check.Version
	} else if check.Found != "" {
		text = check.Found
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
	case check.Version != "" && check.Version != versions[0].version:
		return cell{text + "*", yellow}
	}
	return cell{text, green}
}
