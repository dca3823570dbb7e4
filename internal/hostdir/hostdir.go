// Package hostdir says where on a host fleet keeps its state; docs/protocol.md describes the files.
package hostdir

import (
	"cmp"
	_ "embed"

	"github.com/fleet/fleet/internal/sh"
)

var (
	//go:embed host.sh
	library string
	//go:embed private.awk
	privateProgram string
)

// defaultRemoteDir holds uploads and results unless remote_dir says otherwise.
const defaultRemoteDir = "~/.fleet"

// Script returns s with the variables and functions of host.sh in front. remoteDir may be "" for the default.
func Script(remoteDir string, s sh.Script) sh.Script {
	s.Folder = cmp.Or(remoteDir, defaultRemoteDir)
	s.Text = library + s.Text
	s.Vars = append([]sh.Var{{Name: "remote_dir", Value: s.Folder}, {Name: "private_program", Value: privateProgram}}, s.Vars...)
	return s
}
