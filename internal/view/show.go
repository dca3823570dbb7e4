package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/batch"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/records"
	"github.com/fleet/fleet/internal/report"
)

// facts are the lines of 'show': a label and its text.
type facts [][2]string

// add leaves out what has no text. Further lines of it go below the first.
func (f *facts) add(label string, lines ...string) {
	for _, line := range lines {
		if line != "" {
			*f = append(*f, [2]string{label, line})
			label = ""
		}
	}
}

// Show writes all that is known of a job.
func (t *Terminal) Show(e records.Entry) {
	t.endProgress()
	t.report.Job = report.NewShown(e)
	if t.JSON {
		return
	}
	var f facts
	f.addRun(e)
	if spec := e.Spec(); spec != nil {
		f.addCommand(*spec)
		f.addCode(e)
		f.addEnvironment(*spec, e.Record.Variables)
		f.add("asked for", request(*spec))
	} else {
		f.add("image", e.Job.Image)
		f.add("record", "none: a rollout has none, nor has a job of an earlier fleet")
	}
	var text strings.Builder
	for _, fact := range f {
		text.WriteString(t.out.paint(dim, fmt.Sprintf("%-13s", fact[0])) + printable(fact[1]) + "\n")
	}
	t.write(t.out, text.String())
}

// Patch writes a job's uncommitted changes: for a pipe as they are.
func (t *Terminal) Patch(patch []byte) {
	t.endProgress()
	for line := range strings.Lines(string(patch)) {
		t.write(t.out, t.out.hostText(strings.TrimSuffix(line, "\n"))+"\n")
	}
}

func (f *facts) addRun(e records.Entry) {
	j, last := e.Job, e.LastAttempt()
	f.add("job", j.Name+", "+j.ID)
	state := string(j.State)
	if j.ExitCode != nil {
		state += ", exit code " + strconv.Itoa(*j.ExitCode)
	}
	f.add("state", strings.TrimSuffix(state+": "+e.Reason(), ": "))
	f.add("project", j.Project)
	f.add("host", hostFact(e))
	var cards []string
	for _, card := range last.Cards {
		cards = append(cards, fmt.Sprintf("%d: %s, %s, driver %s", card.Index, card.Model, card.UUID, orDash(card.Driver)))
	}
	if len(cards) == 0 {
		cards = []string{foldNumbers(j.GPUs, 0)}
	}
	f.add("cards", cards...)
	f.add("use", useOfCards(last))
	f.addCharts(last.Timeline)
	if spec := e.Spec(); spec != nil {
		f.add("little used", waste(last.Use, spec.Needs)...)
	}
	f.add("submitted", report.Timestamp(j.Created))
	f.add("started", report.Timestamp(j.Started))
	if took := runningTime(j); took != "" && j.State.Ended() {
		f.add("ended", report.Timestamp(j.Ended)+", after "+took)
	}
	if e.Record != nil && len(e.Record.Attempts) > 1 {
		var earlier []string
		for _, a := range e.Record.Attempts[:len(e.Record.Attempts)-1] {
			earlier = append(earlier, attemptFact(a))
		}
		f.add("earlier", earlier...)
	}
}

func hostFact(e records.Entry) string {
	own := e.LastAttempt().Host
	text := cmp.Or(e.Host, own)
	if own != "" && own != text {
		text += ", on " + own
	}
	if s := e.Job.Scheduled; s != nil && s.ID != "" {
		text += ", as " + s.Scheduler + "'s job " + s.ID
	}
	if node := e.Job.Node; node != nil {
		text += fmt.Sprintf(", rank %d of %s", node.Rank, strings.Join(node.Hosts, ","))
	}
	return text
}

func useOfCards(a job.Attempt) string {
	var parts []string
	if a.Utilization != nil {
		parts = append(parts, fmt.Sprintf("%d%% on average", *a.Utilization))
	}
	if a.PeakMemoryMiB > 0 {
		parts = append(parts, fmt.Sprintf("at most %d MiB", a.PeakMemoryMiB))
	}
	if len(parts) == 0 && len(a.Cards) > 0 && a.Exit != nil {
		return "not sampled"
	}
	return strings.Join(parts, ", ")
}

func attemptFact(a job.Attempt) string {
	text := report.Timestamp(a.Started) + " on " + a.Host
	if a.Exit != nil && !a.Exit.Lost {
		text += ", exit code " + strconv.Itoa(a.Exit.Code)
	}
	return text + ": " + records.ReasonOf(a)
}

func (f *facts) addCommand(spec job.Spec) {
	command := batch.QuoteWords(spec.Command)
	if spec.Runtime == job.RuntimeProcess && len(spec.Command) == 1 {
		command = spec.Command[0]
	}
	if c := spec.Compose; c != nil && command == "" && c.Made.Script != "" {
		command = "the script " + batch.QuoteWords(append([]string{c.Made.Script}, c.Made.Args...))
	} else if c != nil && command == "" {
		command = batch.QuoteWords(c.Made.Args)
	}
	f.add("command", strings.Split(cmp.Or(command, "the container's own"), "\n")...)
	if dir := spec.StartsIn(); dir != "." {
		f.add("in", dir)
	}
	if task := spec.ShellTask(); task != nil {
		f.add("task", string(task.Name))
		var values []string
		for _, value := range task.Values {
			values = append(values, value.Name+" = "+string(value.Value))
		}
		f.add("values", strings.Join(values, ", "))
	}
	if spec.Rerun != nil {
		f.add("rerun of", spec.Rerun.Of)
	}
}

func (f *facts) addCode(e records.Entry) {
	stage := e.Spec().Stage
	if stage == nil {
		f.add("code", "nothing was uploaded")
		return
	}
	f.add("code", stage.Code)
	git := stage.Git
	if git == nil {
		f.add("commit", "none")
		return
	}
	f.add("commit", strings.TrimSuffix(git.Commit+" on "+git.Branch, " on "))
	var changes []string
	switch {
	case git.Changed > 0 && e.Patch != nil:
		changes = append(changes, Count(git.Changed, "file")+" differed from the commit; --patch prints how")
	case git.Changed > 0:
		changes = append(changes, Count(git.Changed, "file")+" differed from the commit, and the patch is gone")
	}
	if len(git.LeftOut) > 0 {
		changes = append(changes, "changed, and too large or too private for the patch: "+strings.Join(git.LeftOut, ", "))
	}
	if git.Incomplete != "" {
		changes = append(changes, "more may have changed: "+git.Incomplete)
	}
	if len(changes) == 0 {
		changes = []string{"none"}
	}
	f.add("changes", changes...)
}

func (f *facts) addEnvironment(spec job.Spec, variables []string) {
	if c := spec.Container; c != nil {
		f.add("image", strings.Join(slices.Compact([]string{cmp.Or(c.ImageName, c.Image), cmp.Or(c.ImageID, c.Image)}), ", "))
		f.add("engine", spec.Runtime)
	}
	if c := spec.Compose; c != nil {
		f.add("service", fmt.Sprintf("%s of %s, %s", c.Made.Service, strings.Join(c.Made.Files, " and "), c.Made.Digest))
		f.add("image", c.Image)
	}
	if e := spec.Environment; e != nil && e.Recipe != nil {
		f.add("environment", cmp.Or(e.Recipe.From, "setup")+", "+e.Recipe.ID)
	} else if e != nil {
		f.add("environment", "modules and source alone")
	}
	var data []string
	for _, folder := range spec.Data {
		data = append(data, folder.Name+" = "+folder.Path)
	}
	f.add("data", data...)
	f.add("variables", strings.Join(variables, ", "))
}

func request(spec job.Spec) string {
	needs := spec.Needs
	parts := []string{Count(needs.GPUs, "GPU")}
	addIf := func(isSet bool, text string) {
		if isSet {
			parts = append(parts, text)
		}
	}
	addIf(needs.Model != "", "model "+needs.Model)
	addIf(needs.MemoryMiB > 0, fmt.Sprintf("with %d MiB", needs.MemoryMiB))
	addIf(needs.ShareMiB > 0, fmt.Sprintf("a share of %d MiB", needs.ShareMiB))
	addIf(spec.Priority != job.Normal, "priority "+spec.Priority.String())
	addIf(spec.Timeout > 0, "a time-out of "+spec.Timeout.Round(time.Second).String())
	addIf(spec.IdleTimeout > 0, "an idle time-out of "+spec.IdleTimeout.Round(time.Second).String())
	addIf(spec.Retries > 0, "retries "+strconv.Itoa(spec.Retries))
	if s := spec.Scheduling; s != nil {
		addIf(s.Nodes > 0, "on "+Count(s.Nodes, "node"))
		addIf(s.Partition != "", "partition "+s.Partition)
		addIf(s.Time != "", "time "+s.Time)
		addIf(len(s.Modules) > 0, "modules "+strings.Join(s.Modules, " "))
		addIf(len(s.Flags) > 0, strings.Join(s.Flags, " "))
	}
	return strings.Join(parts, ", ")
}
