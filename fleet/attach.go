package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
)

// Attach passes on all the output of j, on the named host, and returns j once it has ended.
func (f *Fleet) Attach(ctx context.Context, hostName string, j Job, stdout, stderr io.Writer) (Job, error) {
	conn, err := f.connectTo(ctx, hostName)
	if err == nil {
		err = byRunner([]Job{j}, func(runner hostconn.Runner, _ []Job) error { return runner.Attach(ctx, conn, j, stdout, stderr) })
	}
	if err == nil {
		j, err = endOf(ctx, conn, j)
	}
	if err == nil {
		return j, nil
	}
	j.State = JobUnknown
	return j, hint.With(err, "the job may go on; 'fleet on %s logs -f %s' picks it up again", hostName, j.Name)
}

var errEndNotSeen = errors.New("the job's end was not seen")

// endOf returns j as it has ended, or else unchanged, with an error.
func endOf(ctx context.Context, conn hostconn.Host, j Job) (Job, error) {
	var now []Job
	err := byRunner([]Job{j}, func(runner hostconn.Runner, _ []Job) (err error) {
		now, err = runner.List(ctx, conn)
		return err
	})
	if i := slices.IndexFunc(now, func(n Job) bool { return n.Handle == j.Handle }); i >= 0 && now[i].State.Ended() {
		return now[i], nil
	}
	return j, cmp.Or(err, errEndNotSeen)
}

func (f *Fleet) connectTo(ctx context.Context, hostName string) (hostconn.Host, error) {
	i := slices.IndexFunc(f.hosts, func(h *host) bool { return h.target.Name == hostName })
	if i < 0 {
		return hostconn.Host{}, fmt.Errorf("%s is not one of the hosts", hostName)
	}
	return f.hosts[i].connect(ctx)
}
