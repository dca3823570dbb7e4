package workspace

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/origin"
	"github.com/fleet/fleet/internal/sh"
)

// CheckOrigin returns a usage error if what the host has under the name of the project came from another folder.
func CheckOrigin(ctx context.Context, host hostconn.Host) error {
	_, err := MatchOrigin(ctx, host)
	return err
}

// ExpectOrigin begins a MatchOrigin that is about to follow.
func ExpectOrigin(host hostconn.Host) {
	if host.Origin != nil {
		host.StartAhead(originScript(host))
	}
}

func originScript(host hostconn.Host) sh.Script {
	return host.Script(sh.Script{
		Name: "looking for the project", Vars: []sh.Var{{Name: "project", Value: job.Slug(host.Origin.Project)}},
		Text: `echo "$login"
			cd "$host_dir/projects" 2>/dev/null && ls -d */"$project" 2>/dev/null && grep -Hs '' */"$project"/origins/*
			exit 0`,
		WatchesStdin: true, // it is over before that could matter
	})
}

// MatchOrigin is CheckOrigin, and also tells how the folder was found to be the project's.
func MatchOrigin(ctx context.Context, host hostconn.Host) (origin.Match, error) {
	if host.Origin == nil {
		return origin.Match{IsCertain: true}, nil
	}
	out, err := host.Run(ctx, originScript(host))
	if err != nil {
		return origin.Match{}, err
	}
	lines := strings.Split(string(out), "\n")
	key := Key(job.NewPerson(lines[0], host.Owner), host.Origin.Project)
	var known []origin.Record
	for _, line := range lines[1:] {
		file, text, _ := strings.Cut(line, ":")
		var record origin.Record
		if path.Dir(file) == key+"/origins" && json.Unmarshal([]byte(text), &record) == nil && record.Version == origin.Version {
			known = append(known, record)
		}
	}
	if len(known) == 0 && slices.Contains(lines[1:], key) && host.Origin.HasResults() {
		// The project was stored with no note of its folder. A full disk must not keep its results from coming home.
		note := noteOf(host, origin.Match{})
		_, _ = host.Run(ctx, host.Script(sh.Script{Name: "noting the project", Text: noteScript, Args: []string{key, note.ID, note.Record}}))
	}
	return host.Origin.Check(known)
}

const noteScript = `umask 077 && mkdir -p "$host_dir/projects/$1/origins" && cd "$host_dir/projects/$1/origins" &&
	printf '%s\n' "$3" >".$$" && mv -f ".$$" "$2"`

// noteOf returns what the host is to know of the project's folder; nil if it has none.
func noteOf(host hostconn.Host, match origin.Match) *protocol.Origin {
	if host.Origin == nil {
		return nil
	}
	record := host.Origin.Record()
	encoded, _ := json.Marshal(record) // strings always encode
	return &protocol.Origin{ID: record.ID(), Record: string(encoded), MovedFrom: match.MovedFrom}
}
