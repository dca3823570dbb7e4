package view

import (
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/results"
)

// Cleaned shows what was removed from each host.
func (t *Terminal) Cleaned(outcomes []hosts.Result[results.Cleaned], options results.CleanOptions) {
	t.report.DryRun = options.DryRun
	tab := table{header: []string{"HOST", "UPLOADS", "RESULTS", "JOBS"}, right: map[int]bool{1: true, 2: true}}
	var total results.Cleaned
	for _, result := range outcomes {
		c := result.Value
		var names []string
		for _, j := range c.Jobs {
			names = append(names, j.Name)
		}
		if len(c.Jobs)+c.Uploads+c.Results > 0 {
			tab.add(cell{result.Host, bold}, number(c.Uploads), number(c.Results), cell{text: strings.Join(names, " ")})
		}
		total.Jobs = append(total.Jobs, c.Jobs...)
		total.Uploads += c.Uploads
		total.Environments += c.Environments
		total.Results += c.Results
		total.OtherProjects += c.OtherProjects
	}
	t.printTable(&tab)
	record(t, outcomes, report.NewCleaned)
	jobs := len(WholeJobs([]hosts.Result[[]job.Job]{{Value: total.Jobs}}))
	summary := fmt.Sprintf("%s %s and %s", tense(options.DryRun, "removed", "remove"), Count(jobs, "ended job"),
		Count(total.Uploads, "uploaded file"))
	if total.Environments > 0 {
		summary += ", and " + Count(total.Environments, "environment")
	}
	if total.Results > 0 {
		summary += ", and " + Count(total.Results, "file") + " that jobs wrote"
	}
	t.printSummary(summary)
	t.noteWhatStays(outcomes, options)
	if total.OtherProjects > 0 {
		t.Note("left %s of your other projects; --all-projects removes those too", Count(total.OtherProjects, "ended job"))
	}
}

func (t *Terminal) noteWhatStays(outcomes []hosts.Result[results.Cleaned], options results.CleanOptions) {
	var logDirs []string
	for _, result := range outcomes {
		if dir := result.Value.LogsDir; dir != "" {
			logDirs = append(logDirs, shortPath(dir))
		}
	}
	if len(logDirs) > 0 {
		t.Note("their logs are in %s", someOf(logDirs))
	}
	if options.Force && options.DryRun {
		t.NeverFetched(outcomes)
	}
	for _, result := range outcomes {
		if unfetched := result.Value.Unfetched; len(unfetched) > 0 && !options.Force {
			t.Warn(fmt.Sprintf("%s: the last copy of %s stays; 'docker cp' or 'podman cp' gets a file out of a container, and --yes removes it",
				result.Host, someOf(unfetched)))
		}
	}
}

// NeverFetched names what a clean would remove the last copy of.
func (t *Terminal) NeverFetched(outcomes []hosts.Result[results.Cleaned]) {
	for _, result := range outcomes {
		if unfetched := result.Value.Unfetched; len(unfetched) > 0 {
			t.Note("%s has the last copy of %s, never fetched: %s", result.Host, Count(len(unfetched), "file"), someOf(unfetched))
		}
	}
}

// someOf lists the first few names.
func someOf(names []string) string { return lists.JoinFirst(names, 3) }
