package workspace

import (
	"context"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// A Version is code that a host keeps from an earlier upload.
type Version struct {
	Code  string
	Git   *job.Git
	Patch []byte
}

// VersionOf returns the version of the code that an earlier job had. patch is from its record.
func VersionOf(earlier job.Stage, patch []byte) Version {
	v := Version{Code: earlier.Code, Git: earlier.Git, Patch: patch}
	if earlier.Patch() != "" && patch == nil {
		git := *v.Git
		git.Changed, git.Incomplete = 0, "the patch of the job that it repeats was gone"
		v.Git = &git
	}
	return v
}

// HasVersion reports whether a host keeps that version of the code of the project that an earlier job was of.
func HasVersion(ctx context.Context, host hostconn.Host, earlier job.Spec) (bool, error) {
	out, err := host.Run(ctx, host.Script(sh.Script{
		Name: "looking for the code", Text: `[ ! -d "$host_dir/projects/$1/code/$2" ] || echo yes`,
		Args: []string{Key(earlier.Person, earlier.Project), earlier.Stage.Code},
	}))
	return string(out) == "yes\n", err
}

// Restore is Freeze for files that the host has already. outputs are from OutputDir.
func (s *Stage) Restore(ctx context.Context, v Version, outputs []string) error {
	return s.freeze(ctx, protocol.Freeze{Code: v.Code, Outputs: s.inProject(outputs), IsKept: true, Git: v.Git, Patch: job.Text(v.Patch)})
}
