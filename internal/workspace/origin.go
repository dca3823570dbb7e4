package workspace

import (
	"context"
	_ "embed"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/origin"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed origin.sh
var originLibrary string

// CheckOrigin returns a usage error if what the host has under the name of the project came from another folder.
func CheckOrigin(ctx context.Context, host hostconn.Host) error {
	_, err := MatchOrigin(ctx, host)
	return err
}

// MatchOrigin is CheckOrigin, and also tells how the folder was found to be the project's.
func MatchOrigin(ctx context.Context, host hostconn.Host) (origin.Match, error) {
	if host.Origin == nil {
		return origin.Match{IsCertain: true}, nil
	}
	out, err := host.Run(ctx, host.Script(sh.Script{
		Name: "looking for the project", Vars: []sh.Var{{Name: "project", Value: job.Slug(host.Origin.Project)}},
		Text: `echo "$login"; cd "$host_dir/projects" 2>/dev/null && ls -d */"$project" 2>/dev/null && grep -Hs '' */"$project"/origins/*; exit 0`,
	}))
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
		_, _ = host.Run(ctx, host.Script(sh.Script{
			Name: "noting the project", Text: originLibrary + `note_origin "$host_dir/projects/$1"`, Args: []string{key}, Vars: originVars(host, origin.Match{}),
		}))
	}
	return host.Origin.Check(known)
}

func originVars(host hostconn.Host, match origin.Match) []sh.Var {
	var id, text string
	if host.Origin != nil {
		record := host.Origin.Record()
		encoded, _ := json.Marshal(record) // strings always encode
		id, text = record.ID(), string(encoded)
	}
	return []sh.Var{{Name: "origin_id", Value: id}, {Name: "origin", Value: text}, {Name: "moved_from", Value: match.MovedFrom}}
}
