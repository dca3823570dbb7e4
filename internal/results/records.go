package results

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/mirror"
	"github.com/fleet/fleet/internal/records"
	"github.com/fleet/fleet/internal/workspace"
)

func recordName(j job.Job, extension string) string {
	return path.Join(records.SavedFolder, j.ID+extension)
}

// endStamp marks what a job has left at its end, which need not be read twice. It is "" until then.
func endStamp(j job.Job) string {
	if !j.State.Ended() || j.Ended.IsZero() {
		return ""
	}
	return "ended " + j.Ended.UTC().Format(time.RFC3339Nano)
}

// saveRecords keeps the records of jobs among their host's results, for what they wrote elsewhere than in $FLEET_OUT.
func saveRecords(ctx context.Context, h *hosts.Host, conn hostconn.Host, jobs []job.Job, to *mirror.Folder) error {
	var due []job.Job
	for _, j := range jobctl.Outcomes([]hosts.Result[[]job.Job]{{Value: jobs}}) {
		isTask := slices.ContainsFunc(j.Folders, workspace.IsTaskFolder)
		if job.IsID(j.ID) && !isTask && !to.Has(recordName(j.Job, ".json"), endStamp(j.Job)) {
			due = append(due, j.Job)
		}
	}
	entries, err := records.Read(ctx, conn, due)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(syncsAtOnce)
	setAside := make([][]string, len(entries))
	for i, e := range entries {
		if e.Spec() != nil && e.Spec().Task == nil {
			group.Go(func() (err error) {
				setAside[i], err = saveRecord(e, to)
				return err
			})
		}
	}
	err = group.Wait()
	warnOfFiles(h, setAsideWarning, slices.Concat(setAside...))
	return err
}

// saveRecord writes the record last, since that marks both as saved.
func saveRecord(e records.Entry, to *mirror.Folder) (setAside []string, err error) {
	e.Record.State, e.Record.Note = e.Job.State, e.Job.Note
	var record strings.Builder
	encoder := json.NewEncoder(&record)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e.Record); err != nil {
		return nil, err
	}
	stamp := endStamp(e.Job)
	if e.LastAttempt().Exit == nil { // a container ends a moment before its record does
		stamp = ""
	}
	files := []struct{ extension, text string }{{".patch", string(e.Patch)}, {".json", record.String()}}
	for _, file := range files {
		if file.text == "" {
			continue
		}
		draft := to.NewDraft(recordName(e.Job, file.extension), stamp)
		draft.AddLine(strings.TrimSuffix(file.text, "\n"))
		renamed, err := draft.Keep()
		if err != nil {
			return setAside, err
		}
		if renamed != "" {
			setAside = append(setAside, renamed)
		}
	}
	return setAside, nil
}
