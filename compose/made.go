package compose

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
)

// made returns what a job's record says of the service, in place of the document.
func (d *Deployment) made(spec job.Spec) job.Made {
	p := d.project
	return job.Made{
		Files: p.files, Digest: p.Digest(), Script: p.options.Script, Args: p.options.Args, NoDeps: p.options.NoDeps,
		Variables: job.VariableNames(p.options.Env, spec.Env), Images: d.Images(),
	}
}

// Digest tells the compose files from other versions of them.
func (p *Project) Digest() string {
	sum := sha256.New()
	for _, name := range p.files {
		text, _ := p.texts.read(p.local(name)) // Load has read it, and it is kept
		sum.Write([]byte(text))
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// filesWithoutSecrets is Files without what the service gets as a secret or reads variables from, whatever it is called.
func (p *Project) filesWithoutSecrets() tree.Listing {
	listing := p.Files()
	listing.Files = slices.DeleteFunc(listing.Files, func(listed tree.ListedFile) bool {
		return p.isSecret(transfer.File{Entry: transfer.Entry{Path: listed.Path}})
	})
	return listing
}
