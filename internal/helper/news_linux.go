package helper

import (
	"os"
	"path"

	"github.com/fleet/fleet/internal/helper/joblog"
	"github.com/fleet/fleet/internal/helper/notify"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// sendNews tells that a job has ended for good. Of the ranks of a job, the first always tells, and any other if it has failed.
func sendNews(dirs hostdir.Dirs, to job.Notify, ended job.Job) {
	if ended.Node != nil && ended.Node.Rank > 0 && ended.State != job.Failed {
		return
	}
	notify.Send(to, notify.JobEnded(ended, to.Host), func(line string) {
		if ended.Kind == job.KindContainer && ended.Handle != "" {
			noteAfterContainer(dirs, ended.Handle, line)
		} else if log, err := joblog.Create(dirs.Job(ended.ID)); err == nil { // else the job has been cleaned away
			log.Note(line)
			log.Close()
		}
	})
}

// sendWarning leaves it to the news of the job's end to log what is wrong with the address.
func sendWarning(to job.Notify, spec job.Spec, warning string) {
	notify.Send(to, notify.JobWarned(spec.Job(), to.Host, warning), func(string) {})
}

// noteAfterContainer keeps a line for logs to add, since Docker's own log takes none.
func noteAfterContainer(dirs hostdir.Dirs, containerID, line string) {
	name := dirs.LogStart(containerID) + ".end"
	if os.MkdirAll(path.Dir(name), 0o700) == nil { // else there is nowhere to tell
		notify.AppendTo(name)("fleet: " + line)
	}
}
