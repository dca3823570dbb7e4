package config

import (
	"time"

	"github.com/fleet/fleet/internal/units"
)

const (
	keepKey      = "keep_connections"
	keepVariable = "FLEET_KEEP_CONNECTIONS"
	keepHint     = `give a time such as "30m", or "0" to keep none`
	defaultKeep  = 10 * time.Minute
)

// KeepFor returns how long a login stays open after its last use.
func (c *Config) KeepFor() time.Duration {
	keepFor, _ := c.parseKeep() // Load has checked it
	return keepFor
}

func (c *Config) parseKeep() (time.Duration, error) {
	switch c.Keep {
	case "":
		return defaultKeep, nil
	case "0":
		return 0, nil
	}
	return units.ParseDuration(c.Keep)
}
