package jobctl

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// A Selector picks jobs. The zero value picks all of the user's own.
type Selector struct {
	// Patterns are names, globs on whole names, job ids or their beginnings, or services of this project.
	Patterns []string
	Script   string      // only the jobs of this script
	States   []job.State // only the jobs in one of these
	AllUsers bool
	// FormerNames also picks this project's ended jobs by the names that newer jobs took from them.
	FormerNames bool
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

// Filter returns those of jobs that s picks, for a user who is in project.
func (s Selector) Filter(jobs []job.Job, project string) []job.Job {
	return lists.Filter(jobs, func(j job.Job) bool { return s.matches(j, project) })
}

func (s Selector) matches(j job.Job, project string) bool {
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
	return slices.ContainsFunc(s.Patterns, func(pattern string) bool {
		return meaningOf(pattern, j, project) != "" || s.FormerNames && wasCalled(j, pattern, project)
	})
}

// wasCalled reports whether j is an ended job of the project that has or had that name.
func wasCalled(j job.Job, name, project string) bool {
	suffix, isRenamed := strings.CutPrefix(j.Name, name+".")
	return j.State.Ended() && j.Project == project && (j.Name == name || isRenamed && len(suffix) == job.ShortIDLength)
}

// meaningOf returns "" if pattern does not match j. Otherwise it says as what pattern matches: as a service, a glob,
// the name of one launch, or the id of one job.
func meaningOf(pattern string, j job.Job, project string) string {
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
	case j.Scheduled != nil && pattern == j.Scheduled.ID:
		return "job " + j.ID
	}
	return ""
}

// Ambiguous returns the first of patterns that is unsafe to stop by, or "", and the jobs among listed that it could mean.
// A name is unsafe if live jobs of separate launches have it, or if this project's job of that name has ended
// and another project's is live.
func Ambiguous(project string, patterns []string, listed []hosts.Result[[]job.Job]) (string, []hosts.Result[[]job.Job]) {
	for _, pattern := range patterns {
		isLiveMatch := func(j job.Job) bool { return !j.State.Ended() && meaningOf(pattern, j, project) != "" }
		meanings := map[string]bool{}
		var isLiveHere, wasHere bool
		for _, result := range listed {
			for _, j := range result.Value {
				if isLiveMatch(j) {
					meanings[meaningOf(pattern, j, project)] = true
					isLiveHere = isLiveHere || j.Project == project || !j.Managed
				}
				wasHere = wasHere || wasCalled(j, pattern, project)
			}
		}
		mayMeanEnded := len(meanings) == 1 && wasHere && !isLiveHere
		if len(meanings) < 2 && !mayMeanEnded {
			continue
		}
		matched := slices.Clone(listed)
		for i := range matched {
			matched[i].Value = lists.Filter(matched[i].Value, func(j job.Job) bool {
				return isLiveMatch(j) || mayMeanEnded && wasCalled(j, pattern, project)
			})
		}
		return pattern, matched
	}
	return "", nil
}
