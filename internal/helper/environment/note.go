//go:build linux

package environment

import (
	"encoding/json"
	"os"
	"path"

	"github.com/fleet/fleet/internal/job"
)

const noteVersion = 1

// A note lies in a deploy's folder, and names the environment of its code. Clean keeps an environment whose id it finds in one.
type note struct {
	Version int        `json:"version"`
	Recipe  job.Recipe `json:"recipe"`
	Dir     job.Text   `json:"dir"`
}

func notePath(deployDir string) string { return path.Join(deployDir, "environment") }

func writeNote(stage job.Stage, recipe job.Recipe) error {
	text, err := json.Marshal(note{Version: noteVersion, Recipe: recipe, Dir: job.Text(stage.EnvironmentDir(recipe.ID))})
	if err != nil {
		return err
	}
	return replaceFile(notePath(stage.DeployDir), string(text)+"\n")
}

// OfDeploy returns the environment that was made for a deploy's code; nil if none was.
func OfDeploy(deployDir string) *job.Environment {
	var n note
	text, err := os.ReadFile(notePath(deployDir))
	if err != nil || json.Unmarshal(text, &n) != nil {
		return nil
	}
	return &job.Environment{Recipe: &n.Recipe, Dir: n.Dir}
}
