package ranks

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

//go:embed await.sh
var awaitScript string

const reconnectInterval = time.Second

// Attach follows the ranks that a launch has started. It passes on each
// rank's output to the writers that output returns for it, and stops all ranks
// once one has failed or was stopped. It returns the ranks as they ended, and the
// index among them of the first that failed, else of one that was stopped, or -1.
//
// A rank whose host is out of reach is looked for as long as another is seen to run.
func Attach(ctx context.Context, pool *hosts.Pool, started []hosts.Result[[]job.Job],
	output func(host string, j job.Job) (stdout, stderr io.Writer),
) (ended []hosts.Result[[]job.Job], first int) {
	var (
		inSight   atomic.Int32
		followers []*follower
		all       sync.WaitGroup
	)
	stopping, stopAll := context.WithCancel(context.Background())
	defer stopAll()
	for _, h := range pool.Hosts {
		i := slices.IndexFunc(started, func(r hosts.Result[[]job.Job]) bool { return r.Host == h.Target.Name && len(r.Value) > 0 })
		if i >= 0 {
			stdout, stderr := output(h.Target.Name, started[i].Value[0])
			followers = append(followers, &follower{
				Host: h, index: i, job: started[i].Value[0],
				stdout: replayed{to: stdout}, stderr: replayed{to: stderr},
				stopping: stopping, stopAll: stopAll,
			})
			inSight.Add(1)
		}
	}
	ended = slices.Clone(started)
	for _, f := range followers {
		all.Go(func() {
			err := f.follow(ctx, &inSight)
			ended[f.index] = hosts.ResultOf(ctx, f.Host, []job.Job{f.job}, err)
		})
	}
	all.Wait()

	followers = lists.Filter(followers, func(f *follower) bool { return f.job.State == job.Failed || f.job.State == job.Stopped })
	if failed := lists.Filter(followers, func(f *follower) bool { return f.job.State == job.Failed }); len(failed) > 0 {
		followers = failed
	} else if len(followers) == 0 {
		return ended, -1
	}
	// The hosts' clocks may differ, so they decide only among ends that the client did not see.
	return ended, slices.MinFunc(followers, func(a, b *follower) int {
		return cmp.Or(a.endSeen.Compare(b.endSeen), a.job.Ended.Compare(b.job.Ended))
	}).index
}

// A follower stays with one rank.
type follower struct {
	*hosts.Host
	index          int // among the results
	job            job.Job
	stdout, stderr replayed
	endSeen        time.Time // zero if it had ended before the first look
	wasLost        bool

	stopping context.Context // ends when the ranks are to be stopped
	stopAll  func()
}

func (f *follower) follow(ctx context.Context, inSight *atomic.Int32) error {
	for {
		conn, err := f.Connect(ctx)
		if f.wasLost {
			f.Step("", "")
		}
		if err == nil {
			if f.wasLost {
				inSight.Add(1)
			}
			err = f.untilEnd(ctx, conn)
		}
		if conn.Conn != nil || !f.wasLost {
			inSight.Add(-1)
		}
		if err == nil {
			return nil
		}
		if !f.job.State.Ended() {
			f.job.State = job.Unknown
		}
		if !remote.IsUnreachable(err) || inSight.Load() == 0 || clock.Sleep(ctx, reconnectInterval) != nil {
			return err
		}
		if warn := f.Pool.Options.SSH.Warn; warn != nil && !f.wasLost {
			warn(f.Target.Name + " is out of reach; the ranks are left running, and it is tried again")
		}
		f.wasLost = true
		f.Disconnect()
	}
}

func (f *follower) untilEnd(ctx context.Context, conn hostconn.Host) error {
	ctx, cancel := context.WithCancel(ctx)
	var copying sync.WaitGroup
	defer copying.Wait()
	defer cancel()

	j := f.job
	outputEnded := make(chan struct{})
	var outputErr error
	f.stdout.rewind()
	f.stderr.rewind()
	copying.Go(func() {
		defer close(outputEnded)
		_, outputErr = f.Backend.Attach(ctx, conn, j, &f.stdout, &f.stderr)
	})
	if err := f.await(ctx, conn); err != nil {
		return err
	}
	now, err := jobctl.EndOf(ctx, f.Host, conn, j)
	if errors.Is(err, jobctl.ErrEndNotSeen) { // a container outlives a supervisor that was killed
		select {
		case <-outputEnded:
		case <-f.stopping.Done():
			if _, err := conn.Run(ctx, haltScript(conn, j)); err != nil {
				return err
			}
			<-outputEnded
		}
		f.endSeen = time.Now()
		now, err = jobctl.EndOf(ctx, f.Host, conn, j)
	}
	if err != nil {
		return err
	}
	f.job = now
	if now.State != job.Done {
		f.stopAll()
	}
	<-outputEnded
	return outputErr
}

// await returns when the rank has ended, and stops it if another has failed. The
// output may lag far behind, so that does not tell which rank ended first.
func (f *follower) await(ctx context.Context, conn hostconn.Host) error {
	script := conn.Script(sh.Script{
		Name: "await the job", Text: awaitScript, Vars: []sh.Var{{Name: "job_id", Value: f.job.ID}}, Timeout: sh.NoTimeout,
	})
	// The wait makes way for the stop, since sshd may allow only two sessions.
	untilStop, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(f.stopping, cancel)()
	output, err := conn.Run(untilStop, script)
	halted := err != nil && f.stopping.Err() != nil
	if halted {
		if _, err = conn.Run(ctx, haltScript(conn, f.job)); err == nil {
			_, err = conn.Run(ctx, script)
		}
	}
	if err == nil && f.endSeen.IsZero() && (len(output) > 0 || halted || f.wasLost) {
		f.endSeen = time.Now()
	}
	return err
}

// A replayed passes on only what is new of a stream that starts over after a lost connection.
type replayed struct {
	to           io.Writer
	at, passedOn int64
}

func (r *replayed) rewind() { r.at = 0 }

func (r *replayed) Write(p []byte) (int, error) {
	known := min(max(r.passedOn-r.at, 0), int64(len(p)))
	r.at += int64(len(p))
	r.passedOn = max(r.passedOn, r.at)
	_, err := r.to.Write(p[known:])
	return len(p), err
}
