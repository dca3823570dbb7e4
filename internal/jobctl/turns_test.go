package jobctl

import (
	"context"
	"testing"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/backend/direct"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/remote"
)

// A fixedListing lists its jobs. With none it never answers.
type fixedListing struct {
	direct.Backend
	jobs []job.Job
}

func (l fixedListing) List(ctx context.Context, _ hostconn.Host, _ ...string) (backend.Listing, error) {
	if l.jobs == nil {
		<-ctx.Done()
	}
	return backend.Listing{Jobs: l.jobs}, ctx.Err()
}

func TestALiveJobEndsTheListingOfSilentHosts(t *testing.T) {
	targets := []remote.Target{{Name: "silent", Host: remote.Local}, {Name: "quick", Host: remote.Local}}
	pool := hosts.New(new(config.Config), targets, hosts.Options{})
	defer pool.Close()
	pool.Hosts[0].Backend = fixedListing{}
	pool.Hosts[1].Backend = fixedListing{jobs: []job.Job{{ID: "a", State: job.Running, Mine: true}}}

	found, listed := FindMeant(t.Context(), pool, Selector{})
	if len(found) != 1 || found[0].Host != "quick" || len(listed) != 2 {
		t.Errorf("got %+v of %+v", found, listed)
	}
}
