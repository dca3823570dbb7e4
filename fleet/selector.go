package fleet

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

// A Selector picks jobs. The zero value picks all of the user's own.
type Selector struct {
	// Patterns are names, globs on whole names, job ids or their beginnings, or services of this project.
	Patterns []string
	Script   string  // only the jobs of this script
	States   []State // only the jobs in one of these
	AllUsers bool
}

// Check returns a usage error for a pattern that is not a glob.
func (s Selector) Check() error {
	for _, pattern := range s.Patterns {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return hint.Usage(fmt.Errorf("%q is not a name or a glob", pattern), "name jobs as in train or 'alice_train_*'")
		}
	}
	return nil
}

func (s Selector) matches(j Job, project string) bool {
	switch {
	case !j.Mine && !s.AllUsers:
		return false
	case s.Script != "" && j.Script != strings.TrimSuffix(s.Script, ".py"):
		return false
	case len(s.States) > 0 && !slices.Contains(s.States, j.State):
		return false
	case len(s.Patterns) == 0:
		return true
	}
	return slices.ContainsFunc(s.Patterns, func(pattern string) bool { return meaningOf(pattern, j, project) != "" })
}

// meaningOf returns "" if pattern does not match j. Otherwise it returns what the user must
// have meant for j to be among it: a whole service, all that a glob matches, or one launch.
func meaningOf(pattern string, j Job, project string) string {
	matchesName, _ := path.Match(pattern, j.Name) // a broken pattern matches nothing
	switch {
	// The fabfile's containers do not say which project they are of.
	case pattern == j.Service && (j.Project == project || !j.Managed):
		return "service"
	case pattern == j.Name:
		return "launch " + j.LaunchID()
	case matchesName:
		return "glob"
	case pattern == j.ID, len(pattern) >= job.ShortIDLength && strings.HasPrefix(j.ID, pattern):
		return "job " + j.ID
	case j.Slurm != nil && pattern == j.Slurm.ID:
		return "job " + j.ID
	}
	return ""
}

// Ambiguous returns the first of patterns that could mean different things among the listed
// jobs, such as a name that two separate runs have, and the jobs that it matches. It returns "" if none could.
func (f *Fleet) Ambiguous(patterns []string, listed []Result[[]Job]) (string, []Result[[]Job]) {
	for _, pattern := range patterns {
		meanings := map[string]bool{}
		matched := slices.Clone(listed)
		for i, result := range listed {
			matched[i].Value = nil
			for _, j := range result.Value {
				if meaning := meaningOf(pattern, j, f.config.Project); meaning != "" {
					meanings[meaning] = true
					matched[i].Value = append(matched[i].Value, j)
				}
			}
		}
		if len(meanings) > 1 {
			return pattern, matched
		}
	}
	return "", nil
}
