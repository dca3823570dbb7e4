package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/config"
)

func timeoutFlag(name, usage string, to *config.Timeout) cli.Flag {
	return secondsFlag(name, usage, (*time.Duration)(to))
}

// overridingFlag tells --name=false from a flag that was not given.
func overridingFlag(name, usage string, to **bool) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, Action: func(_ *cli.Context, value bool) error {
		*to = &value
		return nil
	}}
}

func (o *rolloutFlags) cardFlags() []cli.Flag {
	count := parsedFlag("gpus", "", "give the container `N` cards, or all", func(value string) error {
		n, err := parseNumber(value, 1, maxCards)
		o.gpus = new(config.CardCount(n))
		if value == "all" {
			*o.gpus = config.AllCards
		} else if err != nil {
			return errors.New("--gpus is a count of cards, or all; name cards with --gpu-ids 0,1, or ask for none with --no-gpu")
		}
		return nil
	})
	return slices.Concat([]cli.Flag{count}, cardKindFlags(&o.cards), []cli.Flag{
		boolFlag("no-gpu", "", "give it no card", &o.noGPU),
		boolFlag("share", "", "take cards that are busy too", &o.Share),
		probeFlag(&o.Probe),
	})
}

func (o *rolloutFlags) containerFlags() []cli.Flag {
	return []cli.Flag{
		listFlag("volume", "", "mount `SOURCE:TARGET`, with :ro to protect it", &o.Volumes),
		listFlag("env", "e", "set `NAME=VALUE`; NAME alone takes your shell's", (*[]string)(&o.Env)),
		listFlag("publish", "p", "publish a port, as `HOST:CONTAINER`", &o.Ports),
		textFlag("network", "", "join the network `NAME`, such as host", &o.Network),
		textFlag("shm-size", "", "give /dev/shm `SIZE`, such as 8g", &o.ShmSize),
		listFlag("ulimit", "", "set a `LIMIT`, such as memlock=-1", (*[]string)(&o.Ulimits)),
		overridingFlag("privileged", "run it privileged", &o.privileged),
		overridingFlag("init", "run an init that passes signals on", &o.init),
		textFlag("user", "", "run as `USER` in the container", &o.User),
		listFlag("docker-arg", "", "pass `OPTION` to Docker, as in --docker-arg=--ipc=host", &o.DockerArgs),
	}
}

// over lays the flags over a table of fleet.toml.
func (o *rolloutFlags) over(c config.Rollout) (config.Rollout, error) {
	c.Image = cmp.Or(o.Image, c.Image)
	c.Pull = cmp.Or(o.Pull, c.Pull)
	c.Ready = cmp.Or(o.Ready, c.Ready)
	c.ReadyTimeout = cmp.Or(o.ReadyTimeout, c.ReadyTimeout)
	c.StopTimeout = cmp.Or(o.StopTimeout, c.StopTimeout)
	c.PullTimeout = cmp.Or(o.PullTimeout, c.PullTimeout)
	c.Network = cmp.Or(o.Network, c.Network)
	c.ShmSize = cmp.Or(o.ShmSize, c.ShmSize)
	c.User = cmp.Or(o.User, c.User)
	if o.privileged != nil {
		c.Privileged = *o.privileged
	}
	if o.init != nil {
		c.Init = *o.init
	}
	if len(o.Command) > 0 {
		c.Command = o.Command
	}
	c.Env = overlay(c.Env, o.Env, settingName)
	c.Ulimits = overlay(c.Ulimits, o.Ulimits, settingName)
	c.Volumes = overlay(c.Volumes, o.Volumes, volumeTarget)
	c.Ports = overlay(c.Ports, o.Ports, containerPort)
	c.DockerArgs = slices.Concat(c.DockerArgs, o.DockerArgs)

	asked := o.cards
	if asked.Indexes != nil {
		c.GPUIDs = asked.Indexes
	}
	switch {
	case o.gpus != nil:
		c.GPUs = *o.gpus
		asked.Count = int(*o.gpus)
	case o.noGPU:
		c.GPUs, c.GPUIDs = 0, nil
	case asked.Indexes != nil:
		c.GPUs = config.AllCards
	case asked.Model != "" || asked.MemoryMiB > 0:
		c.GPUs = cmp.Or(c.GPUs, 1)
	}
	return c, checkCardFlags(asked, o.noGPU)
}

// overlay adds more to base, in place of the entries with the same key.
func overlay(base, more []string, key func(string) string) []string {
	return append(slices.DeleteFunc(slices.Clone(base), func(entry string) bool {
		return slices.ContainsFunc(more, func(other string) bool { return key(other) == key(entry) })
	}), more...)
}

func settingName(setting string) string {
	name, _, _ := strings.Cut(setting, "=")
	return name
}

func volumeTarget(volume string) string {
	_, rest, _ := strings.Cut(volume, ":")
	target, _, _ := strings.Cut(rest, ":")
	return target
}

func containerPort(published string) string { return published[strings.LastIndex(published, ":")+1:] }
