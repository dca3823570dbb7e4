package workspace

import (
	"context"
	"strings"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/job"
)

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
	var order protocol.Order
	for _, p := range paths {
		order.MakeWritable = append(order.MakeWritable, protocol.Writable{Path: job.Text(p.Path), User: p.User})
	}
	return s.helper.do(ctx, call{name: "opening the mounts", timeout: filesTimeout, order: order})
}
