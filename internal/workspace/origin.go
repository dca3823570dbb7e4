package workspace

import (
	"context"
	"encoding/json"
	"path"
	"strings"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/origin"
	"github.com/fleet/fleet/remote"
)

// CheckOrigin returns a usage error if what the host has under the name of the project came from another folder.
func CheckOrigin(ctx context.Context, host job.Host) error {
	_, err := checkOrigin(ctx, host)
	return err
}

func checkOrigin(ctx context.Context, host job.Host) (movedFrom string, err error) {
	if host.Origin == nil {
		return "", nil
	}
	out, err := host.Run(ctx, host.Script(remote.Script{
		Name: "looking for the project", Vars: []remote.Var{{Name: "project", Value: job.Slug(host.Origin.Project)}},
		Text: `echo "$login"; cd "$host_dir/projects" 2>/dev/null && grep -Hs '' */"$project"/origins/*; exit 0`,
	}))
	if err != nil {
		return "", err
	}
	login, rest, _ := strings.Cut(string(out), "\n")
	own := path.Join(Key(job.NewPerson(login, host.Owner), host.Origin.Project), "origins")
	var known []origin.Record
	for line := range strings.Lines(rest) {
		file, text, _ := strings.Cut(line, ":")
		var record origin.Record
		if path.Dir(file) == own && json.Unmarshal([]byte(text), &record) == nil && record.Version == origin.Version {
			known = append(known, record)
		}
	}
	return host.Origin.Check(known)
}

// originVars returns what stage.sh needs to record that the project came from this folder, if it may.
func originVars(ctx context.Context, host job.Host) ([]remote.Var, error) {
	movedFrom, err := checkOrigin(ctx, host)
	if err != nil {
		return nil, err
	}
	var id, text string
	if host.Origin != nil {
		record := host.Origin.Record()
		encoded, _ := json.Marshal(record) // strings always encode
		id, text = record.ID(), string(encoded)
	}
	return []remote.Var{{Name: "origin_id", Value: id}, {Name: "origin", Value: text}, {Name: "moved_from", Value: movedFrom}}, nil
}
