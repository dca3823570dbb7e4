// Package mesh finds out how one host reaches a folder of another with no client there: by a home that they share, or by ssh.
package mesh

import (
	"context"
	_ "embed"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

var (
	//go:embed token.sh
	tokenScript string
	//go:embed reach.sh
	reachScript string
)

// ErrNoRoute says that a host neither sees a Place nor can log in to its host.
var ErrNoRoute = errors.New("cannot log in to the other host")

// A Place is a folder of one host, whose path no other folder has on any host.
type Place struct {
	Dir   string
	Login string
	// Names are what ssh on another host may know its host as.
	Names []string
}

// A host tells its login and its names, and they go on a command line of ssh.
var plainWord = regexp.MustCompile(`^\w[\w.:@\\-]*$`)

// MakeToken makes the job.Token of the job with that id.
func MakeToken(ctx context.Context, host hostconn.Host, id string) (Place, error) {
	output, err := host.Run(ctx, host.Script(sh.Script{Name: "making a token", Text: tokenScript, Args: []string{id}}))
	if err != nil {
		return Place{}, err
	}
	facts := strings.Split(string(output), "\x00")
	if len(facts) < 2 {
		return Place{}, errors.New("making a token: the answer was cut short")
	}
	place := Place{Dir: facts[0], Login: facts[1]}
	for _, name := range append(facts[2:], host.Target().Host) {
		if plainWord.MatchString(name) && plainWord.MatchString(place.Login) && !slices.Contains(place.Names, name) {
			place.Names = append(place.Names, name)
		}
	}
	return place, nil
}

// Reach returns how host logs in to the one that has place, or nil if it sees the folder itself.
func Reach(ctx context.Context, host hostconn.Host, place Place) (*job.Peer, error) {
	output, err := host.Run(ctx, sh.Script{
		Name: "a look at another host", Text: reachScript, Args: place.Names, Timeout: time.Minute,
		Vars: []sh.Var{
			{Name: "dir", Value: place.Dir}, {Name: "peer_login", Value: place.Login},
			{Name: "proof", Value: "[ -d " + sh.Quote(place.Dir) + " ] && echo found-the-folder"},
			{Name: "ssh_options", Value: job.PeerSSHOptions}, {Name: "peer_command", Value: job.PeerCommand},
		},
	})
	way := strings.TrimSpace(string(output))
	switch {
	case err != nil:
		return nil, err
	case way == "/":
		return nil, nil
	case !slices.Contains(place.Names, way):
		return nil, ErrNoRoute
	}
	return &job.Peer{Login: place.Login, Host: way}, nil
}

// PeerOf returns how the others most likely log in to a host.
func PeerOf(snapshot gpuprobe.Snapshot) job.Peer {
	hostname, _, _ := strings.Cut(snapshot.Machine, " ")
	return job.Peer{Login: snapshot.Login, Host: hostname}
}
