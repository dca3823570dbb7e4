package remote

import "github.com/fleet/fleet/internal/sh"

// A Script is POSIX sh to run on a host. It travels on stdin, so neither its
// text nor its values show on a command line there.
type Script = sh.Script

// A Var is a shell variable of a Script.
type Var = sh.Var
