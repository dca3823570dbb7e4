package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
)

const (
	leastFreeBytes       = 1e9
	comfortableFreeBytes = 10e9
)

func failure(problem, fix string) Check { return checkOf(hint.With(errors.New(problem), "%s", fix)) }

func warning(problem, fix string) Check {
	check := failure(problem, fix)
	check.State = Warning
	return check
}

// Distributions add their own endings, as in 26.1.5+dfsg1, which are no difference worth showing.
var versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)

func passed(version string) Check {
	return Check{State: OK, Version: cmp.Or(versionNumber.FindString(version), version)}
}

func (c *checker) checkDocker(ctx context.Context) Check {
	if c.connectErr != nil {
		return checkOf(c.connectErr)
	}
	const hangs = "try 'docker ps' on the host, and restart Docker if that hangs"
	lines, err := c.ask(ctx, container.InventoryScript+"inventory all")
	if err != nil {
		return checkOf(explainTimeout(err, hangs))
	}
	inventory := container.ParseInventory(lines)
	if !inventory.HasDocker() {
		return Check{State: Absent}
	}
	if inventory.Access != container.Usable {
		return checkOf(inventory.Err())
	}
	const facts = "version {{.ServerVersion}}\nroot {{.DockerRootDir}}\ndefault {{.DefaultRuntime}}" +
		"{{range $name, $_ := .Runtimes}}\nruntime {{$name}}{{end}}"
	info, err := c.try(ctx, "docker", "info", "--format", facts)
	if err != nil {
		return checkOf(explainTimeout(err, hangs))
	}
	c.docker = info.Lines()
	return passed(c.docker.First("version"))
}

func (c *checker) checkCompose(ctx context.Context) Check {
	const install = "install the docker-compose-plugin package on the host, or put Compose in ~/.docker/cli-plugins there"
	if state := c.Of(LayerDocker).State; state == Absent || state == Warning {
		return Check{State: Skipped}
	}
	if err := c.checkSnapFolder(ctx); err != nil {
		return checkOf(explainTimeout(err, "see whether 'ls ~' hangs on the host, as on a lost NFS server"))
	}
	answer, err := c.try(ctx, "docker", "compose", "version", "--short")
	if err == nil && (answer.ExitCode != 0 || answer.Output == "") {
		answer, err = c.try(ctx, "docker-compose", "version", "--short")
	}
	switch {
	case err != nil:
		return checkOf(explainTimeout(err, "try 'docker compose version' on the host"))
	case answer.IsMissing():
		return failure("no Compose is installed, which deploy needs", install)
	case answer.ExitCode != 0:
		return failure("docker-compose does not run: "+answer.LastLine(), install)
	}
	check := passed(answer.LastLine())
	var major, minor int
	if _, err := fmt.Sscanf(check.Version, "%d.%d", &major, &minor); err == nil && major == 1 && minor < 29 {
		old := failure("Compose "+check.Version+" is too old: deploy needs 1.29 or later", install)
		old.Version = check.Version
		return old
	}
	return check
}

func (c *checker) checkDriver(ctx context.Context) Check {
	const corruptInfoROM = 14
	hasCards, isOnBus, err := c.findCards(ctx)
	var smi hosts.Answer
	if err == nil {
		seconds := strconv.FormatFloat(c.host.Pool.Options.SSH.Timeout.Seconds(), 'f', -1, 64)
		smi, err = c.try(ctx, "timeout", "-s", "KILL", seconds, "nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
	}
	c.hasCards = hasCards
	output, _, _ := strings.Cut(smi.Output, "\n")
	switch {
	case err != nil:
		return checkOf(explainTimeout(err, "a driver that hangs takes a reboot"))
	case smi.ExitCode == 0:
		return passed(output)
	case smi.ExitCode == corruptInfoROM:
		check := warning("nvidia-smi says that a card's infoROM is corrupted", "tell the host's admin")
		check.Version = versionNumber.FindString(smi.Output)
		return check
	case smi.ExitCode == job.KilledCode:
		return failure("nvidia-smi does not answer",
			"try it on the host; a driver that hangs takes a reboot, and a slow one a longer --connect-timeout")
	case strings.Contains(output, "version mismatch"):
		return failure("nvidia-smi: "+output, "the driver was upgraded while it ran: reboot the host")
	case strings.Contains(smi.Output, "device handle"), strings.Contains(smi.Output, "GPU is lost"):
		return warning("a card has fallen off the bus, and is not given out", "reboot the host; 'sudo dmesg | grep NVRM' says what went wrong")
	case !smi.IsMissing() && (hasCards || isOnBus):
		return failure("nvidia-smi: "+output,
			"load the driver with 'sudo modprobe nvidia', or reboot; 'sudo dmesg | grep NVRM' says what went wrong")
	case hasCards:
		return warning("there is no nvidia-smi, so processes on the cards are not seen", "install the driver's utilities")
	case isOnBus:
		return warning("there is an NVIDIA card, and no driver for it", "install the NVIDIA driver to use it")
	}
	return Check{State: Absent}
}

func (c *checker) checkToolkit(ctx context.Context) Check {
	if c.Of(LayerDocker).State != OK || c.Of(LayerDriver).State != OK && !c.hasCards {
		return Check{State: Skipped}
	}
	if c.isSnap {
		return c.checkSnapToolkit(ctx)
	}
	hooks := []string{"nvidia-container-runtime-hook", "nvidia-container-toolkit", "nvidia-cdi-hook"}
	missing, err := c.missingPrograms(ctx, hooks...)
	if err != nil || len(missing) < len(hooks) || slices.Contains(c.docker.All("runtime"), "nvidia") {
		return checkOf(err)
	}
	return failure("Docker cannot give a container a GPU",
		"install the NVIDIA Container Toolkit (nvidia-container-toolkit) there, and restart Docker")
}

func (c *checker) checkClaims(ctx context.Context) Check {
	const reopen = "have the admin make /var/tmp/fleet and its folders real folders with room, " +
		"open to all: sudo chmod 777 /var/tmp/fleet /var/tmp/fleet/*"
	missing, err := c.missingPrograms(ctx, "flock", "setsid", "timeout")
	var found hosts.Facts
	if err == nil {
		const look = `shared_dir_is_sound 2>&1 | sed 's/^/unsound /'; echo "unshared $is_unshared"; set -- "$claims_dir"`
		found, err = c.ask(ctx, look+"\n"+folderScript)
	}
	switch {
	case err != nil:
		return checkOf(explainTimeout(err, "see whether 'ls /var/tmp/fleet' hangs on the host"))
	case len(missing) > 0:
		return failure("the host lacks "+strings.Join(missing, ", "), "install util-linux and coreutils there")
	case found.First("unshared") != "":
		return failure(hostdir.Unshared, hostdir.CureForUnshared)
	case found.First("unsound") != "":
		return failure(found.First("unsound"), reopen)
	case found.First("unwritable") != "":
		return failure("no claim can be written in "+found.First("unwritable"), reopen)
	}
	return checkOf(nil)
}

func (c *checker) checkDisk(ctx context.Context) Check {
	const elsewhere = "set remote_dir in fleet.toml to another disk"
	found, err := c.ask(ctx, `set -- "$host_dir"`+"\n"+folderScript)
	var ofImages hosts.Facts
	if root := c.docker.First("root"); err == nil && path.IsAbs(root) {
		ofImages, err = c.ask(ctx, "is_read_only=1\n"+folderScript, root)
	}
	if err != nil {
		return checkOf(explainTimeout(err, "see whether 'df' hangs on the host, as on a lost NFS server"))
	}
	var fullest, fix string
	for i, line := range append(found.All("free"), ofImages.All("free")...) {
		figure, dir, _ := strings.Cut(line, " ")
		kib, err := strconv.ParseInt(figure, 10, 64)
		if err != nil || c.FreeBytes != nil && *c.FreeBytes <= kib<<10 {
			continue
		}
		c.FreeBytes = new(kib << 10)
		fullest = dir
		fix = "run 'fleet clean', or " + elsewhere
		if i > 0 {
			fix = "run 'fleet clean'; 'docker system df' on the host shows what takes the room"
		}
	}
	switch {
	case found.First("unwritable") != "":
		return failure("nothing can be uploaded to "+found.First("unwritable"), "make room or get the right to write there, or "+elsewhere)
	case c.FreeBytes == nil || *c.FreeBytes >= comfortableFreeBytes:
		return checkOf(nil)
	case *c.FreeBytes < leastFreeBytes:
		return failure("less than 1 GB is free in "+fullest, fix)
	}
	return warning("less than 10 GB is free in "+fullest, fix)
}
