package compose

import (
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/workspace"
)

type dockerfile string

// An instruction is one step of a Dockerfile, with its continued lines joined.
type instruction struct {
	keyword     string // in upper case
	words       []string
	first, last int // its lines, from 1
	hasHereDoc  bool
}

var (
	syntaxDirective = regexp.MustCompile(`(?im)^#\s*syntax\s*=`)
	backtickEscape  = regexp.MustCompile("(?i)^(#.*=.*\n)*#\\s*escape\\s*=\\s*`")
	buildKitFlag    = regexp.MustCompile(`^--(mount|network|security|link|chmod|parents|exclude|checksum|keep-git-dir)\b`)
	hereDocument    = regexp.MustCompile(`^\d*<<-?["']?([A-Za-z_]\w*)`)
	skippedLine     = regexp.MustCompile(`^\s*(#|$)`)
)

func (d dockerfile) instructions() []instruction {
	escape := `\`
	if backtickEscape.MatchString(string(d)) {
		escape = "`"
	}
	var (
		all      []instruction
		text     strings.Builder
		first    int
		hereDocs []string // the words that end those that are open
	)
	lines := strings.Split(string(d), "\n")
	for i, line := range lines {
		if len(hereDocs) > 0 {
			if strings.TrimSpace(line) == hereDocs[0] {
				hereDocs = hereDocs[1:]
			}
			continue
		}
		if skippedLine.MatchString(line) {
			continue
		}
		if text.Len() == 0 {
			first = i + 1
		}
		line, continues := strings.CutSuffix(strings.TrimRight(line, " \t\r"), escape)
		text.WriteString(line)
		words := []string{}
		if !continues {
			words = strings.Fields(text.String())
			text.Reset()
		}
		if len(words) == 0 {
			continue
		}
		step := instruction{keyword: strings.ToUpper(words[0]), words: words[1:], first: first, last: i + 1}
		hereDocs = step.hereDocumentEnds()
		// Such a word within quotes opens nothing, and so has no end.
		if len(hereDocs) > 0 && !slices.ContainsFunc(lines[i+1:], func(line string) bool { return strings.TrimSpace(line) == hereDocs[0] }) {
			hereDocs = nil
		}
		step.hasHereDoc = len(hereDocs) > 0
		all = append(all, step)
	}
	return all
}

func (i instruction) takesFlags() bool {
	return i.keyword == "RUN" || i.keyword == "COPY" || i.keyword == "ADD"
}

func (i instruction) hereDocumentEnds() []string {
	var ends []string
	for _, word := range i.words {
		if match := hereDocument.FindStringSubmatch(word); match != nil && i.takesFlags() {
			ends = append(ends, match[1])
		}
	}
	return ends
}

// buildKitFeature names what the instruction uses that the classic builder lacks, or is "".
func (i instruction) buildKitFeature() string {
	if i.hasHereDoc {
		return "a here-document"
	}
	for _, word := range i.words {
		if !i.takesFlags() || !strings.HasPrefix(word, "--") {
			break
		}
		if flag := buildKitFlag.FindString(word); flag != "" {
			return i.keyword + " " + flag
		}
	}
	return ""
}

func (i instruction) declares(argument string) bool {
	return i.keyword == "ARG" && slices.ContainsFunc(i.words, func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return name == argument
	})
}

func (d dockerfile) declares(argument string) bool {
	return slices.ContainsFunc(d.instructions(), func(i instruction) bool { return i.declares(argument) })
}

// wantsKey reports whether the build fetches private code, the fabfile's way.
func (d dockerfile) wantsKey() bool {
	return d.declares(protocol.PrivateKeyArgument) || d.declares(protocol.PublicKeyArgument)
}

func (d dockerfile) needsBuildKit() bool {
	return syntaxDirective.MatchString(string(d)) ||
		slices.ContainsFunc(d.instructions(), func(i instruction) bool { return i.buildKitFeature() != "" })
}

// keptInstructions returns those that end up in the image: of the stage named
// target, or else the last, and of the stages that it is built on.
func (d dockerfile) keptInstructions(target string) []instruction {
	type stage struct {
		base         *stage
		instructions []instruction
	}
	var current *stage
	byName := map[string]*stage{}
	for _, step := range d.instructions() {
		if step.keyword == "FROM" {
			words := slices.DeleteFunc(step.words, func(word string) bool { return strings.HasPrefix(word, "--") })
			current = &stage{}
			if len(words) > 0 {
				current.base = byName[strings.ToLower(words[0])]
			}
			if len(words) > 2 {
				byName[strings.ToLower(words[2])] = current
			}
		} else if current != nil {
			current.instructions = append(current.instructions, step)
		}
	}
	if named := byName[strings.ToLower(target)]; named != nil {
		current = named
	}
	var kept []instruction
	for ; current != nil; current = current.base {
		kept = append(kept, current.instructions...)
	}
	return kept
}

// labelled returns the Dockerfile with the project's label in every stage. The classic builder
// labels only the last. BuildKit leaves no image of an earlier stage, and its syntax is left alone.
func (d dockerfile) labelled(project string) dockerfile {
	if d.needsBuildKit() {
		return d
	}
	return d.afterEachFrom("LABEL " + workspace.ImageLabel + "=" + project)
}

func (d dockerfile) afterEachFrom(line string) dockerfile {
	lines := strings.Split(string(d), "\n")
	for _, step := range d.instructions() {
		if step.keyword == "FROM" {
			lines[step.last-1] += "\n" + line
		}
	}
	return dockerfile(strings.Join(lines, "\n"))
}
