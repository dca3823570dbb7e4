package compose

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/transfer"
)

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
	users, err := d.stage.FindImages(ctx, names...)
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
		if err := docker.Pull(ctx, d.stage.Host.Conn, name, progress.line); err != nil {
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
		users, err = d.stage.FindImages(ctx, names...)
		if err != nil {
			return true, err
		}
	}
	if err := d.mountDataInWorkDir(ctx); err != nil {
		return changed, err
	}
	return changed, d.openWritableBinds(ctx, users)
}

// Images are the names of built images, by service.
type Images map[string]string

// Images returns those that Build has built, or found current.
func (d *Deployment) Images() Images { return maps.Clone(d.images) }

// UseImages makes Build take images from another deployment of the project, which the host must have.
func (d *Deployment) UseImages(ctx context.Context, images Images) error {
	d.images = images
	d.hasForeignImages = true
	return d.stage.PruneImagesAtClose(ctx) // those that these replace
}

// planImages gives every service an image, and returns those to build and those to pull.
func (d *Deployment) planImages() (built []*image, pulled []string, err error) {
	renamed := map[string]string{}
	for _, name := range slices.Backward(d.closure(d.running(), d.imageSources)) {
		service := d.service(name)
		if !service.get("build").exists() {
			continue
		}
		if !d.hasForeignImages {
			img, err := d.planImage(name)
			if err != nil {
				return nil, nil, err
			}
			d.images[name] = img.name
			built = append(built, img)
		} else if d.images[name] == "" {
			return nil, nil, hint.With(fmt.Errorf("the host that built did not need %s, and this one does", name), "deploy without --build-on")
		}
		// The file's own name for it may be a colleague's too.
		renamed[service.get("image").text()] = d.images[name]
		service.set("image", literal(d.images[name]))
	}
	for name, service := range d.document.get("services").pairs() {
		image := service.get("image").text()
		switch {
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
		files  []transfer.File
		orders []protocol.Build
	)
	for _, img := range images {
		order, err := d.buildOrder(img)
		if err != nil {
			return err
		}
		files = append(files, img.files...)
		orders = append(orders, order)
	}
	result, err := d.stage.UploadBuild(ctx, d.project.laidOut(files), progress.Upload)
	if err != nil {
		return err
	}
	d.count(result)
	for i, img := range images {
		if err := d.build(ctx, img.service, orders[i], progress); err != nil {
			return err
		}
	}
	return nil
}

func (d *Deployment) buildOrder(img *image) (protocol.Build, error) {
	options := d.project.options
	document := d.document.clone()
	service := document.get("services", img.service)
	build := service.get("build")
	order := protocol.Build{Args: []string{"--force-rm"}, BuildKit: options.BuildSSH || img.dockerfile.needsBuildKit()}
	if options.NoCache || img.dockerfile.wantsKey() {
		order.Args = append(order.Args, "--no-cache")
	}
	if options.Pull {
		order.Args = append(order.Args, "--pull")
	}
	if options.BuildSSH {
		order.Args = append(order.Args, "--ssh", "default")
	}
	for _, name := range []string{protocol.PrivateKeyArgument, protocol.PublicKeyArgument} {
		if d.getsKey(img, name) {
			order.Key = &protocol.BuildKey{File: options.BuildKey}
			build.table("args").set(name, null())
		}
	}

	switch {
	case d.getsKey(img, protocol.PrivateKeyArgument):
		if err := checkKeyIsDropped(img.service, img.dockerfile, build); err != nil {
			return order, err
		}
		d.warn("the build gets the host's private ssh key, and its stages are removed afterwards; " +
			"with 'RUN --mount=type=ssh' and --build-ssh no key is handed over")
		order.Key.Private = d.privateKeyBuild(img)
		build.remove("dockerfile")
		order.Args, order.Env = dockerBuildArguments(order.Args, service)
	case d.isCompose1:
		// Compose 1 would put the values of build arguments on docker's command line.
		order.Args, order.Env = dockerBuildArguments(append(order.Args, "--tag", img.name), service)
	default:
		call, err := d.callOn(document)
		if err != nil {
			return order, err
		}
		order.Compose = &call
		order.Args = append(order.Args, img.service)
	}
	return order, nil
}

// dockerBuildArguments translates a service's build keys, but for those that only
// BuildKit knows. The values of build arguments go in env.
func dockerBuildArguments(args []string, service node) (_, env []string) {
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
			env = append(env, name+"="+value.text())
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
	return append(args, "--", context), env
}

// build passes on the lines of a build, and ends a failure with the last of them.
func (d *Deployment) build(ctx context.Context, service string, order protocol.Build, progress Progress) error {
	var keys keyFilter
	tail := lines.Tail{Keep: logTail}
	log := lines.NewWriter(func(line string) {
		line, keep := keys.apply(line)
		line = strings.TrimRight(d.Redact(line), " \r")
		if keep && line != "" {
			tail.Add(line)
			progress.line(line)
		}
	})
	built, err := d.stage.Build(ctx, order, d.project.options.BuildSSH, log)
	log.Flush()
	if built.NoKey {
		d.warn("the Dockerfile asks for an ssh key, and the host has neither ~/.ssh/id_rsa nor ~/.ssh/id_ed25519")
	}
	switch {
	case built.KeyInImage:
		return keyWasCopied(service)
	case built.Failed && strings.Contains(strings.Join(tail.Lines, "\n"), "buildx component is missing"):
		return hint.With(fmt.Errorf("the build of %s needs BuildKit, and the host's Docker has no Buildx", service),
			"install the docker-buildx-plugin or docker-buildx package on the host, or put Buildx in ~/.docker/cli-plugins there")
	case built.Failed:
		return hint.With(fmt.Errorf("the build of %s failed:\n%s", service, strings.Join(tail.Lines, "\n")),
			"correct that, and deploy again; -v shows the whole log")
	}
	return err
}

func (p Progress) line(text string) {
	if p.Build != nil {
		p.Build(text)
	}
}
