package docker

import (
	"slices"
	"strings"
)

// Shorter values, such as 1 or true, would blank out half of any message.
const shortestSecret = 6

// RedactEnv takes the longer values of NAME=VALUE entries out of what a host printed.
func RedactEnv(text string, entries []string) string {
	var values []string
	for _, entry := range entries {
		_, value, _ := strings.Cut(entry, "=")
		values = append(values, value)
	}
	return Redact(text, values)
}

// Redact takes secrets out of text, except very short ones.
// Each line of a secret counts as one too, since a log is redacted a line at a time.
func Redact(text string, secrets []string) string {
	parts := slices.Clone(secrets)
	for _, secret := range secrets {
		if strings.Contains(secret, "\n") {
			parts = append(parts, strings.Split(secret, "\n")...)
		}
	}
	// The longest go first, or a user's name would break up the URL that also holds the password.
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	for _, part := range parts {
		if len(part) >= shortestSecret {
			text = strings.ReplaceAll(text, part, "***")
		}
	}
	return text
}
