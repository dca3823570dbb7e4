// Package hostrules reads what a host's admin has laid down in /etc/fleet.toml. Client and helper share it.
package hostrules

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/units"
)

// Path is where a host has its rules, if it has any.
const Path = "/etc/fleet.toml"

// MaxSize is the most that the file may hold.
const MaxSize = 64 << 10

// Rules bind all who use fleet on a host. The zero value forbids nothing.
type Rules struct {
	MaxGPUsPerUser int           // 0 for no limit
	MaxTime        time.Duration // 0 for no limit
	AllowGPUs      []int         // nil allows all
	Drain          string        // why no job is to start, or ""
	SharedDir      string

	// Broken says why the file cannot be read. No job starts then, since it may have been meant to drain the host.
	Broken      string
	UnknownKeys []string
}

// Unreadable are the rules of a host whose file cannot be opened.
var Unreadable = Rules{Broken: Path + " cannot be read; it must be a file with mode 0644"}

// Closed returns why no job may start at all, or "".
func (r Rules) Closed() string {
	if r.Drain != "" {
		return "drained by " + Path + ": " + r.Drain
	}
	return r.Broken
}

// Timeout returns the time-out of a job that asks for wanted, where 0 is none.
func (r Rules) Timeout(wanted time.Duration) time.Duration { return cmp.Or(wanted, r.MaxTime) }

// Parse reads the file's text.
func Parse(text string) Rules {
	var rules Rules
	settings, err := scan(text)
	for _, s := range settings {
		if err == nil {
			err = rules.set(s)
		}
	}
	if err != nil {
		return Rules{Broken: fmt.Sprintf("%s cannot be read: %v", Path, err)}
	}
	return rules
}

// host.sh finds shared_dir with sed, so it must need no escapes.
var plainPath = regexp.MustCompile(`^/[\w./-]+$`)

func (r *Rules) set(s setting) error {
	var next error
	switch s.key {
	case "max_gpus_per_user":
		r.MaxGPUsPerUser = s.value.number()
		if r.MaxGPUsPerUser < 1 {
			next = errors.New("give a whole number of 1 or more, without quotes")
		}
	case "max_time":
		r.MaxTime, next = units.ParseDuration(s.value.text)
	case "allow_gpus":
		r.AllowGPUs, next = indexesOf(s.value)
	case "drain":
		r.Drain = strings.TrimSpace(s.value.text)
		if !s.value.isQuoted {
			next = errors.New(`give the reason in quotes, as in drain = "new driver", or take the line out`)
		}
	case "shared_dir":
		r.SharedDir = s.value.text
		if !plainPath.MatchString(r.SharedDir) || s.value.hasEscapes {
			next = errors.New("give a whole path of letters, digits, '.', '_' and '-'")
		}
	default:
		r.UnknownKeys = append(r.UnknownKeys, s.key)
	}
	if next != nil {
		return fmt.Errorf("line %d: %s: %w", s.line, s.key, next)
	}
	return nil
}

// number returns -1 for what is not a whole number.
func (v value) number() int {
	n, err := strconv.Atoi(v.text)
	if err != nil || v.isQuoted {
		return -1
	}
	return n
}

func indexesOf(list value) ([]int, error) {
	next := errors.New("give a list of nvidia-smi's indexes, such as [0, 1]")
	if !list.isList {
		return nil, next
	}
	indexes := []int{}
	for _, item := range list.items {
		if item.number() < 0 {
			return nil, next
		}
		indexes = append(indexes, item.number())
	}
	return indexes, nil
}
