package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/dpdispatcher"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/remote"
)

// placeBackward puts the files below from that patterns name where a submission expects
// them, and returns the patterns that named none. What they replace is kept with the results.
func (b *batch) placeBackward(from string, patterns []string) (missing []string, err error) {
	missing = slices.Clone(patterns)
	aside := b.home.path(".fleet", "earlier", "replaced."+job.NewID())
	err = fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		covers := func(pattern string) bool { return dpdispatcher.Covers(pattern, name) }
		if err != nil || name == logName || name == spool.SharedFolderNote || name == receiptName || !slices.ContainsFunc(patterns, covers) {
			return err
		}
		missing = slices.DeleteFunc(missing, covers)
		source, to := filepath.Join(from, name), filepath.Join(b.file.submission.Base, name)
		switch {
		case entry.IsDir():
			return os.MkdirAll(to, 0o777)
		case !entry.Type().IsRegular():
			return nil // a link could lead anywhere from there
		}
		if _, err := os.Stat(to); err == nil {
			if err := duplicate(to, filepath.Join(aside, name)); err != nil {
				return err
			}
		}
		return duplicate(source, to)
	})
	return missing, err
}

// duplicate replaces to, in one step, by a hard link or else a copy of from.
func duplicate(from, to string) error {
	draft := filepath.Join(filepath.Dir(to), ".fleet-"+job.NewID())
	defer os.Remove(draft) // a rename between two links of one file leaves both
	if os.MkdirAll(filepath.Dir(to), 0o777) == nil && os.Link(from, draft) == nil {
		return os.Rename(draft, to)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	return atomicfile.Write(to, info.Mode().Perm(), func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}

// placeArrival places the backward files of a task that is done.
func (b *batch) placeArrival(a arrival) error {
	if len(a.task.backward) == 0 || a.receipt.State != job.Done {
		return nil
	}
	missing, err := b.placeBackward(b.home.incoming(a.folder()), a.task.backward)
	if err == nil && len(missing) > 0 {
		b.Observer.Warn(fmt.Sprintf("%s has not written its backward file %s", a.task.name, strings.Join(missing, ", ")))
	}
	return err
}

// fetchCommon brings home, once, what is whole only when no task runs any more: the backward files
// that tasks have in common, and if all are done those of the submission.
func (b *batch) fetchCommon(ctx context.Context) error {
	s := b.file.submission
	if s == nil || s.Machine.InPlace || !b.submits() || b.Detach || ctx.Err() != nil {
		return nil
	}
	done := slices.DeleteFunc(slices.Clone(b.tasks), func(t *task) bool { return t.home.Task != t.id || t.home.State != job.Done })
	var common, patterns []string
	if len(done) == len(b.tasks) {
		common = s.Backward
	}
	for _, t := range done {
		patterns = append(patterns, t.contested...)
	}
	patterns = slices.Compact(slices.Sorted(slices.Values(append(patterns, common...))))
	if len(patterns) == 0 {
		return nil
	}
	// Tasks that ran again had a new folder, whose files come last and win.
	type place struct{ host, dir string }
	var (
		places []place
		runs   = slices.Clone(patterns)
	)
	for _, t := range slices.SortedStableFunc(slices.Values(done), func(x, y *task) int { return x.home.Ended.Compare(y.home.Ended) }) {
		dir, _ := os.ReadFile(b.home.path(t.folder, spool.SharedFolderNote)) // the other tasks tell it too
		if p := (place{t.home.Host, strings.TrimSuffix(string(dir), "\n")}); p.dir != "" && !slices.Contains(places, p) {
			places = append(places, p)
		}
		runs = append(runs, t.home.Job)
	}
	whole, missing := b.home.path(".fleet", "common", digest(runs...)), common
	if _, err := os.Stat(whole); err == nil {
		return nil
	}
	incoming := b.home.incoming("common." + digest(runs...))
	for i, p := range places {
		to := filepath.Join(incoming, fmt.Sprint(i+1))
		err := os.MkdirAll(to, 0o777)
		if err == nil {
			err = b.download(ctx, p.host, p.dir, dpdispatcher.ShellWords(patterns), to)
		}
		var absent []string
		if err == nil {
			absent, err = b.placeBackward(to, patterns)
		}
		if err != nil {
			return hint.With(fmt.Errorf("the common backward files were not fetched: %w", err), "they stay in %s on %s, and a resume tries again",
				p.dir, p.host)
		}
		missing = slices.DeleteFunc(absent, func(pattern string) bool { return !slices.Contains(missing, pattern) })
	}
	if len(missing) > 0 {
		b.Observer.Warn("no task has written the common backward file " + strings.Join(missing, ", "))
	}
	if len(places) > 1 {
		b.Observer.Warn(fmt.Sprintf("the tasks ran in %d folders, so a common backward file may lack some tasks' part; each folder's are in %s",
			len(places), whole))
	}
	for _, dir := range []string{incoming, filepath.Dir(whole)} {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
	}
	err := os.Rename(incoming, whole)
	if errors.Is(err, fs.ErrExist) { // another client was first
		return nil
	}
	return err
}

func (b *batch) download(ctx context.Context, host, dir, words, to string) error {
	target, err := remote.ParseTarget(host)
	if err != nil {
		return err
	}
	conn, err := b.pool.Dial(ctx, target)
	if err != nil {
		return err
	}
	defer conn.Close()
	entries, err := listFiles(ctx, conn, dir, words, true)
	if err == nil {
		_, err = transfer.Download{Dir: dir, Entries: entries, To: to}.Run(ctx, conn)
	}
	return err
}
