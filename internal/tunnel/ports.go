package tunnel

import (
	"cmp"
	"slices"

	"github.com/fleet/fleet/internal/container"
)

// choosePorts returns the port that was asked for, or for 0 the declared ones and then $FLEET_PORT, which is 0 in a job that has none.
func choosePorts(declared []container.Port, fleetPort, asked int) []container.Port {
	wanted := cmp.Or(asked, fleetPort)
	i := slices.IndexFunc(declared, func(p container.Port) bool { return p.Container == wanted || p.Listening == wanted })
	undeclared := container.Port{PortPair: container.PortPair{Wanted: wanted, Container: wanted}, Listening: wanted}
	switch {
	case asked != 0 && i >= 0:
		return declared[i : i+1]
	case asked != 0:
		return []container.Port{undeclared}
	case fleetPort != 0 && i < 0:
		return append(slices.Clip(declared), undeclared)
	}
	return declared
}
