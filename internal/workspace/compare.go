package workspace

import (
	"context"
	"errors"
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

// A source is a folder of the host that jobs write to, and where its files lie in a mirror.
type source struct {
	dir    string
	prefix string // "" for the mirror's top
}

func (s source) localName(entry transfer.Entry) string { return path.Join(s.prefix, entry.Path) }

// describe returns the regular files among entries by their path, with all that the mirrors need to compare them.
func (p *Project) describe(ctx context.Context, from source, entries []transfer.Entry, mirrors ...*mirror.Folder) (map[string]mirror.File, error) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e transfer.Entry) bool { return !e.Mode.IsRegular() })
	stamps, err := p.askAbout(ctx, from.dir, entries, stampScript, parseStamps)
	if err != nil {
		return nil, err
	}
	files := map[string]mirror.File{}
	var unsure []transfer.Entry
	for _, entry := range entries {
		file := mirror.File{Name: from.localName(entry), Size: entry.Size, Stamp: stamps[entry.Path]}
		files[entry.Path] = file
		if slices.ContainsFunc(mirrors, func(m *mirror.Folder) bool { return m.NeedsDigest(file) }) {
			unsure = append(unsure, entry)
		}
	}
	digests, err := p.askAbout(ctx, from.dir, unsure, digestScript, parseDigests)
	for _, entry := range unsure {
		file := files[entry.Path]
		file.Digest = digests[entry.Path]
		files[entry.Path] = file
	}
	return files, err
}

// askAbout runs a script on files of dir. One that it says nothing of is then fetched again, which is always safe.
func (p *Project) askAbout(ctx context.Context, dir string, entries []transfer.Entry, script string, parse func(string, map[string]string)) (map[string]string, error) {
	answers := map[string]string{}
	for chunk := range slices.Chunk(entries, namesAtOnce) {
		args := []string{dir}
		for _, entry := range chunk {
			if !strings.Contains(entry.Path, "\n") { // the answer has a line for each
				args = append(args, entry.Path)
			}
		}
		err := p.reading(ctx, dir, []string{"."}, func() error {
			out, err := p.run(ctx, "comparing files", `cd "$1" && shift && [ $# -gt 0 ] || exit 0; `+script, args...)
			parse(string(out), answers)
			return transfer.AsUnreadable(err)
		})
		// A script fails also for a file that was removed meanwhile.
		if _, failed := errors.AsType[*remote.ExitError](err); err != nil && !failed {
			return nil, err
		}
	}
	return answers, nil
}

const (
	stampScript  = `echo "$(id -u) $(date +%s)"; printf './%s\0' "$@" | xargs -0 stat -c '%u %a %Y %Z|%s %i %y|%z|%n'`
	digestScript = `printf './%s\0' "$@" | xargs -0 sha256sum`
)

var stampLine = regexp.MustCompile(`^(\d+) ([0-7]+) (-?\d+) (\d+)\|([^|]*)\|([^|]*)\|\./(.*)$`)

// parseStamps reads what stampScript has printed.
func parseStamps(text string, stamps map[string]string) {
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
		}
	}
}

// parseDigests reads what digestScript has printed.
func parseDigests(text string, digests map[string]string) {
	for line := range strings.SplitSeq(text, "\n") {
		if digest, name, found := strings.Cut(line, "  ./"); found {
			if escaped, isEscaped := strings.CutPrefix(digest, `\`); isEscaped {
				digest, name = escaped, strings.NewReplacer(`\\`, `\`, `\r`, "\r").Replace(name)
			}
			digests[name] = digest
		}
	}
}
