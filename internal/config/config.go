// Package config reads fleet.toml and ~/.fabricrc, and finds the project that they apply to.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostset"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/tomlfile"
	"github.com/fleet/fleet/internal/userdir"
)

// FileName is the name of a project's and of the user's configuration file.
const FileName = "fleet.toml"

// A Config is the project's fleet.toml, over the user's, over ~/.fabricrc.
type Config struct {
	// Root is the project's folder.
	Root string `toml:"-"`

	Default   string                `toml:"default" set:"true"`
	Project   string                `toml:"project"`
	RemoteDir string                `toml:"remote_dir"`
	Owner     string                `toml:"owner"`
	Keep      string                `toml:"keep_connections"`
	Groups    map[string][]string   `toml:"groups" set:"true"`
	Hosts     map[string]Host       `toml:"hosts"`
	Probe     Probe                 `toml:"probe"`
	Limits    Limits                `toml:"limits"`
	Deploy    Deploy                `toml:"deploy"`
	Slurm     job.SchedulerSettings `toml:"slurm"`
	Notify    job.Notify            `toml:"notify"`

	Environment Environment       `toml:"environment"`
	Data        map[string]string `toml:"data"`

	Rollouts map[string]Rollout `toml:"rollout"`

	fabricrc     fabricrc
	namesProject bool // the project's own file sets Project
}

// A Host is a [hosts.NAME] table.
type Host struct {
	AllowGPUs []int  `toml:"allow_gpus"`
	Scheduler string `toml:"scheduler"` // SchedulerSlurm, or ""
}

// A Probe is the [probe] table.
type Probe struct {
	IgnoreContainers []string `toml:"ignore_containers"`
}

// Limits is the [limits] table.
type Limits struct {
	MaxGPUs int `toml:"max_gpus"` // 0 for no limit

	CPU    *float64 `toml:"cpu"` // per cent; see Load
	Memory *float64 `toml:"memory"`
}

// A Deploy is the [deploy] table.
type Deploy struct {
	DockerDir      string   `toml:"docker_dir"`
	ScriptsDir     string   `toml:"scripts_dir"`
	EnvFile        string   `toml:"env_file"`
	Outputs        []string `toml:"outputs"`
	NoCache        bool     `toml:"no_cache"`
	BuildSSHKey    BuildKey `toml:"build_ssh_key"`
	ComposeProject string   `toml:"compose_project"`
}

// A BuildKey is build_ssh_key: the path of a key on the hosts, or false.
type BuildKey struct {
	Path string
	Off  bool
}

// UnmarshalTOML implements toml.Unmarshaler.
func (k *BuildKey) UnmarshalTOML(value any) error {
	switch value := value.(type) {
	case string:
		*k = BuildKey{Path: value}
	case bool:
		*k = BuildKey{Off: !value}
	default:
		return errors.New("it must be the path of a key in quotes, or false")
	}
	return nil
}

// Load reads the configuration that applies in dir. file, if not "", is
// read in place of the fleet.toml found upward from dir. No file is needed.
func Load(dir, file string) (*Config, error) { return loadConfig(dir, file, findRoot) }

// LoadForBatch is Load for a batch. Without a fleet.toml its root is dir, also within a git repository.
func LoadForBatch(dir, file string) (*Config, error) { return loadConfig(dir, file, batchRoot) }

func loadConfig(dir, file string, rootOf func(dir string) string) (*Config, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	c := new(Config)
	home, _ := os.UserHomeDir() // without a home there are no files of the user's
	var userFile string
	if home != "" {
		c.fabricrc, err = readFabricrc(filepath.Join(home, ".fabricrc"))
		if err != nil {
			return nil, err
		}
		userFile, err = userdir.Path(FileName)
		if err != nil {
			return nil, err
		}
		if err := c.read(userFile, true); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	isGiven := file != ""
	if !isGiven {
		file = findUpward(dir)
	} else if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	c.Root = rootOf(dir)
	usersProject := c.Project
	if file != "" && file != userFile {
		c.Project = ""
		if err := c.read(file, false); err != nil {
			return nil, err
		}
		// A fleet.toml in the home serves the projects below it, and is none itself.
		if isGiven || !isHome(filepath.Dir(file)) || !isProjectRoot(c.Root) {
			c.Root = filepath.Dir(file)
			c.namesProject = c.Project != ""
		}
	}
	c.Project = cmp.Or(c.Project, usersProject, filepath.Base(c.Root))
	c.Owner = cmp.Or(os.Getenv("FLEET_OWNER"), c.Owner)
	if c.Owner != "" && !ownerName.MatchString(c.Owner) {
		return nil, hint.Usage(fmt.Errorf("the owner %q cannot begin a container's name", c.Owner),
			"use letters, digits, '.', '_' and '-' in owner and FLEET_OWNER")
	}
	c.Keep = cmp.Or(os.Getenv(keepVariable), c.Keep)
	if _, err := c.parseKeep(); err != nil {
		return nil, hint.Usage(fmt.Errorf("%s: %w", keepVariable, err), "%s", keepHint)
	}
	return c, nil
}

var (
	ownerName          = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	composeProjectName = regexp.MustCompile(`^([a-z0-9][a-z0-9_-]*)?$`)
)

func findUpward(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, FileName)); err == nil {
			return filepath.Join(dir, FileName)
		}
		if filepath.Dir(dir) == dir {
			return ""
		}
	}
}

// read lays file over c.
func (c *Config) read(file string, isUsersOwn bool) error {
	owner, keep := c.Owner, c.Keep
	c.Owner, c.Keep = "", ""
	if err := tomlfile.Read(file, c); err != nil {
		return err
	}
	for _, personal := range []struct{ key, value, variable string }{{"owner", c.Owner, "FLEET_OWNER"}, {keepKey, c.Keep, keepVariable}} {
		if personal.value != "" && !isUsersOwn {
			return hint.Usage(fmt.Errorf("%s: %s cannot be set in a project, where it would be everybody's", file, personal.key),
				"put it in ~/.config/fleet/fleet.toml, or set %s", personal.variable)
		}
	}
	c.Owner, c.Keep = cmp.Or(c.Owner, owner), cmp.Or(c.Keep, keep)
	if _, err := c.parseKeep(); err != nil {
		return hint.Usage(fmt.Errorf("%s: %s: %w", file, keepKey, err), "%s", keepHint)
	}
	if key, next := c.findBadValue(); key != "" {
		return hint.Usage(fmt.Errorf("%s: %s has a value that cannot be used", file, key), "%s", next)
	}
	return nil
}

// isPercentage is false for nan, which TOML has.
func isPercentage(value float64) bool { return value > 0 && value <= 100 }

func (c *Config) findBadValue() (key, next string) {
	load := c.Limits.Load()
	switch {
	case c.Limits.MaxGPUs < 0:
		return "limits.max_gpus", "give a count of cards, or leave the key out"
	case !isPercentage(load.CPU):
		return "limits.cpu", "give per cent, from 1 to 100; 100 turns the limit off"
	case !isPercentage(load.Memory):
		return "limits.memory", "give per cent, from 1 to 100; 100 turns the limit off"
	case !isNotifyURL(c.Notify.URL):
		return "notify.url", notifyURLHint
	case !composeProjectName.MatchString(c.Deploy.ComposeProject):
		return "deploy.compose_project", "Compose takes lower-case letters, digits, '_' and '-'"
	case strings.ContainsAny(c.RemoteDir, ":$\n"):
		return "remote_dir", `write a plain path such as "/scratch/fleet" or "~/.fleet", with no variable or colon`
	}
	if key, next := CheckSlurm(c.Slurm); key != "" {
		return "slurm." + key, next
	}
	if key, next := c.Environment.findBadValue(); key != "" {
		return key, next
	}
	if key, next := c.findBadData(); key != "" {
		return key, next
	}
	for _, pattern := range c.Probe.IgnoreContainers {
		if _, err := path.Match(pattern, ""); err != nil {
			return "probe.ignore_containers", fmt.Sprintf(`%q is not a glob such as "*dcgm*"`, pattern)
		}
	}
	configured := 0
	for _, name := range slices.Sorted(maps.Keys(c.Hosts)) {
		names, err := hostset.ExpandRanges(name)
		configured += len(names)
		if err != nil {
			return "hosts." + name, err.Error()
		} else if configured > hostset.MaxHosts {
			return "hosts." + name, fmt.Sprintf("the [hosts] tables may name %d hosts in all", hostset.MaxHosts)
		}
		if scheduler := c.Hosts[name].Scheduler; scheduler != "" && scheduler != SchedulerSlurm {
			return "hosts." + name + ".scheduler", `the only scheduler is "slurm"`
		}
		if slices.ContainsFunc(c.Hosts[name].AllowGPUs, func(index int) bool { return index < 0 }) {
			return "hosts." + name + ".allow_gpus", "cards are numbered from 0, as nvidia-smi shows them"
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Rollouts)) {
		if key, err := c.Rollouts[name].Validate(name); err != nil {
			return strings.TrimSuffix("rollout."+name+"."+key, "."), err.Error()
		}
	}
	return "", ""
}

// DefaultUser returns the login that ~/.fabricrc names, or "".
func (c *Config) DefaultUser() string { return c.fabricrc["user"] }
