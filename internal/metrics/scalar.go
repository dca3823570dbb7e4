package metrics

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
)

// A Kind is the type of a Scalar.
type Kind int

// The kinds.
const (
	Missing   Kind = iota
	Number         // whose text is JSON
	NonFinite      // NaN, Infinity or -Infinity
	Truth
	Text
)

// A Scalar is one named value, as it was written. The zero Scalar is a missing one.
type Scalar struct {
	Name string
	Kind Kind
	Text string
}

// plainNumber leaves out what would lose digits as a number, such as 007 and 1.10.
var plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.0|\.\d*[1-9])?(e[+-]\d+)?$`)

// FromWord returns the Scalar that a word of a batch's file stands for.
func FromWord(name, word string) Scalar {
	kind := Text
	if plainNumber.MatchString(word) {
		kind = Number
	} else if word == "true" || word == "false" {
		kind = Truth
	}
	return Scalar{Name: name, Kind: kind, Text: word}
}

// Float returns the value of a number, also of one that was written as text, and else NaN.
func (s Scalar) Float() float64 {
	value, err := strconv.ParseFloat(s.Text, 64)
	if err != nil && !math.IsInf(value, 0) {
		return math.NaN()
	}
	return value
}

// The groups that Compare puts in this order, whichever way it sorts within them.
const (
	numbers = iota
	texts
	notNumbers
	missing
)

func (s Scalar) group() int {
	switch {
	case s.Kind == Missing:
		return missing
	case !math.IsNaN(s.Float()):
		return numbers
	case s.Kind == NonFinite:
		return notNumbers
	}
	return texts
}

// Compare orders numbers by their value, and then texts. NaN and what is missing come last, also when it descends.
func Compare(a, b Scalar, descends bool) int {
	if byGroup := cmp.Compare(a.group(), b.group()); byGroup != 0 {
		return byGroup
	}
	if descends {
		a, b = b, a
	}
	if a.group() == numbers {
		return cmp.Compare(a.Float(), b.Float())
	}
	return cmp.Compare(a.Text, b.Text)
}
