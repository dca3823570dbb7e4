package fleet

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/origin"
	"github.com/fleet/fleet/remote"
)

// batchRoot returns the root of a project with no fleet.toml, for a batch that is run in dir.
// Its tasks start in the root, so that stays where the user is.
func batchRoot(dir string) string {
	parent := filepath.Dir(dir)
	if name := filepath.Base(dir); (name == "docker" || name == "scripts") && compose.FindFile(filepath.Join(parent, "docker")) != "" {
		return parent
	}
	return dir
}

// findRoot returns the root of the project that dir lies in, for one that has no fleet.toml.
func findRoot(dir string) string {
	dir = batchRoot(dir)
	if hasComposeFile(dir) || hasRunBatches(dir) {
		return dir
	}
	for above := dir; !isHome(above) && filepath.Dir(above) != above; above = filepath.Dir(above) {
		if isGitRoot(above) {
			return above
		}
	}
	return dir
}

func (c *Config) isProject() bool {
	return isProjectRoot(c.Root)
}

func isProjectRoot(dir string) bool {
	if isHome(dir) {
		return false // a fleet.toml there holds groups, and a repository dotfiles; a home is nothing to upload
	}
	return exists(filepath.Join(dir, ConfigName)) || hasComposeFile(dir) || isGitRoot(dir) || hasRunBatches(dir)
}

func hasRunBatches(dir string) bool {
	batches, _ := fs.Glob(os.DirFS(dir), compose.ResultsDir+"/*/.fleet") // the pattern is valid
	return len(batches) > 0
}

func hasComposeFile(dir string) bool {
	return compose.FindFile(filepath.Join(dir, "docker")) != "" || compose.FindFile(dir) != ""
}

// isGitRoot takes a file too, which a worktree and a submodule have.
func isGitRoot(dir string) bool { return exists(filepath.Join(dir, ".git")) }

func isHome(dir string) bool {
	home, err := os.UserHomeDir()
	return err == nil && filepath.Clean(home) == dir
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// origin returns nil for a Config that was not read from a folder.
func (c *Config) origin() *origin.Folder {
	if c.Root == "" {
		return nil
	}
	return origin.New(c.Root, c.Project, c.namesProject)
}

// HostOf returns a connection as the place where this person's project lies.
func (f *Fleet) HostOf(conn *remote.Conn) hostconn.Host {
	return hostconn.Host{Conn: conn, RemoteDir: f.config.RemoteDir, Owner: f.config.Owner, Origin: f.origin}
}
