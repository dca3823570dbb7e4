package view

import (
	"net"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
)

// Hosts shows where each host is reached, and its groups.
func (t *Terminal) Hosts(results []hosts.Result[hosts.Info]) {
	tab := table{header: []string{"HOST", "ADDRESS", "VIA", "GPUS", "GROUPS"}}
	for _, result := range results {
		info, address, allowed := result.Value, "", "all"
		if a := info.Address; a.Host != "" {
			address = a.User + "@" + net.JoinHostPort(a.Host, strconv.Itoa(a.Port))
		}
		if info.AllowGPUs != nil {
			allowed = foldNumbers(info.AllowGPUs, 0)
		}
		tab.add(cell{result.Host, bold}, cell{text: address}, cell{text: info.Address.Via}, cell{text: allowed},
			cell{text: strings.Join(info.Groups, ",")})
	}
	t.printTable(&tab)
	record(t, results, report.NewHostInfo)
}

// Disconnected says how many kept logins have been ended.
func (t *Terminal) Disconnected(count int) {
	t.printSummary("ended " + Count(count, "kept connection"))
}
