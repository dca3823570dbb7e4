package hosts

import (
	"context"
	"strings"

	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

// A Facts is what a script printed as lines of "name value".
type Facts []string

func AskFacts(ctx context.Context, conn *remote.Conn, script sh.Script) (Facts, error) {
	output, err := conn.Run(ctx, script)
	return strings.Split(string(output), "\n"), err
}

func (f Facts) All(name string) (values []string) {
	for _, line := range f {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

func (f Facts) First(name string) string { return append(f.All(name), "")[0] }
