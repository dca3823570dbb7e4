package helper

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/frame"
	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/joblog"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/record"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	recordPause   = 2 * time.Millisecond
	recordTimeout = 3 * time.Second // by then a client that has come early has given this call up
)

// attach serves protocol.CommandAttach.
func attach(dirs hostdir.Dirs, args []string) error {
	if len(args) == 0 || !job.IsID(args[0]) {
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
	if slices.Contains(args, protocol.AttachEarly) {
		awaitRecord(ctx, folder)
	}
	if listed, _ := folder.Record(); listed.Spec != nil && listed.Spec.Kind() == job.KindContainer {
		isLive = folder.IsPending // from then on its output is the container's
	}
	client := frame.NewConn(os.Stdin, os.Stdout)
	err := joblog.Copy(ctx, string(folder), client.Writer(frame.Stdout), client.Writer(frame.Stderr), isLive)
	if errors.Is(err, fs.ErrNotExist) { // a container stands for the job by now, which the client's next listing shows
		return nil
	} else if err != nil {
		return err
	}
	return sendRecord(client, dirs.Login, folder)
}

// awaitRecord is for a client that attaches while its job is still being launched.
func awaitRecord(ctx context.Context, folder record.Folder) {
	began := time.Now()
	for ctx.Err() == nil && time.Since(began) < recordTimeout {
		if _, err := os.Stat(path.Join(string(folder), "record")); err == nil {
			return
		}
		time.Sleep(recordPause)
	}
}

// sendRecord sends nothing if the record does not fit one frame. The client then lists the job.
func sendRecord(client *frame.Conn, login string, folder record.Folder) error {
	ended := protocol.EndedRecord{Login: login}
	entries, _ := os.ReadDir(string(folder)) // a clean may have been faster
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "log") || !entry.Type().IsRegular() {
			continue
		}
		text, err := os.ReadFile(path.Join(string(folder), entry.Name()))
		if err != nil {
			return nil //nolint:nilerr // the client lists the job
		}
		ended.Files = append(ended.Files, protocol.RecordFile{Name: entry.Name(), Text: job.Text(text)})
	}
	encoded, err := json.Marshal(ended)
	if err != nil || len(encoded) > frame.MaxData {
		return err
	}
	return client.Send(frame.End, encoded)
}
