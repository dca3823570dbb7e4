// Package bare lists and stops the jobs that run as plain processes of the login, with no Docker.
package bare

import _ "embed"

//go:embed processes.sh
var processesLibrary string
