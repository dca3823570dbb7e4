package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/workspace"
	"github.com/fleet/fleet/remote"
)

// keepFetching brings results home as tasks end. It gives up after a few failures in a row.
func (s *batchHost) keepFetching(ctx context.Context) {
	const tries = 3
	host, results := s.host, s.session.Results()
	failures, mayHaveMore := 0, false
	for failures < tries && ctx.Err() == nil {
		if !mayHaveMore && !s.heard.pause(ctx, quickPoll) {
			return
		}
		arrivals := s.dueArrivals()
		mayHaveMore = false
		if len(arrivals) == 0 {
			continue
		}
		err := s.fetchEach(ctx, host, results, arrivals)
		switch {
		case err == nil:
			failures, mayHaveMore = 0, true
			s.batch.fetched.wake()
		case !remote.IsUnreachable(err) && ctx.Err() == nil:
			failures++
		}
		if failures == tries {
			s.batch.change(func() { s.unfetched = notFetched(err, results) })
		}
	}
}

func (s *batchHost) dueArrivals() (arrivals []arrival) {
	s.batch.change(func() {
		s.unfetched = nil
		for _, t := range s.batch.tasks {
			if a, due := s.arrival(t); due && len(arrivals) < fetchAtOnce {
				arrivals = append(arrivals, a)
			}
		}
	})
	return arrivals
}

// fetchEach lets no task's files keep the others' from coming home.
func (s *batchHost) fetchEach(ctx context.Context, host hostconn.Host, results string, arrivals []arrival) error {
	err := s.fetch(ctx, host, results, arrivals)
	if err == nil || remote.IsUnreachable(err) {
		return err
	}
	var failures []error
	for i := range arrivals {
		failures = append(failures, s.fetch(ctx, host, results, arrivals[i:i+1]))
	}
	return errors.Join(failures...)
}

func notFetched(cause error, results string) error {
	return hint.With(fmt.Errorf("results were not fetched: %w", cause), "they stay in %s there, and a resume tries again", results)
}

func partlyFetched(a arrival, cause error, results string) error {
	return hint.With(fmt.Errorf("the results of %s are not whole: %w", a.task.name, cause),
		"the rest is in %s there; 'fleet get --sudo' reads it as root", path.Join(results, a.folder()))
}

// mountsOf returns the paths under which the tasks saw what is now among their results.
func mountsOf(results string, arrivals []arrival) (mounts []transfer.Mount) {
	spoolDir := path.Join(path.Dir(path.Dir(results)), "batches", strings.TrimPrefix(path.Base(results), "batch-"))
	for _, a := range arrivals {
		folder := path.Join(results, a.folder())
		mounts = append(mounts, transfer.Mount{OnHost: folder, Inside: outInside})
		// Its outputs were moved here from where it worked: in a container, on a host or on a cluster.
		for _, work := range []string{workInside, path.Join(spoolDir, "work", a.receipt.Job), folder + ".work"} {
			mounts = append(mounts, transfer.Mount{OnHost: folder, Inside: path.Join(work, a.task.workdir)})
		}
	}
	return mounts
}

// fetch brings these runs' results home.
func (s *batchHost) fetch(ctx context.Context, host hostconn.Host, results string, arrivals []arrival) error {
	// A folder with a space in its name may have either of two names on the host.
	candidates := slices.Clone(arrivals)
	for _, a := range arrivals {
		if a.task.hostFolder() != a.task.folder {
			a.keptSpaces = true
			candidates = append(candidates, a)
		}
	}
	listed, err := s.download(ctx, host, results, candidates)
	// What the host will not let be read keeps nothing else from coming home.
	if len(arrivals) == 1 && errors.Is(err, transfer.ErrUnreadable) {
		s.batch.change(func() { s.unreadable = partlyFetched(arrivals[0], err, results) })
	} else if err != nil {
		return err
	}
	for _, a := range arrivals {
		a.keptSpaces = !listed[a.folder()]
		if !listed[a.folder()] {
			s.batch.change(func() { a.task.vanished = a.receipt.Job })
			continue
		}
		if err := s.batch.placeArrival(a); err != nil {
			return err
		}
		if err := s.batch.home.settle(a); err != nil {
			return err
		}
		s.batch.change(func() {
			a.task.home = a.receipt
			a.task.arrived = true
		})
	}
	return nil
}

// download copies the arrivals' folders to the incoming folder, and returns the paths that the host has.
func (s *batchHost) download(ctx context.Context, host hostconn.Host, results string, arrivals []arrival) (map[string]bool, error) {
	folders := make([]string, len(arrivals))
	for i, a := range arrivals {
		folders[i] = a.folder()
	}
	listed := map[string]bool{}
	var skipped []string
	err := workspace.ReadResults(ctx, host, results, folders, func() error {
		entries, listErr := listFiles(ctx, host.Conn, results, sh.Quote(folders...), false)
		if listErr != nil && !errors.Is(listErr, fs.ErrPermission) {
			return listErr
		}
		for _, entry := range entries {
			listed[entry.Path] = true
		}
		download := transfer.Download{Dir: results, Entries: entries, To: s.batch.home.incoming(""), Mounts: mountsOf(results, arrivals)}
		result, err := download.Run(ctx, host.Conn)
		skipped = result.Skipped
		return cmp.Or(err, listErr)
	})
	if len(skipped) > 0 && (err == nil || len(arrivals) == 1 && errors.Is(err, transfer.ErrUnreadable)) {
		s.batch.Observer.Warn(fmt.Sprintf("%s: special files or links that lead elsewhere were not fetched, such as %s",
			s.target.Name, slices.Min(skipped)))
	}
	return listed, err
}

// listFiles lists what words of sh name in dir, and all below that: in one command, where SFTP would need a session for each.
func listFiles(ctx context.Context, conn *remote.Conn, dir, words string, followLinks bool) ([]transfer.Entry, error) {
	out, err := conn.Run(ctx, sh.Script{
		Name: "listing results", Timeout: 10 * time.Minute,
		Vars: []sh.Var{{Name: "dir", Value: dir}, {Name: "words", Value: words}, sh.Flag("follow", followLinks)},
		Text: `cd "$dir" 2>/dev/null || exit 0
			eval "set -- $words"
			for name; do shift; [ ! -e "$name" ] || set -- "$@" "./$name"; done
			[ $# = 0 ] || find ${follow:+-L} "$@" ${follow:+! -type l} -exec stat ${follow:+-L} -c '%f %s %Y %n' {} +`,
	})
	return parseListing(string(out)), transfer.AsUnreadable(err)
}

var statLine = regexp.MustCompile(`^([0-9a-f]{1,8}) (\d+) (-?\d+) \./(.*)$`)

func parseListing(text string) (entries []transfer.Entry) {
	const kindBits, folder, file, link = 0xf000, 0x4000, 0x8000, 0xa000
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		m := statLine.FindStringSubmatch(line)
		if m == nil {
			if len(entries) > 0 {
				entries[len(entries)-1].Path += "\n" + line
			}
			continue
		}
		// The pattern has checked that these are numbers.
		raw, _ := strconv.ParseUint(m[1], 16, 32)
		size, _ := strconv.ParseInt(m[2], 10, 64)
		seconds, _ := strconv.ParseInt(m[3], 10, 64)
		mode := fs.FileMode(raw).Perm()
		switch raw & kindBits {
		case folder:
			mode |= fs.ModeDir
		case link:
			mode |= fs.ModeSymlink
		case file:
		default:
			mode |= fs.ModeIrregular
		}
		entries = append(entries, transfer.Entry{Path: m[4], Mode: mode, Size: size, ModTime: time.Unix(seconds, 0)})
	}
	return entries
}
