package sshconfig

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// A Request is what would be typed after "ssh".
type Request struct {
	Host, User, Jump string
	Port             int
	IsJump           bool // ssh applies neither -i nor -l to a jump host
}

// ParseDestination reads [user@]host[:port]. An IPv6 address needs brackets only when a port follows.
func ParseDestination(text string) (Request, error) {
	wanted, err := splitDestination(text)
	if err == nil {
		err = wanted.validate()
	}
	if err != nil {
		return Request{}, fmt.Errorf("%q is not a host: %w", text, err)
	}
	return wanted, nil
}

func splitDestination(text string) (Request, error) {
	wanted := Request{Host: text}
	if at := strings.LastIndex(text, "@"); at >= 0 {
		wanted.User, wanted.Host = text[:at], text[at+1:]
		if wanted.User == "" {
			return wanted, errors.New("the login before @ is empty")
		}
	}
	colon := strings.LastIndex(wanted.Host, ":")
	if colon >= 0 && (strings.Count(wanted.Host, ":") == 1 || strings.HasSuffix(wanted.Host[:colon], "]")) {
		port, err := strconv.Atoi(wanted.Host[colon+1:])
		if err != nil || port < 1 || port > 65535 {
			return wanted, errors.New("the port must be a number from 1 to 65535")
		}
		wanted.Host, wanted.Port = wanted.Host[:colon], port
	}
	if strings.HasPrefix(wanted.Host, "[") && strings.HasSuffix(wanted.Host, "]") {
		wanted.Host = wanted.Host[1 : len(wanted.Host)-1]
	}
	return wanted, nil
}

func (r Request) validate() error {
	switch {
	case r.Host == "":
		return errors.New("the name is empty")
	case r.Host[0] == '-' || strings.HasPrefix(r.User, "-"):
		return errors.New("it starts with a dash")
	case !onlyLettersAnd(r.Host, "._-:%+") || !onlyLettersAnd(r.User, `._-@+\`):
		// Names reach the shell of a ProxyCommand through %h and %r.
		return errors.New("it holds a space or a special character")
	}
	return nil
}

func onlyLettersAnd(text, punctuation string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(punctuation, r)
	})
}
