// Package environment finds out what a project's [environment] is made from, and has hosts make it.
// The host's side is in helper/environment.
package environment

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"strings"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/transfer"
)

// Load returns the environment of a project of which these files are uploaded; nil if it asks for none.
// clusterModules are loaded before its own while it is made, as the cluster does for a job.
func Load(c *config.Config, uploaded []transfer.File, clusterModules []string) (*job.Environment, error) {
	table := c.Environment
	if !table.IsSet() {
		return nil, nil
	}
	e := &job.Environment{Load: job.Text(loadScript(table.Modules, table.Source))}
	if table.Method() == "" {
		return e, nil
	}
	read := newInputs(c.Root, uploaded)
	if err := read.addTable(table); err != nil {
		return nil, hint.Usage(fmt.Errorf("[environment]: %w", err), "%s", hint.Next(err, "correct the file"))
	}

	// A file that lies in the environment can be read only once that is made.
	sources := lists.Filter(table.Source, func(words string) bool { return !strings.Contains(words, "FLEET_ENV") })
	e.Recipe = &job.Recipe{
		Method: table.Method(),
		Setup:  job.Text(strings.ReplaceAll(table.Setup, "\r\n", "\n")),
		Load:   job.Text(sh.ModuleSteps("load", clusterModules) + loadScript(table.Modules, sources)),
		Files:  read.copied(),
	}
	if table.From != "" {
		e.Recipe.From = path.Clean(table.From)
	}
	e.Recipe.ID = digest(*e.Recipe, read.content())
	return e, nil
}

func loadScript(modules, sources []string) string {
	return sh.ModuleSteps("load", modules) + sh.SourceSteps(sources)
}

// layoutVersion is part of every digest, so that a fleet which lays an environment out in another way makes its own.
const layoutVersion = 1

func digest(recipe job.Recipe, content []transfer.File) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%d %q %q %q %q\n", layoutVersion, recipe.Method, recipe.From, recipe.Setup, recipe.Load)
	for _, file := range content {
		fmt.Fprintf(sum, "%q %q\n", file.Path, file.Digest())
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}
