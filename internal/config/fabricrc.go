package config

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/syntax"
	"github.com/fleet/fleet/internal/textfile"
)

// A fabricrc is ~/.fabricrc, in which any key may be a group and many are not.
type fabricrc map[string]string

func readFabricrc(file string) (fabricrc, error) {
	text, err := textfile.Read(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, hint.Usage(err, "make the file readable, or remove it")
	}
	rc := fabricrc{}
	for i, line := range strings.Split(text, "\n") {
		key, value, isSetting := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		if !isSetting || strings.HasPrefix(key, "#") {
			continue
		}
		cause := syntax.Damage(key)
		if cause == nil {
			cause = syntax.FindLookalike(key)
		}
		if cause != nil {
			return nil, hint.Usage(fmt.Errorf("%s, line %d: %w", file, i+1, cause), "%s", hint.Of(cause))
		}
		rc[key] = strings.Trim(strings.TrimSpace(remark.ReplaceAllString(value, "")), `"'`)
	}
	return rc, nil
}

var (
	fabricSettings = []string{
		"user", "gateway", "shell", "fabfile", "exclude_hosts", "roles", "sudo_user", "sudo_prefix", "sudo_prompt", "path_behavior",
	}
	remark    = regexp.MustCompile(`[\s\p{Zs}]#.*`)
	secretKey = regexp.MustCompile(`(?i)passw|secret|token|(^|_)key`)
	notHosts  = regexp.MustCompile(`(?i)^(true|false|none|\d+)$|[/~]`)
)

// group returns the hosts of a key, unless it is plainly a setting.
func (rc fabricrc) group(key string) (members []string, isGroup bool) {
	value, found := rc[key]
	if !found || slices.Contains(fabricSettings, key) || secretKey.MatchString(key) || notHosts.MatchString(value) {
		return nil, false
	}
	return []string{value}, true
}
