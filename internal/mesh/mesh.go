// Package mesh finds out how one host reaches a folder of another with no client there: by a home that they share, or by ssh.
package mesh

import (
	"context"
	_ "embed"
	"errors"
	"strings"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/mesh/route"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed token.sh
var tokenScript string

// MakeToken makes the job.Token of the job with that id.
func MakeToken(ctx context.Context, host hostconn.Host, id string) (route.Place, error) {
	output, err := host.Run(ctx, host.Script(sh.Script{Name: "making a token", Text: tokenScript, Args: []string{id}}))
	if err != nil {
		return route.Place{}, err
	}
	facts := strings.Split(string(output), "\x00")
	if len(facts) < 2 {
		return route.Place{}, errors.New("making a token: the answer was cut short")
	}
	return route.NewPlace(facts[0], facts[1], append(facts[2:], host.Target().Host)...), nil
}

// Reach returns how host logs in to the one that has place, or nil if it sees the folder itself.
func Reach(ctx context.Context, host hostconn.Host, place route.Place) (*job.Peer, error) {
	output, err := host.Run(ctx, place.Search())
	if err != nil {
		return nil, err
	}
	return place.Found(string(output))
}

// PeerOf returns how the others most likely log in to a host.
func PeerOf(snapshot gpuprobe.Snapshot) job.Peer {
	hostname, _, _ := strings.Cut(snapshot.Machine, " ")
	return job.Peer{Login: snapshot.Login, Host: hostname}
}
