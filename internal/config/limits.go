package config

import (
	"fmt"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
)

// DefaultLoadLimit is the CPU load and memory use, in per cent, past which a host is passed over.
const DefaultLoadLimit = 80

// Load returns the limits on a host's load, with their defaults.
func (l Limits) Load() gpuprobe.Limits {
	limits := gpuprobe.Limits{CPU: DefaultLoadLimit, Memory: DefaultLoadLimit}
	if l.CPU != nil {
		limits.CPU = *l.CPU
	}
	if l.Memory != nil {
		limits.Memory = *l.Memory
	}
	return limits
}

// CheckCards refuses a command that would take more cards than MaxGPUs.
func (l Limits) CheckCards(cards int) error {
	if l.MaxGPUs > 0 && cards > l.MaxGPUs {
		return hint.Usage(fmt.Errorf("this takes %d cards, and max_gpus allows %d", cards, l.MaxGPUs),
			"ask for fewer, or raise max_gpus under [limits] in fleet.toml")
	}
	return nil
}

// DefaultMaxUpload is the most bytes that a run or a batch uploads unasked.
const DefaultMaxUpload = 1_000_000_000
