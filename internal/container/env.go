package container

import (
	"strings"
	"unicode/utf8"
)

// FitsEnvFile reports whether a line of Docker's --env-file can hold value.
func FitsEnvFile(value string) bool {
	return len(value) < 60_000 && utf8.ValidString(value) && !strings.ContainsAny(value, "\r\n")
}
