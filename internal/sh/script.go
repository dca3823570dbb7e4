// Package sh builds the POSIX sh that fleet runs on hosts. Values travel as data, never inside a script's text.
package sh

import (
	"cmp"
	_ "embed"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

//go:embed prelude.sh
var prelude string

// Processes defines the sh functions that find and end a tree of processes.
//
//go:embed processes.sh
var Processes string

// A Script is POSIX sh to run on a host. It travels on stdin, so neither its
// text nor its values show on a command line there, and values are never logged.
//
// The text may call "fail MESSAGE", and in a dialogue also "receive".
type Script struct {
	Name string // what logs and errors call it
	Text string
	Vars []Var    // shell variables, set before Text runs and not exported
	Args []string // "$@"

	// Folder is where the script keeps its files; "" means ~/.fleet. The host is
	// unreachable if that, or the home folder, hangs. It need not exist.
	Folder string

	// Timeout ends the script; 0 means a minute, and NoTimeout never.
	Timeout      time.Duration
	ForwardAgent bool

	// WatchesStdin is for a script that ends by itself when its stdin closes. Any other gets SIGTERM then.
	WatchesStdin bool
}

// NoTimeout is the Timeout of a script that may run as long as the host answers.
const NoTimeout time.Duration = -1

// A Var is a shell variable. Name must be a valid identifier.
type Var struct{ Name, Value string }

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// IsName reports whether a shell variable can have that name.
func IsName(name string) bool { return identifier.MatchString(name) }

// Source returns the script as one piece of sh that needs nothing else.
func (s Script) Source() string {
	var source strings.Builder
	source.WriteString(prelude)
	for _, v := range s.Vars {
		source.WriteString(v.Name + "=" + Quote(v.Value) + "\n")
	}
	source.WriteString("set -- " + Quote(s.Args...) + "\n")
	source.WriteString(s.Text + "\n")
	return source.String()
}

// Quote returns words as sh text that means exactly those words.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// Flag is a boolean as a script's variable: "1" or empty.
func Flag(name string, set bool) Var {
	if set {
		return Var{Name: name, Value: "1"}
	}
	return Var{Name: name}
}

// Seconds is a time as a script's variable: whole seconds, rounded up, or empty for 0.
func Seconds(name string, d time.Duration) Var {
	if d <= 0 {
		return Var{Name: name}
	}
	return Var{Name: name, Value: strconv.FormatInt(int64((d+time.Second-1)/time.Second), 10)}
}

// Grace is the time that a job has to end, as a stop script's variable: whole seconds, rounded up.
func Grace(d time.Duration) Var {
	return Var{Name: "grace", Value: cmp.Or(Seconds("", d).Value, "0")}
}

// ErrNoAnswer says that a script printed nothing in time, so its host counts as unreachable.
var ErrNoAnswer = errors.New("logged in, but no answer")
