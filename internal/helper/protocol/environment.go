package protocol

import "github.com/fleet/fleet/internal/job"

// An Environment asks for one that is made from the stage's frozen files, unless the project has it.
type Environment struct {
	job.Recipe
	// Env has the NAME=VALUE entries of .env, where the password of a package index may be.
	Env job.Words `json:"env,omitempty"`
}
