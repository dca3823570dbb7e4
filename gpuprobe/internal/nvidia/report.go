package nvidia

import (
	"strings"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
)

// reportHeading returns the bus of the GPU whose part of nvidia-smi -q begins with this line, or "".
func reportHeading(line string) string {
	bus, isHeading := strings.CutPrefix(line, "GPU ")
	if !isHeading {
		return ""
	}
	return driver.BusAddress(bus)
}

// reportField splits a line of nvidia-smi -q. The key is in lower case, since it has both "instance" and "Instance".
func reportField(line string) (key, value string) {
	key, value, _ = strings.Cut(line, ":")
	return strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
}

func mebibytes(value string) *int { return driver.Number(strings.TrimSuffix(value, "MiB")) }

// An instance tells the slices of one GPU apart. Its numbers are not their indexes.
type instance struct{ gpu, compute string }

// read takes a field of the report, if it is one of the two.
func (i *instance) read(key, value string) {
	switch key {
	case "gpu instance id":
		i.gpu = value
	case "compute instance id":
		i.compute = value
	}
}
