package config

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/dotenv"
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

// IsProject reports whether Root is a folder that may be uploaded.
func (c *Config) IsProject() bool {
	return isProjectRoot(c.Root)
}

func isProjectRoot(dir string) bool {
	if isHome(dir) {
		return false // a fleet.toml there holds groups, and a repository dotfiles; a home is nothing to upload
	}
	return exists(filepath.Join(dir, FileName)) || hasComposeFile(dir) || isGitRoot(dir) || hasRunBatches(dir)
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

// Origin returns nil for a Config that was not read from a folder.
func (c *Config) Origin() *origin.Folder {
	if c.Root == "" {
		return nil
	}
	return origin.New(c.Root, c.Project, c.namesProject)
}

// ProbeOptions returns how the configuration says to look at a host's cards.
func (c *Config) ProbeOptions(target remote.Target) gpuprobe.Options {
	return gpuprobe.Options{AllowGPUs: c.HostConfigs()(target).AllowGPUs, IgnoreContainers: c.Probe.IgnoreContainers, RemoteDir: c.RemoteDir}
}

// ComposeOptions returns what the configuration says of the project's Compose services.
func (c *Config) ComposeOptions() compose.Options {
	return compose.Options{
		Root: c.Root, Name: c.Project, Origin: c.Origin(), RemoteDir: c.RemoteDir, Owner: c.Owner, NoCache: c.Deploy.NoCache,
		DockerDir: c.Deploy.DockerDir, ScriptsDir: c.Deploy.ScriptsDir, EnvFile: c.Deploy.EnvFile, Outputs: c.Deploy.Outputs,
		BuildKey: c.Deploy.BuildSSHKey.Path, NoBuildKey: c.Deploy.BuildSSHKey.Off, ComposeProject: c.Deploy.ComposeProject,
		Data: c.DataFolders(),
	}
}

// JobEnv reads the project's .env, for the jobs that Compose does not start.
func (c *Config) JobEnv() (dotenv.JobEnv, error) {
	name, err := compose.FindEnvFile(c.ComposeOptions())
	if name == "" {
		return dotenv.JobEnv{}, err
	}
	return dotenv.ReadJobEnv(filepath.Join(c.Root, name), name)
}

// UsesDocker reports whether the project has a compose file or a rollout.
func (c *Config) UsesDocker() bool {
	dir := cmp.Or(c.Deploy.DockerDir, "docker")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(c.Root, dir)
	}
	return len(c.Rollouts) > 0 || compose.FindFile(dir) != "" || compose.FindFile(c.Root) != ""
}

// ResultsDir returns the local folder that results are fetched to.
func (c *Config) ResultsDir() string { return filepath.Join(c.Root, compose.ResultsDir) }
