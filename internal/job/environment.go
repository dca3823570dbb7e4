package job

import (
	"path"
	"strings"

	"github.com/fleet/fleet/internal/sh"
)

// An Environment is what a process gets of its project's [environment].
type Environment struct {
	// Recipe is nil if nothing is made, and only modules and files are loaded.
	Recipe *Recipe `json:"recipe,omitempty"`
	// Dir is the folder in which the host has made it, or "".
	Dir Text `json:"dir,omitempty"`
	// Load is bash that loads its modules and reads its source files. It needs a login shell.
	Load Text `json:"load,omitempty"`
	// Root leads from the folder that the job starts in to the top of its copy of the code.
	Root string `json:"root,omitempty"`
}

// A Recipe says how a host makes an environment from a project's frozen files.
type Recipe struct {
	ID     string `json:"id"` // the digest of all that it is made from
	Method Method `json:"method"`
	From   string `json:"from,omitempty"`
	Setup  Text   `json:"setup,omitempty"`
	// Load is bash that runs first, in a login shell.
	Load Text `json:"load,omitempty"`
	// Files are the paths of the project that its tool gets a copy of. None lies within another.
	Files Words `json:"files,omitempty"`
}

// A Method is a way to make an environment.
type Method string

// The methods.
const (
	ByUVLock       Method = "uv"
	ByRequirements Method = "requirements"
	ByConda        Method = "conda"
	BySetup        Method = "setup"
)

// What the folder of an environment holds.
const (
	// EnvironmentPrefix is $FLEET_ENV.
	EnvironmentPrefix = "env"
	// EnvironmentActivate is the sh that activates it. It is written last, so only a whole environment has it.
	EnvironmentActivate = "activate"
)

// EnvironmentDir returns the folder of the project's environment with that digest.
func (s Stage) EnvironmentDir(id string) string { return path.Join(s.ProjectDir, "environments", id) }

// StartingIn returns e for a job that starts in that folder of the project. e may be nil.
func (e *Environment) StartingIn(dir string) *Environment {
	if e == nil {
		return nil
	}
	folders := strings.FieldsFunc(path.Clean("/"+dir), func(c rune) bool { return c == '/' })
	own := *e
	own.Root = strings.Repeat("../", len(folders))
	return &own
}

// Script returns the sh that enters e, which may be nil. It comes back to $FLEET_HERE.
func (e *Environment) Script() string {
	if e == nil {
		return ""
	}
	var text strings.Builder
	text.WriteString("cd " + sh.Quote("./"+e.Root) + ` && export FLEET_CODE="$PWD" || exit` + "\n")
	if e.Dir != "" {
		text.WriteString("export FLEET_ENV=" + sh.Quote(path.Join(string(e.Dir), EnvironmentPrefix)) + "\n")
	}
	text.WriteString(string(e.Load))
	if e.Dir != "" {
		text.WriteString(sh.Step(". " + sh.Quote(path.Join(string(e.Dir), EnvironmentActivate))))
	}
	text.WriteString(`cd "$FLEET_HERE" || exit` + "\n")
	return text.String()
}
