package compose

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/remote"
)

//go:embed build.sh
var buildScript string

// logTail is how many lines of a failed step are shown.
const logTail = 20

// Build builds or pulls the images that the host lacks, and reports whether there were any.
// The images tell whom the services run as, so it also opens their writable binds to those users.
func (d *Deployment) Build(ctx context.Context, progress Progress) (changed bool, err error) {
	images, pulled, err := d.planImages()
	if err != nil {
		return false, err
	}
	names := slices.Concat(pulled, slices.Sorted(maps.Values(d.images)))
	users, err := d.findImages(ctx, names)
	if err != nil {
		return false, err
	}
	options := d.project.options
	isCurrent := func(name string) bool {
		_, present := users[name]
		return present && !options.Pull
	}
	pulled = slices.DeleteFunc(pulled, isCurrent)
	// Compose builds a service's base along with it, from the base's own context.
	chained := slices.ContainsFunc(images, func(img *image) bool { return len(baseServices(d.service(img.service))) > 0 })
	stale := slices.DeleteFunc(images, func(img *image) bool {
		return isCurrent(img.name) && !options.NoCache && !chained && !img.volatile && !img.dockerfile.wantsKey()
	})

	for _, name := range pulled {
		script := sh.Script{Name: "docker pull", Text: `docker pull "$1" 2>&1`, Args: []string{name}}
		if err := d.follow(ctx, script, "the pull of "+name, "check the image's name, and log the host in to its registry if it is private", progress); err != nil {
			return true, err
		}
	}
	if err := d.buildAll(ctx, stale, progress); err != nil {
		return true, err
	}
	for _, service := range d.document.get("services").pairs() {
		service.remove("build", "pull_policy")
	}
	changed = len(pulled)+len(stale) > 0
	if changed {
		users, err = d.findImages(ctx, names)
		if err != nil {
			return true, err
		}
	}
	return changed, d.openWritableBinds(ctx, users)
}

// findImages returns those of names that the host has, each with the user that it runs as.
// Meanwhile it asks what a start will want to know.
func (d *Deployment) findImages(ctx context.Context, names []string) (users map[string]string, err error) {
	script, err := d.script(sh.Script{
		Name: "docker image inspect", Args: names, Vars: []sh.Var{d.networks(d.project.options.Service)},
		Text: surveyLibrary + `survey >/dev/null &
			for image; do
				if user=$(docker image inspect --format '{{.Config.User}}' "$image" 2>/dev/null); then echo "$image $user"; fi
			done
			wait`,
	}, node{})
	if err != nil {
		return nil, err
	}
	present, err := d.stage.Host.Run(ctx, script)
	users = map[string]string{}
	for line := range strings.Lines(string(present)) {
		name, user, _ := strings.Cut(strings.TrimSpace(line), " ")
		users[name] = user
	}
	return users, err
}

// Images are the names of built images, by service.
type Images map[string]string

// Images returns those that Build has built, or found current.
func (d *Deployment) Images() Images { return maps.Clone(d.images) }

// UseImages makes Build take images from another deployment of the project, which the host must have.
func (d *Deployment) UseImages(ctx context.Context, images Images) error {
	d.images, d.borrowed = images, true
	// As after a build, the images that these replace are pruned.
	_, err := d.stage.Host.Run(ctx, d.stage.Script(sh.Script{Name: "noting the images", Text: `enter_stage && : >>"$project_dir/built"`}))
	return err
}

// planImages gives every service an image, and returns those to build and those to pull.
func (d *Deployment) planImages() (built []*image, pulled []string, err error) {
	renamed := map[string]string{}
	for _, name := range slices.Backward(d.closure(d.running(), d.imageSources)) {
		if service := d.service(name); service.get("build").exists() {
			if !d.borrowed {
				img, err := d.planImage(name)
				if err != nil {
					return nil, nil, err
				}
				d.images[name], built = img.name, append(built, img)
			} else if d.images[name] == "" {
				return nil, nil, hint.With(fmt.Errorf("the host that built did not need %s, and this one does", name), "deploy without --build-on")
			}
			// The file's own name for it may be a colleague's too.
			renamed[service.get("image").text()] = d.images[name]
			service.set("image", literal(d.images[name]))
		}
	}
	for name, service := range d.document.get("services").pairs() {
		switch image := service.get("image").text(); {
		case image == "":
			service.set("image", literal("localhost/fleet/not-started"))
		case service.get("build").exists():
		case renamed[image] != "":
			service.set("image", literal(renamed[image]))
		case slices.Contains(d.running(), name) && !slices.Contains(pulled, image):
			pulled = append(pulled, image)
		}
	}
	return built, pulled, nil
}

func (d *Deployment) buildAll(ctx context.Context, images []*image, progress Progress) error {
	var (
		files   []transfer.File
		scripts []sh.Script
	)
	for _, img := range images {
		script, err := d.buildScript(img)
		if err != nil {
			return err
		}
		files = append(files, img.files...)
		scripts = append(scripts, script)
	}
	result, err := d.stage.UploadBuild(ctx, d.project.laidOut(files), progress.Upload)
	if err != nil {
		return err
	}
	d.count(result)
	for i, img := range images {
		err := d.follow(ctx, scripts[i], "the build of "+img.service, "correct that, and deploy again; -v shows the whole log", progress)
		if errors.Is(err, errKeyInImage) {
			return keyWasCopied(img.service)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (d *Deployment) buildScript(img *image) (sh.Script, error) {
	options := d.project.options
	document := d.document.clone()
	service := document.get("services", img.service)
	build := service.get("build")
	args, buildKit := []string{"--force-rm"}, ""
	if options.NoCache || img.dockerfile.wantsKey() {
		args = append(args, "--no-cache")
	}
	if options.Pull {
		args = append(args, "--pull")
	}
	if options.BuildSSH {
		args = append(args, "--ssh", "default")
	}
	if options.BuildSSH || img.dockerfile.needsBuildKit() {
		buildKit = "1"
	}
	wantsKey := false
	for _, name := range []string{privateKeyArgument, publicKeyArgument} {
		if d.getsKey(img, name) {
			wantsKey = true
			build.table("args").set(name, null())
		}
	}

	var (
		command, environment string
		vars                 []sh.Var
	)
	switch {
	case d.getsKey(img, privateKeyArgument):
		if err := checkKeyIsDropped(img.service, img.dockerfile, build); err != nil {
			return sh.Script{}, err
		}
		d.warn("the build gets the host's private ssh key, and its stages are removed afterwards; " +
			"with 'RUN --mount=type=ssh' and --build-ssh no key is handed over")
		command, vars = "build_with_key", d.keyBuildVariables(img)
		build.remove("dockerfile")
		args, environment = dockerBuildArguments(args, service)
	case d.legacy:
		command = "legacy_build"
		args, environment = dockerBuildArguments(append(args, "--tag", img.name), service)
	default:
		command = "compose_rendered"
		args = append(append([]string{"build"}, args...), img.service)
	}
	vars = append(vars,
		sh.Var{Name: "command", Value: command},
		sh.Var{Name: "build_environment", Value: environment},
		sh.Var{Name: "buildkit", Value: buildKit},
		sh.Var{Name: "key_file", Value: options.BuildKey},
		sh.Flag("wants_key", wantsKey),
	)
	return d.script(sh.Script{Name: "build", Text: buildKeyLibrary + buildScript, Args: args, ForwardAgent: options.BuildSSH, Vars: vars}, document)
}

// dockerBuildArguments translates a service's build keys, but for those that only
// BuildKit knows. The values of build arguments go in environment, which is sh.
func dockerBuildArguments(args []string, service node) (_ []string, environment string) {
	build := service.get("build")
	if platform := service.get("platform").text(); platform != "" {
		args = append(args, "--platform", platform)
	}
	if build.get("pull").isTrue() {
		args = append(args, "--pull")
	}
	for name, limit := range build.get("ulimits").pairs() {
		args = append(args, "--ulimit", name+"="+limit.orField("soft").text()+":"+limit.orField("hard").text())
	}
	for name, value := range build.get("args").pairs() {
		if value.exists() && !dotenv.IsPortable(name) {
			name += "=" + value.text() // exporting it would change docker itself
		} else if value.exists() {
			environment += "export " + sh.Quote(name+"="+value.text()) + "\n"
		}
		args = append(args, "--build-arg", name)
	}
	for name, value := range build.get("labels").pairs() {
		args = append(args, "--label", name+"="+value.text())
	}
	for name, value := range build.get("extra_hosts").pairs() {
		args = append(args, "--add-host", strings.TrimSuffix(name+":"+value.text(), ":"))
	}
	for _, key := range []string{"cache_from", "network", "target", "shm_size", "isolation"} {
		for _, value := range build.get(key).texts() {
			args = append(args, "--"+strings.ReplaceAll(key, "_", "-"), value)
		}
	}
	context := build.get("context").text()
	if file := build.get("dockerfile").text(); path.IsAbs(context) && file != "" && !path.IsAbs(file) {
		args = append(args, "--file", path.Join(context, file))
	} else if file != "" {
		args = append(args, "--file", file)
	}
	return append(args, "--", context), environment
}

// follow runs a long script, passes on its lines, and ends a failure with the last of them.
func (d *Deployment) follow(ctx context.Context, script sh.Script, what, next string, progress Progress) error {
	var (
		keys       keyFilter
		keyInImage bool
	)
	tail := lines.Tail{Keep: logTail}
	log := lines.NewWriter(func(line string) {
		if line == "fleet: no build key" {
			d.warn("the Dockerfile asks for an ssh key, and the host has neither ~/.ssh/id_rsa nor ~/.ssh/id_ed25519")
			return
		}
		if line == "fleet: key in image" {
			keyInImage = true
			return
		}
		line, keep := keys.apply(line)
		if line = strings.TrimRight(d.redact(line), " \r"); !keep || line == "" {
			return
		}
		tail.Add(line)
		if progress.Build != nil {
			progress.Build(line)
		}
	})
	script.Timeout = sh.NoTimeout
	err := d.stage.Host.Stream(ctx, script, log, io.Discard)
	log.Flush()
	if keyInImage {
		return errKeyInImage
	}
	if exit := new(remote.ExitError); errors.As(err, &exit) {
		return hint.With(fmt.Errorf("%s failed:\n%s", what, strings.Join(tail.Lines, "\n")), "%s", next)
	}
	return err
}
