package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hint"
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
	var err error
	c.docker, err = c.runScript(ctx, LayerDocker, "try 'docker ps' on the host, and restart Docker if that hangs")
	if err != nil {
		return checkOf(err)
	}
	switch inventory := container.ParseInventory(c.docker); inventory.Access {
	case container.Absent:
		return Check{State: Absent}
	case container.Usable:
		return passed(c.docker.First("version"))
	default:
		return checkOf(inventory.Err())
	}
}

func (c *checker) checkCompose(ctx context.Context) Check {
	const install = "install the docker-compose-plugin package on the host, or put Compose in ~/.docker/cli-plugins there"
	if c.Of(LayerDocker).State == Absent {
		return Check{State: Skipped}
	}
	found, err := c.runScript(ctx, LayerCompose, "try 'docker compose version' on the host")
	check := passed(found.First("version"))
	switch {
	case err != nil:
		return checkOf(err)
	case found.First("trouble") != "":
		return failure("docker-compose does not run: "+found.First("trouble"), install)
	case len(found.All("version")) == 0:
		return failure("no Compose is installed, which deploy needs", install)
	}
	var major, minor int
	if _, err := fmt.Sscanf(check.Version, "%d.%d", &major, &minor); err == nil && major == 1 && minor < 29 {
		old := failure("Compose "+check.Version+" is too old: deploy needs 1.29 or later", install)
		old.Version = check.Version
		return old
	}
	return check
}

func (c *checker) checkDriver(ctx context.Context) Check {
	var err error
	c.driver, err = c.runScript(ctx, LayerDriver, "a driver that hangs takes a reboot")
	if err != nil {
		return checkOf(err)
	}
	output, hasCards := c.driver.First("output"), len(c.driver.All("card")) > 0
	switch exit := c.driver.First("exit"); {
	case exit == "0":
		return passed(output)
	case exit == "14":
		check := warning("nvidia-smi says that a card's infoROM is corrupted", "tell the host's admin")
		check.Version = versionNumber.FindString(strings.Join(c.driver.All("output"), " "))
		return check
	case exit == "137":
		return failure("nvidia-smi does not answer",
			"try it on the host; a driver that hangs takes a reboot, and a slow one a longer --connect-timeout")
	case strings.Contains(output, "version mismatch"):
		return failure("nvidia-smi: "+output, "the driver was upgraded while it ran: reboot the host")
	case exit != "" && (hasCards || len(c.driver.All("pci")) > 0):
		return failure("nvidia-smi: "+output,
			"load the driver with 'sudo modprobe nvidia', or reboot; 'sudo dmesg | grep NVRM' says what went wrong")
	case hasCards:
		return warning("there is no nvidia-smi, so processes on the cards are not seen", "install the driver's utilities")
	case len(c.driver.All("pci")) > 0:
		return warning("there is an NVIDIA card, and no driver for it", "install the NVIDIA driver to use it")
	}
	return Check{State: Absent}
}

func (c *checker) checkToolkit(context.Context) Check {
	driver := c.Of(LayerDriver).State
	switch {
	case c.Of(LayerDocker).State != OK, driver != OK && len(c.driver.All("card")) == 0:
		return Check{State: Skipped}
	case len(c.driver.All("hook")) > 0, slices.Contains(c.docker.All("runtime"), "nvidia"):
		return checkOf(nil)
	}
	return failure("Docker cannot give a container a GPU",
		"install the NVIDIA Container Toolkit (nvidia-container-toolkit) there, and restart Docker")
}

func (c *checker) checkClaims(ctx context.Context) Check {
	const reopen = "have the admin make /var/tmp/fleet and its folders real folders with room, " +
		"open to all: sudo chmod 777 /var/tmp/fleet /var/tmp/fleet/*"
	switch found, err := c.runScript(ctx, LayerClaims, "see whether 'ls /var/tmp/fleet' hangs on the host"); {
	case err != nil:
		return checkOf(err)
	case found.First("missing") != "":
		return failure("the host lacks "+strings.Join(found.All("missing"), ", "), "install util-linux and coreutils there")
	case found.First("unsound") != "":
		return failure(found.First("unsound"), reopen)
	case found.First("unwritable") != "":
		return failure("no claim can be written in "+found.First("unwritable"), reopen)
	}
	return checkOf(nil)
}

func (c *checker) checkDisk(ctx context.Context) Check {
	const elsewhere = "set remote_dir in fleet.toml to another disk"
	found, err := c.runScript(ctx, LayerDisk, "see whether 'df' hangs on the host, as on a lost NFS server")
	if err != nil {
		return checkOf(err)
	}
	var fullest, fix string
	for i, line := range found.All("free") {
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
