package job

import "path"

// A Stage is an upload on a host, and the frozen files that it leaves to its jobs.
type Stage struct {
	Dir        string `json:"dir"`
	ProjectDir string `json:"project_dir"`
	DeployDir  string `json:"deploy_dir"`
	// Code is the digest of the frozen files, under which the project keeps that version until clean.
	Code string `json:"code,omitempty"`
	// Git is nil unless the files are of a git repository.
	Git *Git `json:"git,omitempty"`
	// ImageSlot is the name under which the job's image is kept from being pruned; "" for none.
	ImageSlot string `json:"image_slot,omitempty"`
}

// NewStage returns the folders of the stage with that id, for the project named key.
func NewStage(hostDir, key, id string) Stage {
	project := path.Join(hostDir, "projects", key)
	return Stage{Dir: path.Join(hostDir, "stage", id), ProjectDir: project, DeployDir: path.Join(project, "deploys", id)}
}

// FrozenDir holds the files that the jobs mount, or work in.
func (s Stage) FrozenDir() string { return path.Join(s.DeployDir, "files") }

// VersionDir is where the project keeps the version Code.
func (s Stage) VersionDir() string { return path.Join(s.ProjectDir, "code", s.Code) }

// Manifest is the file that lists what FrozenDir was given.
func (s Stage) Manifest() string { return path.Join(s.DeployDir, "manifest") }

// Patch is the file with the uncommitted changes, or "" if there are none. s may be nil.
func (s *Stage) Patch() string {
	if s == nil || s.Git == nil || s.Git.Changed == 0 {
		return ""
	}
	return path.Join(s.DeployDir, "patch")
}

// Projects is the folder that has all the login's projects, each below its person.
func (s Stage) Projects() string { return path.Dir(path.Dir(s.ProjectDir)) }
