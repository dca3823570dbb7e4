package workspace

import (
	"context"
	_ "embed"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/sh"
)

//go:embed writable.sh
var writableScript string

// A Writable is a path among the frozen files that a container is to write to.
type Writable struct {
	Path string
	User string // from OtherUser; "" opens only the folders
}

// OtherUser returns the user of a container's USER[:GROUP], or "" for root, who needs no rights.
func OtherUser(setting string) string {
	user, _, _ := strings.Cut(setting, ":")
	if user == "0" || user == "root" {
		return ""
	}
	return user
}

// MakeWritable gives each user the login's rights to a path. The folders above keep other logins out.
func (s *Stage) MakeWritable(ctx context.Context, paths []Writable) error {
	if len(paths) == 0 {
		return nil
	}
	var args []string
	for _, p := range paths {
		args = append(args, p.Path, p.User)
	}
	_, err := s.Host.Run(ctx, sh.Script{Name: "opening the mounts", Text: writableScript, Args: args, Timeout: time.Hour})
	return err
}
