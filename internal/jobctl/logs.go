package jobctl

import (
	"context"
	"regexp"
	"sync"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
)

// LogOptions choose which lines Logs passes on.
type LogOptions struct {
	Tail   *int           // only the last lines of each job, counted before Grep
	Grep   *regexp.Regexp // only the lines that match
	Follow bool           // go on until the jobs end
	// Redraws adds, while following, the states of unfinished lines that jobs redraw, such as progress bars.
	Redraws bool
}

// A LogLine is a line that a job printed, on stdout or stderr.
type LogLine struct {
	Host string
	Job  *job.Job
	Text string
	// Redraw marks the present state of an unfinished line, or with no Text that there is none any more.
	// The line also comes whole once it is finished.
	Redraw bool
}

// Logs passes on the output of the listed jobs, one call at a time. Unless it
// follows, the lines of a host and of a job stay together.
func Logs(
	ctx context.Context, p *hosts.Pool, listed []hosts.Result[[]job.Job], options LogOptions, emit func(LogLine),
) []hosts.Result[[]job.Job] {
	read := hostconn.LogOptions{Tail: -1, Follow: options.Follow, Redraws: options.Redraws}
	if options.Tail != nil {
		read.Tail = *options.Tail
	}
	limit := p.Options.Parallel
	if options.Follow {
		limit = len(p.Hosts) // no host ever makes room for another
	}
	var output sync.Mutex
	return eachListed(ctx, p, limit, listed, func(h *hosts.Host, conn hostconn.Host, jobs []job.Job) ([]job.Job, error) {
		// A host locks the output only with its first line, so a silent one holds up nobody.
		lockOutput := output.Lock
		holdsOutput := false
		if !options.Follow {
			lockOutput = sync.OnceFunc(func() {
				output.Lock()
				holdsOutput = true
			})
		}
		pass := func(line hostconn.LogLine) {
			if options.Grep != nil && !options.Grep.MatchString(line.Text) {
				if !line.Redraw {
					return
				}
				line.Text = "" // takes the place of a state that matched
			}
			lockOutput()
			emit(LogLine{Host: h.Target.Name, Job: line.Job, Text: line.Text, Redraw: line.Redraw})
			if options.Follow {
				output.Unlock()
			}
		}
		send := func(jobs []job.Job) error { return h.Backend.Logs(ctx, conn, jobs, read, pass) }
		if options.Follow {
			return jobs, followAttempts(ctx, h, conn, jobs, send)
		}
		err := send(jobs)
		if holdsOutput {
			output.Unlock()
		}
		return jobs, err
	})
}
