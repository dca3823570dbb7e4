package compose

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/tree"
	"github.com/fleet/fleet/internal/workspace"
)

// Kept is what a host has kept of an earlier deploy.
type Kept struct {
	workspace.Version
	Lasting []string // as in job.Made
}

// made returns what a job's record says of the service, in place of the document.
func (d *Deployment) made(spec job.Spec, run Run) job.Made {
	p := d.project
	return job.Made{
		Service: p.options.Service, Code: d.stage.Spec("").Code, Volumes: run.Volumes,
		Files: p.files, Digest: p.Digest(), Script: p.script, Args: p.options.Args, NoDeps: p.options.NoDeps,
		Variables: job.VariableNames(p.options.Env, spec.Env), Lasting: d.lastingNames, Images: d.Images(),
	}
}

// Digest tells the compose files from other versions of them.
func (p *Project) Digest() string {
	sum := sha256.New()
	names := slices.Clone(p.files)
	for _, file := range p.source.files { // those that they include or extend
		if extension := path.Ext(file.Path); (extension == ".yml" || extension == ".yaml") && !p.isSecret(file) {
			names = append(names, file.Path)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		text, _ := p.texts.read(p.local(name)) // Load has read it, and it is kept
		sum.Write([]byte(text))
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// filesWithoutSecrets is Files without what the service gets as a secret or reads variables from, whatever it is called.
func (p *Project) filesWithoutSecrets() tree.Listing {
	listing := p.Files()
	listing.Files = slices.DeleteFunc(listing.Files, func(listed tree.ListedFile) bool { return p.isSecretPath(listed.Path) })
	return listing
}
