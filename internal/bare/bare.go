// Package bare runs jobs as plain processes of the login, with no Docker.
package bare

import (
	_ "embed"
	"encoding/json"
	"time"

	"github.com/fleet/fleet/internal/job"
)

var (
	//go:embed processes.sh
	processesLibrary string
	//go:embed start.sh
	startLibrary string
)

// Library returns the sh functions start_bare, finish_bare and logout_kills_jobs; start.sh has the details.
func Library() string { return processesLibrary + startLibrary }

// LogoutWarning is for a host on which logout_kills_jobs is true.
const LogoutWarning = "systemd ends a login's processes here when it logs out, bare jobs too; run 'loginctl enable-linger' on the host"

const recordVersion = 1

// A Record describes a bare job on its host.
type Record struct {
	Version int       `json:"version"`
	Name    string    `json:"name"`
	Owner   string    `json:"owner"`
	Project string    `json:"project"`
	Service string    `json:"service,omitempty"`
	Script  string    `json:"script,omitempty"`
	Folders []string  `json:"folders,omitempty"` // that clean must leave while the job is listed
	Created time.Time `json:"created"`
	Node    *job.Node `json:"node,omitempty"`
}

// String returns the record as one line.
func (r Record) String() string {
	r.Version = recordVersion
	line, _ := json.Marshal(r) // strings and a time always encode
	return string(line)
}
