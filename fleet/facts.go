package fleet

import (
	"context"
	"strings"

	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

// A facts is what a script printed as lines of "name value".
type facts []string

func askFacts(ctx context.Context, conn *remote.Conn, script sh.Script) (facts, error) {
	output, err := conn.Run(ctx, script)
	return strings.Split(string(output), "\n"), err
}

func (f facts) all(name string) (values []string) {
	for _, line := range f {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

func (f facts) first(name string) string { return append(f.all(name), "")[0] }
