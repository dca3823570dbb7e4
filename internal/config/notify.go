package config

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"unicode"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

const notifyURLHint = "give a whole address that begins with https:// or http://, with no spaces, quotes or letters outside ASCII in it"

// isNotifyURL is also true for none. A host hands the URL on as one line of text.
func isNotifyURL(text job.Secret) bool {
	if text == "" {
		return true
	}
	isOdd := func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII || r == '"' || r == '\\' }
	address, err := url.Parse(string(text))
	if err != nil || strings.ContainsFunc(string(text), isOdd) {
		return false
	}
	return address.Hostname() != "" && (address.Scheme == "https" || address.Scheme == "http")
}

// NotifyWith returns the [notify] table, with the value of --notify as its url unless that is "".
func (c *Config) NotifyWith(flag job.Secret) (job.Notify, error) {
	if !isNotifyURL(flag) {
		return job.Notify{}, hint.Usage(errors.New("the value of --notify is no URL"), notifyURLHint)
	}
	return job.Notify{URL: cmp.Or(flag, c.Notify.URL), Command: c.Notify.Command}, nil
}
