package compose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
)

// A source is what Compose must find on one host to render the project, with every variable filled in.
// It is found by reading the compose files loosely; all else is taken from the render.
type source struct {
	project   *Project
	hostDir   string // of the project's copy; "" while no host is known
	variables *dotenv.Variables
	documents map[string][]node

	dotenv      map[string]string
	dotenvPaths []string // where it lies here, and where it is put

	filled          map[*yaml.Node]bool
	envFileLists    map[*yaml.Node][]node // the env_file that a service or an include is to have
	writtenEnvFiles int
	composeEnvFile  string   // for --env-file
	values          []string // NAME=VALUE, which the files that are written for the host read
	exports         []string // NAME=VALUE, which Compose reads when a container starts

	files        []transfer.File
	secretPaths  []string
	secretValues []string
	uses         map[string]*uses // by service
	services     []string
	profiles     []string
	withGPUsKey  []string // services whose "gpus" key was hidden
	warnings     []string
	climb        int // how far above the root its paths go
}

// uses is what a service takes from the project, as far as it can be told without a render.
type uses struct {
	contexts []buildContext
	binds    []string
	services []string
	missing  []string // env files that are named and not there
}

// A buildContext is a folder that a build reads, and its Dockerfile or "".
type buildContext struct{ dir, dockerfile string }

// A scope is what the paths and variables of a compose file start from.
type scope struct {
	dir       string
	variables *dotenv.Variables
}

// checkSource finds the mistakes that need no host.
func (p *Project) checkSource() (err error) {
	p.source, err = p.readSource(nil, "")
	return dotenv.AsUsage(err)
}

// readSource reads the project for a host that is to have it in hostDir.
func (p *Project) readSource(host dotenv.Host, hostDir string) (*source, error) {
	s := &source{
		project: p, hostDir: hostDir, variables: dotenv.New(host), documents: map[string][]node{},
		filled: map[*yaml.Node]bool{}, envFileLists: map[*yaml.Node][]node{}, uses: map[string]*uses{},
	}
	if err := s.addDotenv(); err != nil {
		return nil, err
	}
	for _, file := range p.files {
		if err := s.addTopFile(file, scope{p.composeDir, s.variables}); err != nil {
			return nil, err
		}
	}
	for _, used := range s.usedByService() {
		if len(used.missing) > 0 {
			return nil, hint.With(fmt.Errorf("the compose file names the env_file %s, which is not there", used.missing[0]),
				"create it (a .env at the project's root is put beside the compose file), or take the env_file line out")
		}
	}
	return s, s.writeComposeFiles()
}

// startVariables returns the NAME=VALUE that Compose reads even of a rendered project.
func (s *source) startVariables() []string {
	return append([]string{"COMPOSE_PROFILES=" + strings.Join(s.profiles, ",")}, s.exports...)
}

func (s *source) addSecret(file transfer.File) {
	s.secretPaths = append(s.secretPaths, file.Path)
	s.add(file)
}

func (s *source) add(file transfer.File) {
	s.climb = max(s.climb, tree.Climb(file.Path))
	s.files = append(s.files, file)
}

// resolve returns the path in the tree that n names, unless it is the host's own.
func (s *source) resolve(dir string, n node) (name string, ok bool) {
	text := n.raw()
	if s.hostDir != "" && path.IsAbs(text) {
		return s.project.fromHost(s.hostDir, text) // by way of $PWD
	}
	if text == "" || path.IsAbs(text) || strings.HasPrefix(text, "~") || strings.Contains(text, "://") || strings.HasPrefix(text, "git@") {
		return "", false
	}
	name = path.Join(dir, text)
	s.climb = max(s.climb, tree.Climb(name))
	return name, true
}

// addTopFile adds a file whose services are the project's.
func (s *source) addTopFile(name string, in scope) error {
	_, known := s.documents[name]
	documents, err := s.read(name, in.variables)
	if err != nil {
		return err
	}
	for _, document := range documents {
		for service, definition := range document.get("services").pairs() {
			if !slices.Contains(s.services, service) {
				s.services = append(s.services, service)
				s.uses[service] = new(uses)
			}
			if err := s.addService(service, definition, document, in, 0); err != nil {
				return err
			}
		}
		s.addSecretsAndConfigs(document, in)
		if known {
			continue // includes may form a circle
		}
		for _, include := range document.get("include").oneOrMany() {
			if err := s.addInclude(include, in); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *source) addSecretsAndConfigs(document node, in scope) {
	for _, kind := range []string{"secrets", "configs"} {
		for _, definition := range document.get(kind).pairs() {
			// Compose reads this variable only when a container starts.
			if variable := definition.get("environment").raw(); dotenv.IsPortable(variable) {
				if value, set := in.variables.Lookup(variable); set {
					s.exports = append(s.exports, variable+"="+value)
				}
			}
			if name, ok := s.resolve(in.dir, definition.get("file")); ok {
				if file, err := transfer.ReadFile(name, s.project.local(name)); err == nil { // Compose says if it is needed
					s.addSecret(file)
				}
				if kind == "secrets" {
					s.project.tree.MarkPrivate(name, tree.Credentials)
				}
			}
		}
	}
}

func (s *source) addInclude(include node, in scope) error {
	if include.is(yaml.ScalarNode) {
		// The long form has room for env_file.
		file := scalar(include.Value)
		s.filled[file.Node] = s.filled[include.Node]
		s.filled[include.Node] = false
		*include.Node = *mapping().Node
		include.set("path", file)
	}
	var names []string
	for _, file := range include.get("path").oneOrMany() {
		if name, ok := s.resolve(in.dir, file); ok {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	base, hasBase := s.resolve(in.dir, include.get("project_directory"))
	if !hasBase {
		base = path.Dir(names[0])
	}
	variables, err := s.includedVariables(include, in, base)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := s.addTopFile(name, scope{base, variables}); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) addService(service string, definition, document node, in scope, depth int) error {
	if definition.find("gpus") >= 0 {
		s.withGPUsKey = append(s.withGPUsKey, service)
	}
	for _, profile := range definition.get("profiles").oneOrMany() {
		s.profiles = append(s.profiles, profile.raw())
	}
	s.passOn(definition.get("environment"), in.variables)
	s.passOn(definition.get("build", "args"), in.variables)
	s.addPaths(s.uses[service], definition, in.dir)
	if err := s.addEnvFiles(s.uses[service], definition, in); err != nil {
		return err
	}
	if err := s.addLabelFiles(definition, in.dir); err != nil {
		return err
	}

	extends := definition.get("extends")
	if !extends.exists() || depth > 20 { // Compose reports a circle
		return nil
	}
	if name, ok := s.resolve(in.dir, extends.get("file")); ok {
		documents, err := s.read(name, in.variables)
		if err != nil {
			return err
		}
		document = documents[0]
		in.dir = path.Dir(name)
	}
	return s.addService(service, document.get("services", extends.orField("service").raw()), document, in, depth+1)
}

// addPaths makes room for a service's contexts and binds. Compose 1 wants to see each context.
func (s *source) addPaths(used *uses, definition node, dir string) {
	build := definition.get("build")
	if context, ok := s.resolve(dir, build.orField("context")); ok {
		s.add(transfer.NewFolder(context))
		dockerfile, _ := s.resolve(context, scalar(cmp.Or(build.get("dockerfile").raw(), "Dockerfile")))
		used.contexts = append(used.contexts, buildContext{context, dockerfile})
	} else {
		s.resolve(dir, build.get("dockerfile"))
	}
	for _, value := range build.get("additional_contexts").pairs() {
		if context, ok := s.resolve(dir, value); ok && !strings.HasPrefix(value.raw(), "service:") {
			used.contexts = append(used.contexts, buildContext{dir: context})
		}
	}
	for _, volume := range definition.get("volumes").oneOrMany() {
		source, _, _ := strings.Cut(volume.orField("source").raw(), ":")
		if bind, ok := s.resolve(dir, scalar(source)); ok && strings.HasPrefix(source, ".") {
			used.binds = append(used.binds, bind)
		}
	}
	used.services = append(used.services, needs(definition)...)
}
