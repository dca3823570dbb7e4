// Package route tells how a host reaches a folder of another: by a home that they share, or by ssh. Client and helper share it.
package route

import (
	_ "embed"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed reach.sh
var reachScript string

// ErrNone says that a host neither sees a Place nor can log in to its host.
var ErrNone = errors.New("cannot log in to the other host")

// A Place is a folder of one host, whose path no other folder has on any host.
type Place struct {
	Dir   job.Text `json:"dir"`
	Login string   `json:"login"`
	// Names are what ssh on another host may know its host as.
	Names []string `json:"names"`
}

// A host tells its login and its names, and they go on a command line of ssh.
var plainWord = regexp.MustCompile(`^\w[\w.:@\\-]*$`)

// SSHNames returns those of a host's names that are fit for ssh, each once. It returns none if the login is not.
func SSHNames(login string, names ...string) (fit []string) {
	if !plainWord.MatchString(login) {
		return nil
	}
	for _, name := range names {
		if plainWord.MatchString(name) && !slices.Contains(fit, name) {
			fit = append(fit, name)
		}
	}
	return fit
}

// NewPlace keeps those of the names that are fit for ssh.
func NewPlace(dir, login string, names ...string) Place {
	return Place{Dir: job.Text(dir), Login: login, Names: SSHNames(login, names...)}
}

// Search returns the script with which a host looks for its way to the place.
func (p Place) Search() sh.Script {
	return sh.Script{
		Name: "a look at another host", Text: reachScript, Args: p.Names, Timeout: time.Minute,
		Vars: []sh.Var{
			{Name: "dir", Value: string(p.Dir)}, {Name: "peer_login", Value: p.Login},
			{Name: "proof", Value: "[ -d " + sh.Quote(string(p.Dir)) + " ] && echo found-the-folder"},
			{Name: "ssh_options", Value: job.PeerSSHOptions}, {Name: "peer_command", Value: job.PeerCommand},
		},
	}
}

// Found reads what Search has printed. It returns how to log in, or nil if the host sees the folder itself.
func (p Place) Found(output string) (*job.Peer, error) {
	way := strings.TrimSpace(output)
	switch {
	case way == "/":
		return nil, nil //nolint:nilnil // no login is needed
	case !slices.Contains(p.Names, way):
		return nil, ErrNone
	}
	return &job.Peer{Login: p.Login, Host: way}, nil
}
