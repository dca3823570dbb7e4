//go:build linux

package sbatch

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/helper/detach"
	"github.com/fleet/fleet/internal/helper/notify"
	"github.com/fleet/fleet/internal/helper/peer"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/slurmlist"
)

// The news goes from the login node. A job's own node would keep its cards for that, may have no way out
// of the cluster, and is not there for a job that is cancelled while it waits.

// CommandWatcher is the process that protocol.CommandWatch leaves. Its stdin is the protocol.Watch, so the URL is on no disk.
const CommandWatcher = "watcher"

const (
	// watcherFile, in a group's folder, has the id of the news that is to be told. The watchers of earlier clients end.
	watcherFile = "watcher"

	// All users of a cluster share its controller, so it is asked ever more seldom.
	shortestPause, longestPause = time.Second, time.Minute
	listTimeout                 = 4 * time.Minute
	// submitTime is how long a client may take to submit the rest of a batch, once Slurm's queue has room.
	submitTime = 2 * time.Minute
)

// StartWatcher is the command protocol.CommandWatch.
func StartWatcher(dirs hostdir.Dirs, _ []string) error {
	client := protocol.Greet(os.Stdin, os.Stdout)
	watch, err := protocol.Receive[protocol.Watch](client)
	if err != nil {
		return err
	}
	err = startWatcher(dirs, watch)
	protocol.Send(client, protocol.Watching{Warnings: notify.Warnings(watch.News.To), Failure: protocol.FailureOf(err)})
	return nil
}

func startWatcher(dirs hostdir.Dirs, watch protocol.Watch) error {
	if err := detach.CheckSurvival(dirs.Login); err != nil {
		return err
	}
	input, err := json.Marshal(watch)
	if err != nil {
		return err
	}
	err = atomicfile.Write(path.Join(dirs.Projects(), watch.Group, watcherFile), 0o600, func(file io.Writer) error {
		_, err := io.WriteString(file, watch.News.ID)
		return err
	})
	if err != nil {
		return err
	}
	return detach.Run(dirs, detach.Command{Args: []string{CommandWatcher, watch.Group}, Input: input})
}

// Watch is CommandWatcher.
func Watch(dirs hostdir.Dirs, _ []string) error {
	var watch protocol.Watch
	if err := json.NewDecoder(os.Stdin).Decode(&watch); err != nil {
		return err
	}
	detach.CloseOutput()
	group := path.Join(dirs.Projects(), watch.Group)
	began, busyAt := time.Now(), time.Now()
	for isInCharge(group, watch.News.ID) {
		output, err := peer.Run(context.Background(), nil, string(watch.List), listTimeout)
		submissions, silence := slurmlist.Parse(output, "")
		ended, isBusy := endedTasks(watch.News, submissions)
		if isBusy || err != nil || silence != nil {
			busyAt = time.Now()
		} else if len(ended) == len(watch.News.Open) || time.Since(busyAt) > submitTime {
			tell(watch, ended, group)
			break
		}
		time.Sleep(min(max(time.Since(began)/10, shortestPause), longestPause))
	}
	return nil
}

// isInCharge is false once a later client has left a watcher, or clean has taken the submissions.
func isInCharge(group, id string) bool {
	current, err := os.ReadFile(path.Join(group, watcherFile))
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) // a file server may be back soon
	}
	return string(current) == id
}

// endedTasks returns the latest job of each open task that has been submitted, unless one has yet to end.
func endedTasks(news job.BatchNews, submissions []job.Submission) (ended []job.Job, isBusy bool) {
	latest := map[string]job.Job{}
	for _, submission := range submissions {
		for _, task := range submission.Tasks {
			if least, isOpen := news.Open[task.Key]; isOpen && submission.Number >= least {
				latest[task.Key] = task.Job
			}
		}
	}
	for _, j := range latest {
		if !j.State.Ended() {
			return nil, true
		}
		ended = append(ended, j)
	}
	return ended, false
}

func tell(watch protocol.Watch, ended []job.Job, group string) {
	to := watch.News.To
	if watch.IsBatch {
		var seen job.Tally
		for _, j := range ended {
			seen.Count(j.State)
		}
		notify.Send(to, notify.BatchEnded(watch.News, seen), notify.AppendTo(path.Join(group, "news.log")))
		return
	}
	for _, j := range ended {
		addToLog := notify.AppendTo(path.Join(group, "1", "logs", "0"))
		notify.Send(to, notify.JobEnded(j, to.Host), func(line string) { addToLog("fleet: " + line) })
	}
}
