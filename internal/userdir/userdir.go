// Package userdir names the folder of the user's own files for fleet.
package userdir

import (
	"os"
	"path/filepath"
)

// Path returns the absolute path of name in ~/.config/fleet, or in what XDG_CONFIG_HOME puts in its place.
func Path(name string) (string, error) {
	config := os.Getenv("XDG_CONFIG_HOME")
	if config == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		config = filepath.Join(home, ".config")
	}
	return filepath.Abs(filepath.Join(config, "fleet", name))
}
