package compose

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
)

var keyLine = regexp.MustCompile(`[A-Za-z0-9+/]{64,}=*`)

// Redact makes a host's message fit to show: without secrets, and with the project's own paths.
func (d *Deployment) Redact(text string) string {
	p := d.project
	secrets := slices.Clone(p.source.secretValues)
	for _, value := range p.source.variables.Caller {
		secrets = append(secrets, value)
	}
	for _, entry := range p.options.Env {
		_, value, _ := strings.Cut(entry, "=")
		secrets = append(secrets, value)
	}
	for _, dir := range []string{d.stage.SourceDir(), d.stage.BuildDir()} {
		text = strings.ReplaceAll(text, p.onHost(dir, ".")+"/", "")
	}
	text = docker.Redact(text, secrets)
	return keyLine.ReplaceAllStringFunc(text, func(run string) string {
		if run == strings.ToLower(run) {
			return run // a digest
		}
		return "***"
	})
}

// A keyFilter drops the lines of a private key from a log.
type keyFilter struct{ inside bool }

func (f *keyFilter) apply(line string) (shown string, keep bool) {
	before, _, begins := strings.Cut(line, "-----BEGIN ")
	begins = begins && strings.Contains(line, "PRIVATE KEY-----")
	wasInside := f.inside
	f.inside = (wasInside || begins) && !strings.Contains(line, "-----END ")
	if begins && !wasInside {
		return before + "***", true
	}
	return line, !wasInside
}

var unsetVariable = regexp.MustCompile(`The \\?"?(\w+)\\?"? variable is not set`)

func (d *Deployment) warnOfUnsetVariables(stderr string) {
	for _, match := range unsetVariable.FindAllStringSubmatch(stderr, -1) {
		d.warn("the compose file reads %s, which is set neither in your shell nor in .env", match[1])
	}
}

var errNoCompose = hint.With(errors.New("no Compose is installed"),
	"install the docker-compose-plugin or docker-compose package on the host, or put Compose in ~/.docker/cli-plugins there")

func (d *Deployment) explainRefusal(stderr string) error {
	var output []string
	for line := range strings.SplitSeq(strings.TrimSpace(stderr), "\n") {
		if !unsetVariable.MatchString(line) && !strings.Contains(line, "level=warning") {
			output = append(output, line)
		}
	}
	return hint.With(fmt.Errorf("the host's Compose refuses the project:\n%s", d.Redact(lastLines(output))),
		"correct the compose file; if it is right, the host's Compose may be too old for it")
}

func lastLines(lines []string) string { return strings.Join(lines[max(len(lines)-logTail, 0):], "\n") }

// ExplainStart turns the output of a failed start into an error with a next step.
func (d *Deployment) ExplainStart(output string) error {
	if d.project.script != "" && strings.Contains(output, `"python3": executable file not found`) {
		return hint.With(errors.New("the image has no python3, which --script runs"), "install it in the Dockerfile")
	}
	return docker.ExplainStart(d.Redact(output))
}
