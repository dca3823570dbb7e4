package dotenv

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/compose-spec/compose-go/v2/template"

	"github.com/fleet/fleet/internal/hint"
)

const maxExpanded = 32 << 20

var errTooLarge = hint.With(fmt.Errorf("its variables expand to more than %d MiB", maxExpanded>>20),
	"look for a variable that repeats itself")

// Variables are what ${NAME} can read. A variable that describes a machine is the host's, or else
// the project's. Any other is the caller's shell's, or else the project's, or else the host's.
type Variables struct {
	Caller map[string]string // those looked up so far that the caller's shell has
	Unset  map[string]bool   // those that Interpolate has read as empty for want of a value

	host      Host
	askedHost map[string]bool
	project   map[string]string
	expanded  int // bytes
}

// New returns the variables of the caller and of host.
func New(host Host) *Variables {
	return &Variables{Caller: map[string]string{}, Unset: map[string]bool{}, host: host, askedHost: map[string]bool{}}
}

// Over returns v, with values for the names that it lacks. What either looks up is noted in both.
func (v *Variables) Over(values map[string]string) *Variables {
	merged := *v
	merged.project = map[string]string{}
	maps.Copy(merged.project, values)
	maps.Copy(merged.project, v.project)
	return &merged
}

// HostNames returns the names that were looked up in the host's variables so far.
func (v *Variables) HostNames() []string { return slices.Sorted(maps.Keys(v.askedHost)) }

// Lookup returns a variable, but none of the host's that does not describe it.
func (v *Variables) Lookup(name string) (string, bool) {
	if hostVariable.MatchString(name) {
		if value, set := v.ofHost(name); set {
			return value, true
		}
	} else if value, set := os.LookupEnv(name); set && IsPortable(name) {
		v.Caller[name] = value
		return value, true
	}
	value, set := v.project[name]
	return value, set
}

func (v *Variables) ofHost(name string) (string, bool) {
	v.askedHost[name] = true
	return v.host.lookup(name)
}

// spend returns value, or nothing once too much has been expanded.
func (v *Variables) spend(value string) string {
	v.expanded += len(value)
	if v.expanded > maxExpanded {
		return ""
	}
	return value
}

// Interpolate replaces the variables in a value of a compose file.
func (v *Variables) Interpolate(text string) (string, error) {
	if err := checkDepth(text); err != nil {
		return "", err
	}
	result, err := template.Substitute(markReferences(text), unmarked(func(r reference) (string, bool) {
		value, set := v.Lookup(r.name)
		if !set {
			value, set = v.ofHost(r.name)
		}
		switch {
		case set:
			return v.spend(value), true
		case r.form == required && v.host == nil:
			return r.name, true // only a real host can lack it
		case r.form == bare || r.form == braced:
			v.Unset[r.name] = true
			return "", true // or the parser would log it
		}
		return "", false
	}))
	if v.expanded > maxExpanded {
		return "", errTooLarge
	}
	return removeMarks(result), cmp.Or(explainTemplate(err, true), err)
}

// Values returns what a file assigns. earlier holds the values of the files that a service lists before it.
//
// Compose reads a .env twice if a service names it too. A line may then use a later
// one, which holds here as well, but a line that appends to a value does so only once.
func (v *Variables) Values(f *File, earlier map[string]string) (map[string]string, error) {
	first := reading{variables: New(v.host).Over(v.project), file: f, earlier: earlier}
	later, _ := first.run() // what fails here may be set by a later line
	second := reading{variables: v, file: f, earlier: earlier, later: later}
	return second.run()
}

// A reading is one pass over a file.
type reading struct {
	variables      *Variables
	file           *File
	earlier, later map[string]string

	line             int
	values, assigned map[string]string // before this statement, and by it
}

// run goes through the whole file, and returns the first error.
func (r *reading) run() (_ map[string]string, firstErr error) {
	r.values = map[string]string{}
	for _, s := range r.file.statements {
		r.line, r.assigned = s.line, map[string]string{}
		err := parseStatement(s.text, r.assigned, func(ref reference) (string, bool) {
			value, set := r.lookup(ref)
			return r.variables.spend(value), set
		})
		if r.variables.expanded > maxExpanded {
			return nil, r.file.errorAt(s, errTooLarge)
		}
		if err != nil && firstErr == nil {
			firstErr = r.file.errorAt(s, err)
		}
		maps.Copy(r.values, r.assigned)
	}
	return r.values, firstErr
}

func (r *reading) lookup(ref reference) (string, bool) {
	if value, set := r.variables.Lookup(ref.name); set {
		return value, true
	}
	for _, known := range []map[string]string{r.assigned, r.values, r.earlier} {
		if value, set := known[ref.name]; set {
			return value, true
		}
	}
	assignedAt := r.file.firstLine[ref.name]
	if value, set := r.later[ref.name]; set && assignedAt > r.line {
		return value, true
	}
	describesHost := hostVariable.MatchString(ref.name)
	if ref.form == bare && assignedAt == 0 && !describesHost {
		return "$" + ref.name, true // pa$word, as Compose 1 reads it
	}
	if ref.form == required && describesHost && r.variables.host == nil {
		return ref.name, true // only a real host can lack it
	}
	if value, set := r.variables.ofHost(ref.name); set {
		return value, true
	}
	return "", ref.form == bare || ref.form == braced // the parser would log these as unset
}
