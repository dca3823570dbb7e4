package workspace

import (
	"context"
	"io"
	"path"
	"strings"

	"github.com/fleet/fleet/internal/helper/protocol"
)

// MakeEnvironment returns the folder of an environment, which the host makes from the frozen files unless it has it.
func (s *Stage) MakeEnvironment(ctx context.Context, wanted protocol.Environment, log io.Writer) (dir string, err error) {
	err = s.helper.do(ctx, call{name: "making the environment", order: protocol.Order{Environment: &wanted}, log: log})
	return s.folders.EnvironmentDir(wanted.ID), err
}

// cleanEnvironments removes those that no remaining deploy or job names.
func (c *cleaner) cleanEnvironments(ctx context.Context) error {
	needed := map[string]bool{}
	for _, d := range c.deploys {
		needed[d.environment] = needed[d.environment] || !c.released[d]
	}
	var unused []string
	for id := range c.environments {
		if !needed[id] && !c.inUse.overlaps(path.Join(c.dir, "environments", id)) {
			unused = append(unused, id)
		}
	}

	removed := unused
	var err error
	if len(unused) > 0 && !c.DryRun {
		var output []byte
		output, err = c.run(ctx, "clean", `lock_project || exit 0; remove_environments "$@"`, unused...)
		removed = strings.Fields(string(output))
	}
	for _, id := range removed {
		if c.environments[id] {
			c.cleaned.Environments++
		}
	}
	return err
}
