package compose

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// hostVariable matches the variables that describe a machine or steer Docker.
// The caller's values would be wrong on a host, so they are never passed on.
var hostVariable = regexp.MustCompile(`^(HOME|PWD|OLDPWD|USER|LOGNAME|UID|GID|SHELL|PATH|LD_LIBRARY_PATH|TMPDIR|HOSTNAME|DISPLAY|XAUTHORITY|` +
	`CUDA_VISIBLE_DEVICES|NVIDIA_VISIBLE_DEVICES|LC_ALL|IFS|(SSH|XDG|COMPOSE|BUILDX|BUILDKIT)_.*|DOCKER_(HOST|CONTEXT|CONFIG|BUILDKIT|API_VERSION|CERT_PATH|TLS.*))$`)

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*`)

func isIdentifier(name string) bool { return name != "" && identifier.FindString(name) == name }

// variables stands in for Compose's own interpolation, only to find the files
// that it will need and the caller's variables that it will read.
type variables struct {
	dotenv map[string]string
	caller map[string]string // those named so far that the caller's shell has
}

func (v *variables) lookup(name string) (string, bool) {
	switch {
	case name == "PWD":
		return ".", true
	case name == "HOME":
		return "~", true
	case isIdentifier(name) && !hostVariable.MatchString(name):
		if value, set := os.LookupEnv(name); set {
			v.caller[name] = value
			return value, true
		}
	}
	value, set := v.dotenv[name]
	return value, set
}

func (v *variables) callerNames() []string { return slices.Sorted(maps.Keys(v.caller)) }

func (v *variables) interpolate(text string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "$")
		out.WriteString(before)
		switch name := identifier.FindString(rest); {
		case !found:
			return out.String()
		case strings.HasPrefix(rest, "{"):
			end := closingBrace(rest)
			out.WriteString(v.substitute(rest[1:end]))
			text = rest[min(end+1, len(rest)):]
		case name != "":
			value, _ := v.lookup(name)
			out.WriteString(value)
			text = rest[len(name):]
		default:
			out.WriteByte('$')
			text = strings.TrimPrefix(rest, "$")
		}
	}
}

func closingBrace(text string) int {
	depth := 0
	for i, c := range text {
		switch c {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return len(text)
}

// substitute reads NAME, NAME:-default, NAME:+other and their relatives.
func (v *variables) substitute(expression string) string {
	name := identifier.FindString(expression)
	value, set := v.lookup(name)
	operation, emptyIsUnset := strings.CutPrefix(expression[len(name):], ":")
	if operation == "" {
		return value
	}
	set = set && (value != "" || !emptyIsUnset)
	other := v.interpolate(operation[1:])
	if operation[0] == '-' && !set || operation[0] == '+' && set {
		return other
	}
	return value
}

var (
	assignment    = regexp.MustCompile(`^\s*(?:export\s+)?([A-Za-z_][\w.-]*)\s*(?:=\s*(.*?)\s*)?$`)
	doubleQuoted  = regexp.MustCompile(`^"((?:[^"\\]|\\.)*)"\s*(#.*)?$`)
	singleQuoted  = regexp.MustCompile(`^'([^']*)'\s*(#.*)?$`)
	comment       = regexp.MustCompile(`\s+#.*$`)
	bareReference = regexp.MustCompile(`\$([A-Za-z_]\w*)`)
)

// dollarVariable holds a dollar sign on the hosts. Compose 1 expands ${NAME} even
// in single quotes, and this is the one escape that all versions read alike.
const dollarVariable = "FLEET_DOLLAR"

var inDoubleQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", "${"+dollarVariable+"}")

// readEnvFile returns an env file's values, and its text for the hosts.
//
// In pa$word, Compose 1 keeps the dollar and later ones put in the variable
// "word". Where there is no such variable, the value is quoted so that all keep it.
func (v *variables) readEnvFile(text string) (values map[string]string, forHosts string) {
	values = map[string]string{}
	isVariable := func(reference []string) bool {
		_, inFile := values[reference[1]]
		_, outside := v.lookup(reference[1])
		return inFile || outside || hostVariable.MatchString(reference[1])
	}
	lines := strings.Split(text, "\n")
	openQuote := ""
	for i, line := range lines {
		match := assignment.FindStringSubmatch(line)
		if openQuote != "" || match == nil {
			if strings.Contains(line, openQuote) {
				openQuote = ""
			}
			continue
		}
		name, value := match[1], match[2]
		if !strings.Contains(line, "=") {
			v.lookup(name)
			continue
		}
		if quoted := singleQuoted.FindStringSubmatch(value); quoted != nil {
			if values[name] = quoted[1]; strings.Contains(quoted[1], "${") {
				lines[i] = name + `="` + inDoubleQuotes.Replace(quoted[1]) + `"`
			}
			continue
		}
		if quoted := doubleQuoted.FindStringSubmatch(value); quoted != nil {
			value = quoted[1]
		} else if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
			if strings.Count(value, value[:1]) == 1 {
				openQuote = value[:1]
			}
			continue
		} else {
			value = comment.ReplaceAllString(value, "")
		}
		references := bareReference.FindAllStringSubmatch(value, -1)
		if len(references) > 0 && !slices.ContainsFunc(references, isVariable) &&
			!strings.ContainsAny(value, `'\`) && !strings.Contains(value, "${") && !strings.Contains(value, "$$") {
			lines[i], values[name] = name+"='"+value+"'", value
			continue
		}
		values[name] = (&variables{dotenv: merged(v.dotenv, values), caller: v.caller}).interpolate(value)
	}
	return values, strings.Join(lines, "\n")
}

func merged(under, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}
