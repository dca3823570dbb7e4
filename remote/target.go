package remote

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/fleet/fleet/internal/hint"
)

// Local is the name of this machine, which is reached without SSH.
const Local = "local"

// A Target names a host and, optionally, the login and port to use on it.
type Target struct {
	Name string // what results and messages call it
	Host string // an ssh alias, host name or address
	User string // "" leaves it to the options and the ssh configuration
	Port int    // 0 leaves it to the ssh configuration
}

// IsLocal reports whether t is this machine.
func (t Target) IsLocal() bool { return t.Host == Local && t.User == "" && t.Port == 0 }

// ParseTarget reads [user@]host[:port]. An IPv6 address needs brackets only
// when a port follows.
func ParseTarget(text string) (Target, error) {
	t := Target{Name: text, Host: text}
	invalid := func(why string) (Target, error) {
		return Target{}, hint.Usage(fmt.Errorf("%q is not a host: %s", text, why),
			"write a host as NAME, USER@NAME or USER@NAME:PORT")
	}
	if at := strings.LastIndex(text, "@"); at >= 0 {
		if t.User, t.Host = text[:at], text[at+1:]; t.User == "" {
			return invalid("the login before @ is empty")
		}
	}
	if colon := strings.LastIndex(t.Host, ":"); colon >= 0 &&
		(strings.Count(t.Host, ":") == 1 || strings.HasSuffix(t.Host[:colon], "]")) {
		port, err := strconv.Atoi(t.Host[colon+1:])
		if err != nil || port < 1 || port > 65535 {
			return invalid("the port must be a number from 1 to 65535")
		}
		t.Host, t.Port = t.Host[:colon], port
	}
	if strings.HasPrefix(t.Host, "[") && strings.HasSuffix(t.Host, "]") {
		t.Host = t.Host[1 : len(t.Host)-1]
	}
	switch {
	case t.Host == "":
		return invalid("the name is empty")
	case t.Host[0] == '-' || strings.HasPrefix(t.User, "-"):
		return invalid("it starts with a dash")
	case !onlyLettersAnd(t.Host, "._-:%+") || !onlyLettersAnd(t.User, `._-@+\`):
		// Names reach the shell of a ProxyCommand through %h and %r.
		return invalid("it holds a space or a special character")
	}
	return t, nil
}

func onlyLettersAnd(text, punctuation string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(punctuation, r)
	})
}
