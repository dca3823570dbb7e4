package gpuprobe

import (
	"strings"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
)

// sections is what the probe printed, sorted by who printed it.
type sections struct {
	host, claims, driver, cards, processes, links, amd, docker, rules, queue, samples section
}

type section struct {
	lines   []string
	whole   bool
	partial []byte
}

func (s section) read() driver.Section { return driver.Section{Lines: s.lines, IsWhole: s.whole} }

func (s *sections) add(line string) {
	end := strings.IndexAny(line, " +.")
	if end < 0 {
		return
	}
	var to *section
	switch line[:end] {
	case "host":
		to = &s.host
	case "claims":
		to = &s.claims
	case "driver":
		to = &s.driver
	case "cards":
		to = &s.cards
	case "processes":
		to = &s.processes
	case "links":
		to = &s.links
	case "amd":
		to = &s.amd
	case "docker":
		to = &s.docker
	case "rules":
		to = &s.rules
	case "queue":
		to = &s.queue
	case "samples":
		to = &s.samples
	default:
		return
	}
	text := line[end+1:]
	switch line[end] {
	case '.':
		to.whole = true
	case '+':
		to.partial = append(to.partial, text...)
	default:
		to.lines = append(to.lines, string(to.partial)+text)
		to.partial = nil
	}
}
