package hostconn

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

const listTimeout = 30 * time.Second

// A Listing is the jobs of one Manager.
type Listing struct {
	Jobs []job.Job
	Err  error
}

// List returns everybody's jobs of one kind, ended ones too.
func List(ctx context.Context, host Host, manager Manager) ([]job.Job, error) {
	listing := listTogether(ctx, host, []Manager{manager})[0]
	return listing.Jobs, listing.Err
}

// ListAll asks the managers in order, since jobs move from one kind to the next. One that fails hides no other.
func ListAll(ctx context.Context, host Host, managers []Manager) (listings []Listing) {
	for len(listings) < len(managers) {
		rest := managers[len(listings):]
		listings = append(listings, listTogether(ctx, host, rest)...)
	}
	return listings
}

// listTogether runs one command, which ends with the first script that fails. That one's listing is then the last.
func listTogether(ctx context.Context, host Host, managers []Manager) (listings []Listing) {
	end := rand.Text()
	script := sh.Script{Name: "list jobs", Timeout: listTimeout}
	for _, manager := range managers {
		_, text := manager.ListScript()
		script.Text += "(\n" + text + "\n) || exit\necho " + end + "\n"
	}
	out, failure := host.Run(ctx, host.Script(script))
	for _, manager := range managers {
		own, rest, ended := bytes.Cut(out, []byte(end+"\n"))
		var err error
		if !ended {
			err = blame(manager, failure)
		}
		jobs, err := manager.ReadList(host, own, err)
		listings = append(listings, Listing{jobs, err})
		if !ended {
			break
		}
		out = rest
	}
	return listings
}

func blame(manager Manager, failure error) error {
	name, _ := manager.ListScript()
	if late, ok := errors.AsType[*remote.TimeoutError](failure); ok {
		return &remote.TimeoutError{Script: name, After: late.After}
	} else if failure == nil {
		return errors.New(name + ": its answer was cut short")
	}
	return failure
}
