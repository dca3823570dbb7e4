package hosts

import (
	"context"
	"strings"

	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

// Facts are what a script printed as lines of "name value".
type Facts []string

// AskFacts runs a script that prints Facts.
func AskFacts(ctx context.Context, conn *remote.Conn, script sh.Script) (Facts, error) {
	output, err := conn.Run(ctx, script)
	return strings.Split(string(output), "\n"), err
}

// All returns the values of every line with that name.
func (f Facts) All(name string) (values []string) {
	for _, line := range f {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

// First returns the first value of that name, or "".
func (f Facts) First(name string) string {
	if values := f.All(name); len(values) > 0 {
		return values[0]
	}
	return ""
}
