package workspace

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/mirror"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/remote"
)

// namesAtOnce keeps a script's arguments and answer small.
const namesAtOnce = 20_000

// describe gives each folder its files, with all that the mirrors need to compare them.
func (g *group) describe(ctx context.Context, mirrors ...*mirror.Folder) error {
	all := map[*folder][]string{}
	for _, f := range g.folders {
		f.files = map[string]mirror.File{}
		for _, entry := range f.entries {
			if entry.Mode.IsRegular() {
				f.files[entry.Path] = mirror.File{Name: f.localName(entry), Size: entry.Size}
				all[f] = append(all[f], entry.Path)
			}
		}
	}
	stamps, err := g.ask(ctx, all, stampScript, parseStamps)
	if err != nil {
		return err
	}

	unsure := map[*folder][]string{}
	for f, names := range all {
		for _, name := range names {
			file := f.files[name]
			file.Stamp = stamps[path.Join(f.name, name)]
			f.files[name] = file
			if slices.ContainsFunc(mirrors, func(m *mirror.Folder) bool { return m.NeedsDigest(file) }) {
				unsure[f] = append(unsure[f], name)
			}
		}
	}
	digests, err := g.ask(ctx, unsure, digestScript, parseDigests)
	for f, names := range unsure {
		for _, name := range names {
			file := f.files[name]
			file.Digest = digests[path.Join(f.name, name)]
			f.files[name] = file
		}
	}
	return err
}

// answers are what a script has said of files, by their path from a group's dir.
type answers map[string]string

// ask runs a script on files of the folders. One that it says nothing of is then fetched again, which is always safe.
func (g *group) ask(ctx context.Context, names map[*folder][]string, script string, parse func(string, answers)) (answers, error) {
	found := answers{}
	var fatal error
	g.read(ctx, func(folders []*folder) []error {
		var paths []string
		for _, f := range folders {
			paths = append(paths, found.missing(f, names[f])...)
		}
		wasDenied := false
		for chunk := range slices.Chunk(paths, namesAtOnce) {
			out, err := g.project.run(ctx, "comparing files", `cd "$1" && shift || exit 0; `+script, append([]string{g.dir}, chunk...)...)
			parse(string(out), found)
			// A script fails also for a file that was removed meanwhile.
			if _, failed := errors.AsType[*remote.ExitError](err); err != nil && !failed {
				fatal = err
				return nil
			}
			wasDenied = wasDenied || errors.Is(transfer.AsUnreadable(err), fs.ErrPermission)
		}
		failures := make([]error, len(folders))
		for i, f := range folders {
			if wasDenied && len(found.missing(f, names[f])) > 0 {
				failures[i] = fs.ErrPermission
			}
		}
		return failures
	})
	return found, fatal
}

// missing returns the paths of those files of a folder that have no answer yet, and can get one.
func (a answers) missing(f *folder, names []string) (paths []string) {
	for _, name := range names {
		name = path.Join(f.name, name)
		if _, found := a[name]; !found && !strings.Contains(name, "\n") { // an answer is one line
			paths = append(paths, name)
		}
	}
	return paths
}

const (
	stampScript  = `echo "$(id -u) $(date +%s)"; printf './%s\0' "$@" | xargs -0 stat -c '%u %a %Y %Z|%s %i %y|%z|%n'`
	digestScript = `printf './%s\0' "$@" | xargs -0 sha256sum`
)

var stampLine = regexp.MustCompile(`^(\d+) ([0-7]+) (-?\d+) (\d+)\|([^|]*)\|([^|]*)\|\./(.*)$`)

// parseStamps reads what stampScript has printed. A file that is too fresh to trust gets the stamp "".
func parseStamps(text string, stamps answers) {
	// Some file systems keep whole seconds, so a file this fresh could change again and look the same.
	const freshSeconds = 2
	head, rest, _ := strings.Cut(text, "\n")
	login, clock, _ := strings.Cut(head, " ")
	now, _ := strconv.ParseInt(clock, 10, 64) // without a time every file counts as fresh
	for line := range strings.SplitSeq(rest, "\n") {
		m := stampLine.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		owner, content, changeTime, name := m[1], m[5], m[6], m[7]
		// The pattern has checked that these are numbers.
		mode, _ := strconv.ParseUint(m[2], 8, 32)
		written, _ := strconv.ParseInt(m[3], 10, 64)
		changed, _ := strconv.ParseInt(m[4], 10, 64)
		isReadable := mode&0o004 != 0 || owner == login && mode&0o400 != 0
		switch {
		case isReadable && changed <= now-freshSeconds:
			stamps[name] = content + " " + changeTime
		case !isReadable && written <= now-freshSeconds: // each fetch opens it for a moment, which moves its change time
			stamps[name] = content
		default:
			stamps[name] = ""
		}
	}
}

// parseDigests reads what digestScript has printed.
func parseDigests(text string, digests answers) {
	unescape := strings.NewReplacer(`\\`, `\`, `\r`, "\r")
	for line := range strings.SplitSeq(text, "\n") {
		digest, name, found := strings.Cut(line, "  ./")
		if !found {
			continue
		}
		if rest, isEscaped := strings.CutPrefix(digest, `\`); isEscaped {
			digest = rest
			name = unescape.Replace(name)
		}
		digests[name] = digest
	}
}
