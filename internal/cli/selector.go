package cli

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/view"
)

const aboutJobs = `JOBS are names, ids, globs such as 'alice_*', or services of this project.`

const allUsersHint = "--all-users includes other people's jobs"

type jobList = []hosts.Result[[]job.Job]

func scriptFlag(to *string) cli.Flag {
	return textFlag("script", "", "only the jobs of script `NAME`", to)
}

func selectorFlags(s *jobctl.Selector) []cli.Flag {
	return []cli.Flag{scriptFlag(&s.Script), boolFlag("all-users", "", "include other people's jobs", &s.AllUsers)}
}

func stateFlag(to *[]job.State) cli.Flag {
	return &cli.StringSliceFlag{
		Name: "state", Usage: "only the jobs in `STATE`: running, pending, done, failed, stopped or unknown; several with commas",
		Action: func(_ *cli.Context, values []string) error {
			for word := range strings.SplitSeq(strings.Join(values, ","), ",") {
				state := job.State(strings.ToLower(strings.TrimSpace(word)))
				if !slices.Contains(job.States, state) {
					return hint.Usage(fmt.Errorf("--state cannot be %q", word), "give running, pending, done, failed, stopped or unknown")
				}
				*to = append(*to, state)
			}
			return nil
		},
	}
}

func yesFlag(to *bool) cli.Flag { return boolFlag("yes", "y", "do not ask", to) }

// withJobs is withPool for a command that takes JOBS, which it puts in selector.
func (a *app) withJobs(ctx context.Context, selector *jobctl.Selector, patterns []string, work func(*hosts.Pool) error) error {
	if err := checkPatterns(patterns); err != nil {
		return err
	}
	selector.Patterns = patterns
	return a.withPool(ctx, work)
}

// nearMiss says what a selector that picked none of all may have been meant to pick, or "".
func nearMiss(s jobctl.Selector, all jobList) string {
	var names, scripts []string
	for _, result := range all {
		for _, j := range result.Value {
			byName, _ := path.Match(s.Patterns[0], j.Name) // the patterns were checked
			named := byName || s.Patterns[0] == j.Service
			switch {
			case !j.Mine && !s.AllUsers:
				if byName {
					return j.Name + " is not yours; " + allUsersHint
				}
			case named && s.Script != "" && j.Script != strings.TrimSuffix(s.Script, ".py"):
				scripts = append(scripts, j.Script)
			case named:
				return fmt.Sprintf("%s is a job of the project %s; run this in its folder, or give that name", j.Name, j.Project)
			default:
				names = append(names, j.Name, j.Service)
			}
		}
	}
	distinct := func(words []string) []string {
		return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(words))), func(word string) bool { return word == "" })
	}
	scripts = distinct(scripts)
	if len(scripts) > 0 {
		return didYouMean("--script ", scripts)
	}
	similar := similarNames(s.Patterns[0], distinct(names))
	switch {
	case len(similar) > 1:
		return fmt.Sprintf("give the whole name; did you mean '%s*'?", s.Patterns[0])
	case len(similar) == 1:
		return didYouMean("", similar)
	}
	return ""
}

func checkPatterns(patterns []string) error {
	for i := 1; i < len(patterns); i++ {
		// "stop train on gpu1" must not stop train on every host.
		if word := patterns[i-1]; word == "on" || word == "excluding" {
			return hint.Usage(fmt.Errorf("'%s %s' comes after the command", word, patterns[i]),
				"hosts come first: fleet %s %s COMMAND", word, patterns[i])
		}
	}
	return jobctl.Selector{Patterns: patterns}.Check()
}

func countJobs(listed jobList, counts func(job.Job) bool) int {
	return len(view.WholeJobs(keepJobs(listed, counts)))
}

func keepJobs(listed jobList, keep func(job.Job) bool) jobList {
	kept := slices.Clone(listed)
	for i := range kept {
		kept[i].Value = lists.Filter(kept[i].Value, keep)
	}
	return kept
}

func anyJob(job.Job) bool   { return true }
func isLive(j job.Job) bool { return !j.State.Ended() }

func hasJobs(r hosts.Result[[]job.Job]) bool { return len(r.Value) > 0 }

// noMatch reports the hosts, and explains why no job was picked.
func (a *app) noMatch(ctx context.Context, pool *hosts.Pool, selector jobctl.Selector, listed jobList) error {
	a.term.RecordJobs(listed)
	if !slices.ContainsFunc(listed, func(r hosts.Result[[]job.Job]) bool { return r.Status == hosts.OK }) {
		return nil // no host could say, and each has said why
	}
	if len(selector.Patterns) == 0 {
		return hint.With(errors.New("no job of yours was found"), "'fleet ps' lists yours, and with --all-users everybody's")
	}
	err := noJobMatches(selector.Patterns)
	if len(selector.States) > 0 || slices.ContainsFunc(listed, func(r hosts.Result[[]job.Job]) bool { return r.Err != nil }) {
		return err
	}
	if next := nearMiss(selector, jobctl.Jobs(ctx, pool, jobctl.Selector{AllUsers: true})); next != "" {
		return hint.With(err, "%s", next)
	}
	return err
}

var errNoJobMatches = errors.New("no job matches")

func noJobMatches(patterns []string) error {
	return hint.With(fmt.Errorf("%w %s", errNoJobMatches, strings.Join(patterns, " ")),
		"'fleet ps' lists yours; name them by service, as in 'train --script fit', or by a glob, as in 'alice_train_*'")
}
