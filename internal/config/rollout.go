package config

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/docker"
)

// ContainerKeys are volumes, env, ports, network, shm_size, ulimits, privileged, init, user and docker_args.
type ContainerKeys = docker.Spec

// A Rollout is a [rollout.NAME] table.
type Rollout struct {
	Image   string    `toml:"image"`
	Command []string  `toml:"command"`
	GPUs    CardCount `toml:"gpus"`
	GPUIDs  []int     `toml:"gpu_ids"` // the only cards that count; nil for any
	Pull    string    `toml:"pull"`    // "" for PullMissing

	Ready        string  `toml:"ready"`         // sh, run in the container until it passes
	ReadyTimeout Timeout `toml:"ready_timeout"` // 0 for a minute
	StopTimeout  Timeout `toml:"stop_timeout"`  // 0 for ten seconds
	PullTimeout  Timeout `toml:"pull_timeout"`  // how long a pull may be silent while other hosts wait; 0 for ten minutes

	ContainerKeys
}

// When a rollout pulls its image.
const (
	PullAlways  = "always"
	PullMissing = "missing"
	PullNever   = "never"
)

// A CardCount is how many cards a container gets, or AllCards.
type CardCount int

// AllCards is every card of the host that fleet may use.
const AllCards CardCount = -1

// UnmarshalTOML implements toml.Unmarshaler.
func (c *CardCount) UnmarshalTOML(value any) error {
	if count, isNumber := value.(int64); isNumber && count >= 0 && count <= 256 {
		*c = CardCount(count)
	} else if word, _ := value.(string); word == "all" {
		*c = AllCards
	} else {
		return errors.New(`it must be "all" or a count without quotes, with 0 for none`)
	}
	return nil
}

// A Timeout is written as a number of seconds, or as text such as "2m".
type Timeout time.Duration

// UnmarshalTOML implements toml.Unmarshaler.
func (t *Timeout) UnmarshalTOML(value any) error {
	text, isText := value.(string)
	if !isText {
		text = fmt.Sprint(value, "s")
	}
	span, err := time.ParseDuration(text)
	if err != nil || span <= 0 {
		return errors.New(`it must be a number of seconds above 0, or a time such as "2m"`)
	}
	*t = Timeout(span)
	return nil
}

// Validate returns the first key whose value cannot be used, "" for the name, and what to do about it.
func (c Rollout) Validate(name string) (key string, next error) {
	if err := docker.CheckName(name); err != nil {
		return "", err
	}
	if err := docker.CheckImage(c.Image); err != nil && c.Image != "" {
		return "image", err
	}
	if !slices.Contains([]string{"", PullAlways, PullMissing, PullNever}, c.Pull) {
		return "pull", errors.New("give always, missing or never")
	}
	if c.GPUIDs != nil && (len(c.GPUIDs) < max(int(c.GPUs), 1) || slices.Min(c.GPUIDs) < 0) {
		return "gpu_ids", errors.New("list at least as many cards as gpus asks for, by nvidia-smi's indexes")
	}
	return c.Check()
}
