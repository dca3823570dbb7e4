package batch

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/internal/gitstate"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
)

// code is the project as it is now: what new tasks are submitted with.
type code struct {
	version       string // a digest of shared, by which results name their code
	codeID        string // version, and what else tells one upload from another
	files         []transfer.File
	shared        []transfer.File // files, without those that are some tasks' own
	own           map[string]bool // the files and folders that are some tasks' own: inputs, and folders under each
	envName       string
	envDigest     string           // "" without an env file
	context       []transfer.File  // of build
	service       *compose.Project // or nil
	env           dotenv.JobEnv    // of the .env file, which a service reads by itself
	onlyInputs    bool             // a home is nothing to upload
	commonForward []string         // the files and folders that all tasks of a submission get
	git           *gitstate.Reading
	environment   *job.Environment // nil unless the tasks are processes, and the project has one
	data          job.Data

	file   *File
	root   string
	tree   *tree.Tree
	inputs map[string]string // digests, by pattern
}

func openCode(file *File, cfg *config.Config) (*code, error) {
	c := &code{file: file, root: cfg.Root, inputs: map[string]string{}, own: map[string]bool{}, data: cfg.DataFolders()}
	// Editing the two files that steer a batch must not make new code of the rest.
	envFile := path.Clean(cmp.Or(cfg.Deploy.EnvFile, ".env"))
	left := []string{compose.ResultsDir, ".git", config.FileName, envFile}
	if own, err := filepath.Abs(file.path); err == nil {
		if name, err := filepath.Rel(c.root, own); err == nil {
			left = append(left, filepath.ToSlash(name))
		}
	}
	var err error
	c.tree, err = tree.Open(c.root, slices.Concat(left, cfg.Deploy.Outputs), nil)
	if err != nil {
		return nil, err
	}
	c.tree.MarkData(c.data.Names())
	if home, err := os.UserHomeDir(); err == nil && filepath.Clean(home) == c.root {
		c.onlyInputs = true
	}
	return c, nil
}

// load reads what only tasks that start need, so that a mistake in it holds up no --status or --cancel.
func (c *code) load(cfg *config.Config) error {
	file := c.file
	err := c.readEnv(cfg)
	if err != nil {
		return err
	}
	if file.Service != "" {
		options := cfg.ComposeOptions()
		options.Service = file.Service
		c.service, err = compose.Load(options)
	} else if file.Build != "" {
		dir := path.Clean(file.Build)
		if _, isData := c.tree.InData(dir); isData {
			return file.refuse(fmt.Sprintf("build = %q is in a folder of [data], which is never uploaded", file.Build), "build from another folder")
		}
		if _, err := os.Stat(c.tree.Local(path.Join(dir, "Dockerfile"))); err != nil || !isInside(dir) {
			return file.refuse(fmt.Sprintf("build = %q is not a folder of the project with a Dockerfile", file.Build),
				"name it from the project's root")
		}
		c.context, err = c.tree.SelectContext(dir, path.Join(dir, ".dockerignore"), path.Join(dir, "Dockerfile"))
		if err == nil && !slices.ContainsFunc(c.context, func(f transfer.File) bool { return f.Path == path.Join(dir, "Dockerfile") }) {
			var dockerfile []transfer.File
			dockerfile, err = c.tree.Select(path.Join(dir, "Dockerfile"), "")
			c.context = append(c.context, dockerfile...)
		}
	}
	return err
}

// addInputs takes in a task's inputs, ignored ones too, and returns their digest.
func (c *code) addInputs(r *taskDef) (string, error) {
	if c.file.Each != "" {
		c.own[path.Clean(r.dir)] = true
	}
	digests := make([]string, len(r.inputs))
	for i, pattern := range r.inputs {
		if _, isData := c.tree.InData(path.Clean(pattern)); isData { // the hosts have it, and this machine need not
			continue
		}
		if c.inputs[pattern] == "" {
			names, _ := fs.Glob(os.DirFS(c.root), pattern) // a broken pattern matches nothing
			if len(names) == 0 {
				return "", c.file.refuse(fmt.Sprintf("the input %q of task %s matches nothing in %s", pattern, r.name, c.root),
					"name files or folders from the project's root")
			}
			var all []transfer.File
			for _, name := range names {
				sent, whole, err := selectInput(c.tree, name, pattern)
				if err != nil {
					return "", err
				}
				if !slices.Contains(c.file.Inputs, pattern) { // else every task has it, like the rest of the code
					c.own[name] = true
				}
				c.files = append(c.files, sent...)
				all = append(all, whole...)
			}
			c.inputs[pattern] = digestFiles(all)
		}
		digests[i] = c.inputs[pattern]
	}
	return digest(digests...), nil
}

// freeze reads the rest of the project, and names the code ID. With retag it is a
// new one if the tasks run in an image, whose tag may have moved on the hosts.
func (c *code) freeze(maxUpload int64, retag bool) (err error) {
	var files []transfer.File
	isShared := c.file.submission != nil
	if !c.onlyInputs && !isShared {
		files, err = c.tree.SelectAll(maxUpload, "every task gets a copy: list what they do not need in .fleetignore, or pass --max-upload SIZE")
		if err != nil {
			return err
		}
	}
	// An input that is reached through a link takes the link's place.
	folders := map[string]bool{}
	for _, f := range c.files {
		for dir := path.Dir(f.Path); dir != "." && !folders[dir]; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	seen := map[string]bool{".": true}
	c.files = slices.DeleteFunc(append(c.files, files...), func(f transfer.File) bool {
		drop := seen[f.Path] || !f.Mode.IsDir() && folders[f.Path]
		seen[f.Path] = true
		return drop
	})
	if !isShared {
		c.git = gitstate.Start(c.tree, func() tree.Listing { return c.tree.List(c.files) })
	}
	// More tasks bring more inputs and folders, which does not make other code of the rest.
	c.shared = slices.DeleteFunc(slices.Clone(c.files), func(f transfer.File) bool {
		return !isShared && (c.isSomeTasksOwn(f.Path) || shellLog.MatchString(f.Path))
	})
	c.version = versionOf(digest(digestFiles(c.shared), c.file.Service, c.file.Image, c.file.Build))
	if c.envDigest != "" {
		c.version = versionOf(digest(c.version, c.envDigest))
	}
	c.codeID = c.version
	if len(c.shared) < len(c.files) {
		c.distinguish(digestFiles(c.files))
	}
	if retag && c.file.Image != "" {
		c.distinguish(rand.Text())
	}
	return nil
}

// shellLog matches what a shell or Slurm leaves beside a batch file, such as the output of this very command.
var shellLog = regexp.MustCompile(`^(nohup\.out|slurm-\d+\.out|[^/]*\.log)$`)

func (c *code) isSomeTasksOwn(name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if c.own[name] {
			return true
		}
	}
	return false
}

// distinguish makes another code ID of the same version.
func (c *code) distinguish(by ...string) {
	c.codeID = c.version + digest(append(by, c.codeID)...)[:8]
}
