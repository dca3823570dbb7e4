package report

import (
	"github.com/fleet/fleet/internal/doctor"
	"github.com/fleet/fleet/internal/execute"
	"github.com/fleet/fleet/internal/hosts"
)

// HostInfo is where a host is reached.
type HostInfo struct {
	User      *string  `json:"user"`
	Hostname  *string  `json:"hostname"`
	Port      *int     `json:"port"`
	Via       *string  `json:"via"`
	Groups    []string `json:"groups"`
	AllowGPUs []int    `json:"allow_gpus"`
}

// NewHostInfo returns the JSON form of its input.
func NewHostInfo(info hosts.Info) HostInfo {
	a := info.Address
	return HostInfo{orNull(a.User), orNull(a.Host), orNull(a.Port), orNull(a.Via), orEmpty(info.Groups), info.AllowGPUs}
}

// Checkup is what 'doctor' found on a host.
type Checkup struct {
	FailedLayer   *doctor.Layer `json:"failed_layer"`
	Checks        []Check       `json:"checks"`
	DiskFreeBytes *int64        `json:"disk_free_bytes"`
}

// Check is one layer of a Checkup.
type Check struct {
	Layer   doctor.Layer `json:"layer"`
	State   doctor.State `json:"state"`
	Version *string      `json:"version"`
	Found   *string      `json:"found"`
	Error   *string      `json:"error"`
	Hint    *string      `json:"hint"`
}

// NewCheckup returns the JSON form of its input.
func NewCheckup(checkup doctor.Report) Checkup {
	fields := Checkup{DiskFreeBytes: checkup.FreeBytes}
	for _, check := range checkup.Checks {
		message, next := errorAndHint(check.Err)
		fields.Checks = append(fields.Checks, Check{check.Layer, check.State, orNull(check.Version), orNull(check.Found), message, next})
		if check.State == doctor.Failed && fields.FailedLayer == nil {
			fields.FailedLayer = &check.Layer
		}
	}
	return fields
}

// Executed is how a command went on a host.
type Executed struct {
	ExitCode   *int   `json:"exit_code"`
	PID        int    `json:"pid,omitempty"`
	Log        string `json:"log,omitempty"`
	StdoutFile string `json:"stdout_file,omitempty"`
	StderrFile string `json:"stderr_file,omitempty"`
}

// NewExecuted returns the JSON form of its input.
func NewExecuted(e execute.Executed) Executed {
	return Executed{e.ExitCode, e.PID, e.Log, e.StdoutFile, e.StderrFile}
}
