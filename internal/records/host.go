package records

import (
	"context"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/sh"
)

// inLoginsFolder gives paths from the login's folder.
var inLoginsFolder hostdir.Dirs

// Read returns an Entry for each of a host's listed jobs.
func Read(ctx context.Context, conn hostconn.Host, jobs []job.Job) ([]Entry, error) {
	entries := make([]Entry, len(jobs))
	var names []string
	for i, j := range jobs {
		entries[i] = Entry{Host: conn.Target().Name, Job: j}
		id := j.ID
		if !job.IsID(id) { // a container's label may say anything
			id = "-"
		}
		// A job that has not started has only the second of these files.
		names = append(names, inLoginsFolder.Record(id), inLoginsFolder.Job(id)+"/record")
	}
	err := conn.ReadFiles(ctx, names, maxBytes, func(file hostconn.File) {
		if e := &entries[file.Index/2]; e.Record == nil {
			e.Record, _ = parse(names[file.Index], file.Content) // what the list tells of the job still stands
		}
	})
	if err != nil {
		return nil, err
	}
	return entries, readPatches(ctx, conn, entries)
}

// readPatches reads each once, since the jobs of a launch share theirs.
func readPatches(ctx context.Context, conn hostconn.Host, entries []Entry) error {
	nameOf := func(e Entry) string {
		if e.Record == nil {
			return ""
		}
		return e.Spec().Stage.Patch()
	}
	var names []string
	for _, e := range lists.Filter(entries, func(e Entry) bool { return nameOf(e) != "" }) {
		names = append(names, nameOf(e))
	}
	slices.Sort(names)
	names = slices.Compact(names)
	patches := map[string][]byte{}
	err := conn.ReadFiles(ctx, names, maxBytes, func(file hostconn.File) { patches[names[file.Index]] = file.Content })
	for i, e := range entries {
		entries[i].Patch = patches[nameOf(e)]
	}
	return err
}

// Remove forgets the records of jobs that their host no longer lists.
func Remove(ctx context.Context, conn hostconn.Host, jobs []job.Job) error {
	var names []string
	for _, j := range jobs {
		if j.Mine && job.IsID(j.ID) {
			names = append(names, inLoginsFolder.Record(j.ID))
		}
	}
	if len(names) == 0 {
		return nil
	}
	const text = `cd "$host_dir" 2>/dev/null || exit 0; printf '%s\0' "$@" | xargs -0 rm -f`
	_, err := conn.Run(ctx, conn.Script(sh.Script{Name: "remove records", Text: text, Args: names, Timeout: 10 * time.Minute}))
	return err
}
