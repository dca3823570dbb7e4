package batch

import (
	"context"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/environment"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/workspace"
)

// readEnvironment reads [environment] once the code's files are known. The tables of fleet.toml that change
// what a task computes are then made part of the code's version, as a file would be.
func (b *batch) readEnvironment() (err error) {
	c := b.code
	if c.file.submission != nil || c.onlyInputs {
		return nil
	}
	if !c.file.inContainers() {
		var modules []string
		if d, isCluster := b.dispatcher.(*schedulerDispatcher); isCluster {
			modules = backend.ModulesOf(d.scheduler, c.file.Slurm)
		}
		c.environment, err = environment.Load(b.config, c.files, modules)
	}
	if tables := c.tablesDigest(); tables != "" {
		rest := c.codeID[len(c.version):]
		c.version = versionOf(digest(c.version, tables))
		c.codeID = c.version + rest
	}
	return err
}

// tablesDigest returns "" for a project with neither [environment] nor [data].
func (c *code) tablesDigest() string {
	parts := c.data.AddVolumes(nil, ".")
	if e := c.environment; e != nil {
		parts = append(parts, string(e.Load))
		if e.Recipe != nil {
			parts = append(parts, e.Recipe.ID)
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return digest(parts...)
}

// makeEnvironment has the host make the one of today's code, and returns it as it is there.
func (s *batchHost) makeEnvironment(ctx context.Context, stage *workspace.Stage) (*job.Environment, error) {
	code := s.batch.code
	if code.environment == nil {
		return nil, nil
	}
	dotenv, err := s.host.Env(ctx, code.env, stage.FrozenDir())
	if err != nil {
		return nil, err
	}
	return environment.Make(ctx, s.handle(), stage, code.environment, dotenv)
}
