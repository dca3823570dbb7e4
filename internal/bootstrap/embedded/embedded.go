// Package embedded holds the helpers that a build has put into fleet. Only fleet's main imports it.
package embedded

import (
	"embed"
	"io/fs"
)

//go:embed helpers
var files embed.FS

// Helpers returns the folder of packed helpers. It has none after a plain go build or go install.
func Helpers() fs.FS {
	helpers, _ := fs.Sub(files, "helpers") // fails only for an invalid name
	return helpers
}
