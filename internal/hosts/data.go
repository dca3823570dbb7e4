package hosts

import (
	"context"
	"errors"
	"fmt"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
)

// ErrNoData ends a command when each of its hosts was passed over for a folder of [data].
var ErrNoData = hint.With(errors.New("no host has the folders of [data]"),
	"put them on a host, where your login can enter them, or correct [data] in fleet.toml")

// A lackOfData passes a host over.
type lackOfData struct{ error }

func (l lackOfData) Unwrap() error { return l.error }

// LacksData reports whether err is the Skip of CheckData.
func LacksData(err error) bool {
	_, lacks := errors.AsType[lackOfData](err)
	return lacks
}

// CheckData returns a Skip if the login cannot enter one of the folders on host.
func CheckData(ctx context.Context, host hostconn.Host, data job.Data) error {
	missing, err := host.MissingData(ctx, data)
	if err != nil || missing == "" {
		return err
	}
	return lackOfData{Skip(fmt.Errorf("lacks the data folder %s", missing))}
}

// WarningOfLoginNode returns what to say of a cluster's login node that CheckData would pass over. Its nodes may have the folder.
func WarningOfLoginNode(lack error) string {
	return "the login node " + lack.Error() + "; a job fails on a node that lacks it too"
}
