package jobssh

import (
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

// A Block is a job's entry in an ssh config.
type Block struct {
	Alias        string
	ProxyCommand []string
	KeyDir       string // of HostKey
}

var (
	plainName  = regexp.MustCompile(`^\w[\w.-]*$`)
	notInAName = regexp.MustCompile(`[^\w.-]+`)
	plainWord  = regexp.MustCompile(`^[\w./:=,@+-]+$`)
)

// Names returns what ssh is to call j, which the user has called pattern, and what each connection is to look for.
// That is a name where it can be, so that the block also serves the next job of that name.
func Names(j job.Job, pattern string, hostNames []string) (alias, lookFor string) {
	switch {
	case plainName.MatchString(pattern):
		alias, lookFor = pattern, pattern
	case plainName.MatchString(j.Name):
		alias, lookFor = j.Name, j.Name
	default:
		alias, lookFor = strings.Trim(notInAName.ReplaceAllString(j.Name, "-"), "-.")+"-"+j.ShortID(), j.ID
	}
	// The block must not take the place of a host's own.
	isHost := slices.ContainsFunc(hostNames, func(name string) bool { return strings.EqualFold(name, alias) })
	if isHost || !plainName.MatchString(alias) {
		alias = "job-" + strings.TrimPrefix(alias, "-")
	}
	return alias, lookFor
}

// Text returns the block's lines.
func (b Block) Text() (string, error) {
	var words []string
	for _, word := range append([]string{b.KeyDir}, b.ProxyCommand...) {
		if strings.ContainsFunc(word, unicode.IsControl) {
			return "", hint.Usage(fmt.Errorf("an ssh config cannot hold %q", word), "use a name without line breaks or tabs")
		}
	}
	for _, word := range b.ProxyCommand {
		words = append(words, quoteForProxyCommand(word))
	}
	knownHosts := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.ToSlash(filepath.Join(b.KeyDir, knownHostsFile)))
	lines := []string{
		"Host " + b.Alias,
		"ProxyCommand " + strings.Join(words, " "),
		"HostKeyAlias " + hostKeyAlias,
		`UserKnownHostsFile "` + knownHosts + `"`,
		"StrictHostKeyChecking yes",
	}
	return strings.ReplaceAll(strings.Join(lines, "\n  "), "%", "%%") + "\n", nil
}

// quoteForProxyCommand writes a word that sh, fish and tcsh all read alike, since ssh passes the line to the user's $SHELL.
func quoteForProxyCommand(word string) string {
	switch {
	case plainWord.MatchString(word):
		return word
	case runtime.GOOS == "windows":
		return `"` + strings.ReplaceAll(filepath.ToSlash(word), `"`, `\"`) + `"`
	}
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`).Replace(word) + "'"
}
