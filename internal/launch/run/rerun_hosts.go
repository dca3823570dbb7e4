package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/records"
	"github.com/fleet/fleet/internal/workload"
	"github.com/fleet/fleet/internal/workspace"
)

// HostsToRepeatOn returns the hosts of pool that the earlier job ran on, whose cards and folders it knows.
// If those are not named, or no longer have its code and image, it returns the others that do.
func HostsToRepeatOn(ctx context.Context, pool *hosts.Pool, earlier records.Entry) (*hosts.Pool, error) {
	names := []string{earlier.Host}
	if node := earlier.Spec().Node; node != nil {
		names = node.Hosts
	}
	own := lists.Filter(pool.Hosts, func(h *hosts.Host) bool {
		return slices.Contains(names, h.Target.Name) || slices.Contains(names, hosts.FileName(h.Target.Name))
	})
	if len(own) == len(names) {
		able, err := ableToRepeat(ctx, pool.Subset(own), earlier)
		if len(able) == len(own) {
			return pool.Subset(able), nil
		}
		if len(own) == len(pool.Hosts) {
			return nil, err
		}
	}
	able, err := ableToRepeat(ctx, pool, earlier)
	if len(able) == 0 {
		return nil, err
	}
	return pool.Subset(able), nil
}

// ableToRepeat also returns why the first of the others is not.
func ableToRepeat(ctx context.Context, pool *hosts.Pool, earlier records.Entry) (able []*hosts.Host, err error) {
	checked := hosts.Each(ctx, pool, func(h *hosts.Host, conn hostconn.Host) (struct{}, error) {
		return struct{}{}, checkIsKept(ctx, h, conn, earlier)
	})
	for i, result := range checked {
		if result.Err == nil {
			able = append(able, pool.Hosts[i])
		} else if err == nil || result.Host == earlier.Host {
			err = fmt.Errorf("%s: %w", result.Host, result.Err)
		}
	}
	return able, err
}

func checkIsKept(ctx context.Context, h *hosts.Host, conn hostconn.Host, earlier records.Entry) error {
	old := *earlier.Spec()
	if old.Stage != nil {
		isKept, err := workspace.HasVersion(ctx, conn, old)
		if err != nil {
			return err
		}
		if !isKept {
			return hint.With(errors.New("the code of "+earlier.Job.Name+" is not there; a host keeps it until clean"), "%s", restoreHint(earlier))
		}
	}
	if name := workload.ImageOf(old); name != "" {
		chosen, err := engine.For(ctx, h, conn, name, nil)
		if err != nil {
			return err
		}
		image, err := chosen.Inspect(ctx, conn, name)
		if err != nil || image.ID != "" {
			return err
		}
		return hint.With(fmt.Errorf("the image of %s, %s, is not there", earlier.Job.Name, name),
			"pull or build that image again; 'fleet show %s' tells what it was", earlier.Job.ShortID())
	}
	return nil
}

func restoreHint(earlier records.Entry) string {
	git := earlier.Spec().Stage.Git
	if git == nil {
		return "another host may still have it; no commit is on record to get the code back from"
	}
	steps := "git checkout " + git.Commit
	if git.Changed > 0 {
		steps += " && fleet show " + earlier.Job.ShortID() + " --patch | git apply"
	}
	return "if no other host has it, get the code back and start it anew: " + steps
}
