// Package hostconn runs fleet's scripts on one host, for one person.
package hostconn

import (
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/origin"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

// A Host is a connection, and who works through it.
type Host struct {
	*remote.Conn
	RemoteDir string // "" for ~/.fleet
	Owner     string // "" unless people share the login
	Cluster   string // the slug of its Slurm cluster; "" unless it is a login node

	// Origin is the local folder of the project, for work that must not meet another of its name.
	Origin *origin.Folder
}

// Script returns s with the variables and functions of hostdir's host.sh in front.
func (h Host) Script(s sh.Script) sh.Script {
	if h.Cluster != "" { // one name may lead to any of a cluster's login nodes
		s.Text = `host_dir=$remote_dir/$login@slurm-` + h.Cluster + "/v1\n" + s.Text
	}
	return hostdir.Script(h.RemoteDir, s)
}
