// Package compose runs a service of a Compose project on a host: it uploads
// what the service needs, has the host's Compose render the project, builds
// what changed, and pins each container to exactly its cards.
package compose

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fleet/fleet/internal/gitstate"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/origin"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
	"github.com/fleet/fleet/internal/typo"
)

// ResultsDir is the folder of a project that results are fetched to.
const ResultsDir = "results"

// Options say what to run. Relative paths start at Root.
type Options struct {
	Root string // absolute
	Name string // of the project
	// Origin, if not nil, keeps the project apart from one of the same name in another folder.
	Origin *origin.Folder

	DockerDir  string   // "" for docker, or Root if the compose file is there
	ScriptsDir string   // "" for scripts
	EnvFile    string   // "" for .env, if there is one
	Files      []string // more compose files
	Outputs    []string // folders that last on the host, and are not uploaded
	Data       job.Data // folders of the host that stand in for the project's

	Service string
	Script  string   // "" runs the service's own command
	Args    []string // of the script, or in place of the command
	Env     []string // NAME=VALUE
	NoDeps  bool
	// Kept, if not nil, is mounted in place of the project's files as they are now.
	Kept *Kept

	NoCache    bool
	Pull       bool
	BuildSSH   bool   // forward the agent to BuildKit
	BuildKey   string // on the host; "" for id_rsa, else id_ed25519
	NoBuildKey bool

	ComposeProject string // "" for one of the owner's and project's own
	RemoteDir      string // "" for ~/.fleet
	Owner          string // "" unless people share the login
}

// A Project is a service on this machine, checked and ready for any number of hosts.
type Project struct {
	options    Options
	tree       *tree.Tree
	composeDir string   // in the tree, as are all paths here
	files      []string // for -f
	scriptsDir string
	script     string // below scriptsDir, with .py
	outputs    []string
	texts      *texts
	git        func() *gitstate.Reading // asks git when it is first called
	source     *source                  // for any host; a Deployment has a copy of the Project with its own

	// A project that reaches above its root is laid out on the host below the
	// last folders of the root's path, which are prefix.
	prefix string
}

var composeNames = []string{"compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"}

// FindFile returns the name of the compose file in dir, or "".
func FindFile(dir string) string { return firstFile(dir, composeNames) }

func firstFile(dir string, names []string) string {
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return name
		}
	}
	return ""
}

// Load reads and checks a project. It touches no host.
func Load(options Options) (*Project, error) {
	p := &Project{options: options, texts: &texts{byPath: map[string]string{}}}
	p.scriptsDir = p.nameOf(cmp.Or(options.ScriptsDir, "scripts"))
	steps := []func() error{p.findFiles, p.openTree, p.checkSource, p.checkService, p.checkContexts, p.findScript, p.checkEnv, p.findPrefix}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p.git = sync.OnceValue(func() *gitstate.Reading { return gitstate.Start(p.tree, p.filesWithoutSecrets) })
	return p, nil
}

// CallerVariables names the variables of the caller's shell that the compose
// files read, and that are therefore passed on.
func (p *Project) CallerVariables() []string {
	return slices.Sorted(maps.Keys(p.source.variables.Caller))
}

// ScriptName is the script without .py, or "notebook" when there is none.
func (p *Project) ScriptName() string { return cmp.Or(strings.TrimSuffix(p.script, ".py"), "notebook") }

func (p *Project) nameOf(local string) string {
	if filepath.IsAbs(local) {
		if relative, err := filepath.Rel(p.options.Root, local); err == nil {
			local = relative
		}
	}
	return path.Clean(filepath.ToSlash(local))
}

func (p *Project) local(name string) string {
	return filepath.Join(p.options.Root, filepath.FromSlash(name))
}

func (p *Project) findFiles() error {
	places := []string{"docker", "."}
	if p.options.DockerDir != "" {
		places = []string{p.nameOf(p.options.DockerDir)}
	}
	for _, dir := range places {
		if base := FindFile(p.local(dir)); base != "" {
			p.files = []string{path.Join(dir, base)}
			stem := strings.TrimSuffix(base, path.Ext(base)) + ".override"
			if override := firstFile(p.local(dir), []string{stem + ".yml", stem + ".yaml"}); override != "" {
				p.files = append(p.files, path.Join(dir, override))
			}
			break
		}
	}
	for _, file := range p.options.Files {
		if name := p.nameOf(file); !slices.Contains(p.files, name) {
			p.files = append(p.files, name)
		}
	}
	if len(p.files) == 0 {
		return hint.Usage(fmt.Errorf("no compose file in %s", p.local(places[0])),
			"run fleet in a project that has docker/docker-compose.yml, set docker_dir under [deploy] in fleet.toml, or pass -f FILE")
	}
	p.composeDir = path.Dir(p.files[0])
	return nil
}

func (p *Project) openTree() (err error) {
	for _, output := range p.options.Outputs {
		name := p.nameOf(output)
		info, err := os.Stat(p.local(name))
		isFile := err == nil && !info.IsDir()
		if filepath.IsAbs(output) || tree.Within(".", name) || isFile {
			return hint.Usage(fmt.Errorf("%q in outputs is not a folder within the project", output),
				`name folders from the project's root, as in outputs = ["checkpoints"]`)
		}
		p.outputs = append(p.outputs, name)
	}
	// The fabfile sent these two folders with scp, which follows links.
	followIn := slices.DeleteFunc([]string{p.composeDir, p.scriptsDir}, func(dir string) bool { return tree.Within(".", dir) })
	p.tree, err = tree.Open(p.options.Root, append([]string{ResultsDir}, p.outputs...), followIn)
	p.tree.MarkData(p.options.Data.Names())
	return err
}

// isInOutputs reports whether name is among what jobs write, which stays on the hosts.
func (p *Project) isInOutputs(name string) bool {
	return tree.Within(name, ResultsDir) || slices.ContainsFunc(p.outputs, func(output string) bool { return tree.Within(name, output) })
}

func (p *Project) checkService() error {
	services := p.source.services
	if slices.Contains(services, p.options.Service) {
		return nil
	}
	missing := fmt.Errorf("%s has no service %q", p.files[0], p.options.Service)
	if len(services) == 0 {
		return hint.Usage(missing, "put the service under a top-level 'services:' key")
	}
	if nearest, isTypo := typo.Nearest(p.options.Service, services); isTypo {
		return hint.Usage(missing, "did you mean %q?", nearest)
	}
	return hint.Usage(missing, "its services are: %s", strings.Join(services, ", "))
}

func (p *Project) findScript() error {
	if p.options.Script == "" {
		return nil
	}
	if p.options.Kept != nil {
		p.script = p.options.Script
		return nil
	}
	typed := path.Clean(filepath.ToSlash(strings.TrimSuffix(p.options.Script, ".py") + ".py"))
	for _, script := range []string{typed, strings.TrimPrefix(typed, p.scriptsDir+"/")} {
		if filepath.IsLocal(script) && firstFile(p.local(p.scriptsDir), []string{script}) != "" {
			p.script = script
			return p.checkScriptIsSent()
		}
	}
	missing := fmt.Errorf("there is no script %s", path.Join(p.scriptsDir, typed))
	scripts, _ := fs.Glob(os.DirFS(p.local(p.scriptsDir)), "*.py") // the pattern is valid
	for i, script := range scripts {
		scripts[i] = strings.TrimSuffix(script, ".py")
	}
	if len(scripts) == 0 {
		return hint.Usage(missing, "put it there, or set scripts_dir under [deploy] in fleet.toml")
	}
	if nearest, isTypo := typo.Nearest(strings.TrimSuffix(typed, ".py"), scripts); isTypo {
		return hint.Usage(missing, "did you mean --script %s?", nearest)
	}
	return hint.Usage(missing, "the scripts are: %s", strings.Join(scripts, ", "))
}

func (p *Project) checkScriptIsSent() error {
	files, err := p.tree.Select(p.scriptsDir, "")
	if err != nil {
		return hint.Usage(err, "%s", hint.Of(err))
	}
	name := path.Join(p.scriptsDir, p.script)
	if !slices.ContainsFunc(files, func(f transfer.File) bool { return tree.Within(name, f.Path) && !f.Mode.IsDir() }) {
		return hint.Usage(fmt.Errorf("%s would not be uploaded", name), "take it out of .fleetignore and outputs")
	}
	return nil
}

func (p *Project) checkEnv() error {
	for _, entry := range p.options.Env {
		name, _, hasValue := strings.Cut(entry, "=")
		switch {
		case name == "" || !hasValue:
			return hint.Usage(errors.New("a variable has no name or no value"), "write -e NAME=VALUE")
		case name == "NVIDIA_VISIBLE_DEVICES" || name == "CUDA_VISIBLE_DEVICES":
			return hint.Usage(fmt.Errorf("fleet sets %s itself", name), "choose cards with --gpus or --gpu-ids")
		}
	}
	return nil
}

func (p *Project) findPrefix() error {
	p.prefix = "."
	folder := p.options.Root
	for range max(p.source.climb, tree.Climb(p.scriptsDir)) {
		if filepath.Dir(folder) == folder {
			return hint.Usage(fmt.Errorf("a path in %s leads above the top of this disk", p.files[0]), "correct it, or make it absolute")
		}
		p.prefix = path.Join(filepath.Base(folder), p.prefix)
		folder = filepath.Dir(folder)
	}
	return nil
}

// onHost returns where name lies in the copy of the project at dir.
func (p *Project) onHost(dir, name string) string { return path.Join(dir, p.prefix, name) }

// fromHost undoes onHost. It fails for a path that is the host's own.
func (p *Project) fromHost(dir, hostPath string) (name string, ok bool) {
	below, ok := strings.CutPrefix(path.Clean(hostPath)+"/", dir+"/")
	if !ok {
		return "", false
	}
	relative, err := filepath.Rel(filepath.FromSlash(p.prefix), filepath.Clean(below))
	return filepath.ToSlash(relative), err == nil
}

// laidOut returns files as they go into a copy of the project, each once; the last wins.
func (p *Project) laidOut(files []transfer.File) []transfer.File {
	seen := map[string]bool{".": true}
	var placed []transfer.File
	for _, file := range slices.Backward(files) {
		file.Secret = p.isSecret(file)
		file.Path = path.Join(p.prefix, file.Path)
		if !seen[file.Path] {
			seen[file.Path] = true
			placed = append(placed, file)
		}
	}
	return placed
}

func (p *Project) isSecret(file transfer.File) bool {
	return !file.Mode.IsDir() && p.isSecretPath(file.Path)
}

func (p *Project) isSecretPath(name string) bool {
	return path.Base(name) == ".env" || slices.Contains(p.source.secretPaths, name)
}
