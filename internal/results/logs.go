package results

import (
	"cmp"
	"context"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/mirror"
	"github.com/fleet/fleet/remote"
)

const (
	// logsFolder lies among a host's results.
	logsFolder = "fleet-logs"
	// syncsAtOnce lets a disk commit many small files together.
	syncsAtOnce = 16
)

// logName does not use the job's name, which changes when a newer job takes it.
func logName(j job.Job) string {
	return path.Join(logsFolder, hosts.FileName(strings.TrimSuffix(j.Service+"_"+j.Script, "_")+"-"+j.ID+".log"))
}

// logStamp spares a second reading of an ended container's log, which costs a call of docker.
func logStamp(j job.Job) string {
	if !isContainer(j) {
		return ""
	}
	return endStamp(j)
}

// A logSaver keeps the logs of a host's jobs among its results.
type logSaver struct {
	to   *mirror.Folder
	read func(jobs []job.Job, emit func(hostconn.LogLine)) error
	warn func(setAside string)
}

// saveLogs returns how many of the jobs' logs are now in the folder. Their records go along.
func saveLogs(ctx context.Context, h *hosts.Host, conn hostconn.Host, jobs []job.Job, to *mirror.Folder) (int, error) {
	saver := logSaver{
		to: to,
		read: func(jobs []job.Job, emit func(hostconn.LogLine)) error {
			return h.Backend.Logs(ctx, conn, jobs, hostconn.LogOptions{Tail: -1}, emit)
		},
		warn: func(setAside string) { warnOfFiles(h, setAsideWarning, []string{setAside}) },
	}
	due := lists.Filter(jobs, func(j job.Job) bool { return !to.Has(logName(j), logStamp(j)) })
	saved, err := saver.save(ctx, due)
	if err == nil {
		err = saveRecords(ctx, h, conn, jobs, to)
	}
	return len(jobs) - len(due) + saved, err
}

// save reads all the logs at once. If that fails, it halves the jobs until it has found the logs that cannot be read.
func (s logSaver) save(ctx context.Context, jobs []job.Job) (saved int, err error) {
	if len(jobs) == 0 {
		return 0, nil
	}
	drafts, err := s.draft(jobs)
	if err == nil {
		return s.keep(drafts)
	}
	if len(jobs) == 1 || remote.IsUnreachable(err) || ctx.Err() != nil {
		return 0, err
	}
	saved, err = s.save(ctx, jobs[:len(jobs)/2])
	if remote.IsUnreachable(err) {
		return saved, err
	}
	more, moreErr := s.save(ctx, jobs[len(jobs)/2:])
	return saved + more, cmp.Or(err, moreErr)
}

// draft returns whole logs by the jobs' handles, or none.
func (s logSaver) draft(jobs []job.Job) (map[string]*mirror.Draft, error) {
	drafts := map[string]*mirror.Draft{}
	for _, j := range jobs {
		drafts[j.Handle] = s.to.NewDraft(logName(j), logStamp(j))
	}
	current := drafts[jobs[0].Handle]
	err := s.read(jobs, func(line hostconn.LogLine) {
		if next := drafts[line.Job.Handle]; next != current {
			current.Pause()
			current = next
		}
		current.AddLine(line.Text)
	})
	if err != nil {
		for _, draft := range drafts {
			draft.Discard()
		}
		return nil, err
	}
	return drafts, nil
}

func (s logSaver) keep(drafts map[string]*mirror.Draft) (saved int, err error) {
	var group errgroup.Group
	group.SetLimit(syncsAtOnce)
	kept := make(chan string, len(drafts)) // for each, what it has set aside
	for _, draft := range drafts {
		group.Go(func() error {
			setAside, err := draft.Keep()
			if err == nil {
				kept <- setAside
			}
			return err
		})
	}
	err = group.Wait()
	close(kept)
	for setAside := range kept {
		saved++
		if setAside != "" {
			s.warn(setAside)
		}
	}
	return saved, err
}
