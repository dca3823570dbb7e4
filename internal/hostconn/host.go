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
	Site      string // stands for the host's name in paths, on hosts that share their files; else ""

	// Origin is the local folder of the project, for work that must not meet another of its name.
	Origin *origin.Folder
	// Warn tells the user something at once. It may be nil.
	Warn func(message string)
}

// Script returns s with the variables and functions of hostdir's host.sh in front.
func (h Host) Script(s sh.Script) sh.Script {
	if h.Site != "" {
		s.Text = `host_dir=$remote_dir/$login@` + h.Site + "/v1\n" + s.Text
	}
	return hostdir.Script(h.RemoteDir, s)
}
