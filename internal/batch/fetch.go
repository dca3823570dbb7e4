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

// fetchEach lets no task's files keep the others' from coming home.
func (s *batchHost) fetchEach(ctx context.Context, host hostconn.Host, results string, arrivals []arrival) error {
	err := s.fetch(ctx, host, results, arrivals)
	if err != nil && !remote.IsUnreachable(err) {
		err = nil
		for i := range arrivals {
			err = errors.Join(s.fetch(ctx, host, results, arrivals[i:i+1]), err)
		}
	}
	return err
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
	folders := make([]string, len(arrivals))
	for i, a := range arrivals {
		folders[i] = a.folder()
	}
	home := s.batch.home
	var (
		entries []transfer.Entry
		got     transfer.DownloadResult
	)
	err := workspace.ReadResults(ctx, host, results, folders, func() error {
		var listErr error
		entries, listErr = listFiles(ctx, host.Conn, results, sh.Quote(folders...), false)
		if listErr != nil && !errors.Is(listErr, fs.ErrPermission) {
			return listErr
		}
		var err error
		got, err = transfer.Download{Dir: results, Entries: entries, To: home.incoming(""), Mounts: mountsOf(results, arrivals)}.Run(ctx, host.Conn)
		return cmp.Or(err, listErr)
	})
	// What the host will not let be read keeps nothing else from coming home.
	if isAlone := len(arrivals) == 1; isAlone && errors.Is(err, transfer.ErrUnreadable) {
		s.batch.change(func() { s.unreadable = partlyFetched(arrivals[0], err, results) })
	} else if err != nil {
		return err
	}
	if len(got.Skipped) > 0 {
		s.batch.Observer.Warn(fmt.Sprintf("%s: special files or links that lead elsewhere were not fetched, such as %s", s.target.Name, slices.Min(got.Skipped)))
	}
	for _, a := range arrivals {
		if !slices.ContainsFunc(entries, func(e transfer.Entry) bool { return e.Path == a.folder() }) {
			s.batch.change(func() { a.task.vanished = a.receipt.Job })
			continue
		}
		if err := s.batch.placeArrival(a); err != nil {
			return err
		}
		if err := home.settle(a); err != nil {
			return err
		}
		s.batch.change(func() { a.task.home, a.task.arrived = a.receipt, true })
	}
	return nil
}

// listFiles lists what words of sh name in dir, and all below that: in one command, where SFTP would need a session for each.
func listFiles(ctx context.Context, conn *remote.Conn, dir, words string, followLinks bool) ([]transfer.Entry, error) {
	out, err := conn.Run(ctx, sh.Script{
		Name: "listing results", Vars: []sh.Var{{Name: "dir", Value: dir}, {Name: "words", Value: words}, sh.Flag("follow", followLinks)}, Timeout: 10 * time.Minute,
		Text: `cd "$dir" 2>/dev/null || exit 0
			eval "set -- $words"
			for name; do shift; [ ! -e "$name" ] || set -- "$@" "./$name"; done
			[ $# = 0 ] || find ${follow:+-L} "$@" ${follow:+! -type l} -exec stat ${follow:+-L} -c '%f %s %Y %n' {} +`,
	})
	return parseListing(string(out)), transfer.AsUnreadable(err)
}

var listed = regexp.MustCompile(`^([0-9a-f]{1,8}) (\d+) (-?\d+) \./(.*)$`)

func parseListing(text string) (entries []transfer.Entry) {
	const kindBits, folder, file, link = 0xf000, 0x4000, 0x8000, 0xa000
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		m := listed.FindStringSubmatch(line)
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
