package job

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/lazyregexp"
	"github.com/fleet/fleet/internal/origin"
	"github.com/fleet/fleet/remote"
)

//go:embed host.sh
var hostLibrary string

// defaultRemoteDir holds uploads and results unless remote_dir says otherwise.
const defaultRemoteDir = "~/.fleet"

// A Host is a connection, and who works through it.
type Host struct {
	*remote.Conn
	RemoteDir string // "" for defaultRemoteDir
	Owner     string // "" unless people share the login
	Cluster   string // the slug of its Slurm cluster; "" unless it is a login node

	// Origin is the local folder of the project, for work that must not meet another of its name.
	Origin *origin.Folder
}

// Script returns s with the variables and functions of host.sh in front.
func (h Host) Script(s remote.Script) remote.Script {
	if h.RemoteDir == "" {
		h.RemoteDir = defaultRemoteDir
	}
	if h.Cluster != "" { // one name may lead to any of a cluster's login nodes
		s.Text = `host_dir=$remote_dir/$login@slurm-` + h.Cluster + "/v1\n" + s.Text
	}
	s.Text = hostLibrary + s.Text
	s.Folder = h.RemoteDir
	s.Vars = append([]remote.Var{{Name: "remote_dir", Value: h.RemoteDir}}, s.Vars...)
	return s
}

// A Person is who a job belongs to: a login, and one of those who share it.
type Person struct{ Login, Owner string }

// NewPerson returns the person who works as login. With no owner it is the login itself.
func NewPerson(login, owner string) Person {
	if owner == "" {
		owner = login
	}
	return Person{login, owner}
}

// Slug tells the person from all others on the host, in any kind of name.
func (p Person) Slug() string {
	if p.Owner == p.Login {
		return Slug(p.Login)
	}
	return Slug(p.Login + "-" + p.Owner)
}

var (
	plainName = lazyregexp.New(`^[a-z0-9]+([_-][a-z0-9]+)*$`)
	notPlain  = lazyregexp.New(`[^a-z0-9]+`)
)

// Slug returns a form of name that folders, images and Compose projects all
// accept. Different names give different slugs.
func Slug(name string) string {
	const longest = 40
	if plainName.MatchString(name) && len(name) <= longest {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	readable := notPlain.ReplaceAllString(strings.ToLower(name), "-")
	readable = strings.Trim(readable[:min(len(readable), longest)], "-")
	return strings.TrimPrefix(readable+"-"+hex.EncodeToString(sum[:3]), "-")
}

// Flag is a boolean as a script's variable: "1" or empty.
func Flag(name string, set bool) remote.Var {
	if set {
		return remote.Var{Name: name, Value: "1"}
	}
	return remote.Var{Name: name}
}

// Seconds is a time as a script's variable: whole seconds, rounded up, or empty for 0.
func Seconds(name string, d time.Duration) remote.Var {
	if d <= 0 {
		return remote.Var{Name: name}
	}
	return remote.Var{Name: name, Value: strconv.FormatInt(int64((d+time.Second-1)/time.Second), 10)}
}

// Grace is the time that a job has to end, as a stop script's variable: whole seconds, rounded up.
func Grace(d time.Duration) remote.Var {
	return remote.Var{Name: "grace", Value: cmp.Or(Seconds("", d).Value, "0")}
}
