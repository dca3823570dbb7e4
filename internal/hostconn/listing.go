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

// A Lister is a Manager whose List is one script, which can share a remote command with others.
type Lister interface {
	// ListScript returns what errors call the script, and its text.
	ListScript() (name, text string)
	// ReadList makes jobs of what the script printed, or explains how it failed.
	ReadList(host Host, out []byte, err error) ([]job.Job, error)
}

// A Listing is what a Manager's List returned.
type Listing struct {
	Jobs []job.Job
	Err  error
}

// List is the List of a Lister.
func List(ctx context.Context, host Host, lister Lister) ([]job.Job, error) {
	listing := listTogether(ctx, host, []Lister{lister})[0]
	return listing.Jobs, listing.Err
}

// ListAll asks the managers in order, since jobs move from one kind to the next. One that fails hides no other.
func ListAll(ctx context.Context, host Host, managers []Manager) (listings []Listing) {
	for len(listings) < len(managers) {
		rest := managers[len(listings):]
		var listers []Lister
		for _, manager := range rest {
			lister, ok := manager.(Lister)
			if !ok {
				break
			}
			listers = append(listers, lister)
		}
		if listers == nil {
			jobs, err := rest[0].List(ctx, host)
			listings = append(listings, Listing{jobs, err})
		} else {
			listings = append(listings, listTogether(ctx, host, listers)...)
		}
	}
	return listings
}

// listTogether runs one command, which ends with the first script that fails. That one's listing is then the last.
func listTogether(ctx context.Context, host Host, listers []Lister) (listings []Listing) {
	end := rand.Text()
	script := sh.Script{Name: "list jobs", Timeout: listTimeout}
	for _, lister := range listers {
		_, text := lister.ListScript()
		script.Text += "(\n" + text + "\n) || exit\necho " + end + "\n"
	}
	out, failure := host.Run(ctx, host.Script(script))
	for _, lister := range listers {
		own, rest, ended := bytes.Cut(out, []byte(end+"\n"))
		var err error
		if !ended {
			err = blame(lister, failure)
		}
		jobs, err := lister.ReadList(host, own, err)
		listings = append(listings, Listing{jobs, err})
		if !ended {
			break
		}
		out = rest
	}
	return listings
}

func blame(lister Lister, failure error) error {
	name, _ := lister.ListScript()
	if late, ok := errors.AsType[*remote.TimeoutError](failure); ok {
		return &remote.TimeoutError{Script: name, After: late.After}
	} else if failure == nil {
		return errors.New(name + ": its answer was cut short")
	}
	return failure
}
