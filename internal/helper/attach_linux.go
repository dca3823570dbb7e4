package helper

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/joblog"
	"github.com/fleet/fleet/internal/helper/record"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// attach serves protocol.CommandAttach.
func attach(dirs hostdir.Dirs, args []string) error {
	if len(args) != 1 || !job.IsID(args[0]) {
		return errors.New("attach takes a job's id")
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // it closes when the client goes
		cancel()
	}()
	id := args[0]
	folder := record.Of(dirs, id)
	// A claim is missing for a moment after its folder was wiped.
	isLive := func() bool { return folder.IsWaiting() || folder.Session().LeaderRuns() || claim.IsLive(dirs, id) }
	if listed, _ := folder.Record(); listed.Spec != nil && listed.Spec.Kind() == job.KindContainer {
		isLive = folder.IsPending // from then on its output is the container's
	}
	err := joblog.Copy(ctx, string(folder), os.Stdout, os.Stderr, isLive)
	if errors.Is(err, fs.ErrNotExist) { // a container stands for the job by now, which the client's next listing shows
		return nil
	}
	return err
}
