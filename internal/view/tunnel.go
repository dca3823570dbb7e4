package view

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/tunnel"
)

// Tunnel shows where a job's ports can be opened, one URL a line.
func (t *Terminal) Tunnel(host string, j job.Job, forwards []tunnel.Forward) {
	t.endProgress()
	var ports []string
	for _, forward := range forwards {
		address := fmt.Sprintf("http://127.0.0.1:%d/", forward.Port)
		if forward.Token != "" {
			address += "?token=" + url.QueryEscape(forward.Token)
		}
		if t.JSON {
			event(t, report.Forward{Schema: report.Schema, Host: host, Name: j.Name, URL: address, JobPort: forward.JobPort})
		}
		t.Print("%s", address)
		ports = append(ports, jobPortOf(forward))
	}
	t.Note("forwarding to port %s of %s on %s; Ctrl-C closes the tunnel and leaves the job running", strings.Join(ports, ", "), j.Name, host)
}

// Unanswered says that a connection through a tunnel has found no server.
func (t *Terminal) Unanswered(j job.Job, forward tunnel.Forward) {
	t.Note("nothing listens on port %s of %s yet; the tunnel stays open", jobPortOf(forward), j.Name)
}

func jobPortOf(forward tunnel.Forward) string {
	if forward.IsFleetPort {
		return fmt.Sprintf("%d ($%s)", forward.JobPort, job.PortVariable)
	}
	return strconv.Itoa(forward.JobPort)
}
