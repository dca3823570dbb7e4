package hostset

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// MaxHosts is the most hosts that a set may name.
const MaxHosts = 100_000

const (
	maxNameLength   = 512
	maxRangesInName = 16
	maxDigits       = 19
	maxGroupDepth   = 64
)

var (
	errTooManyHosts  = fmt.Errorf("it names more than %d hosts", MaxHosts)
	errGroupsTooDeep = fmt.Errorf("groups are nested more than %d deep", maxGroupDepth)
)

func nameTooLong(name string) error {
	return fmt.Errorf("%.40s... is longer than the %d bytes that a host's name may have", name, maxNameLength)
}

// Split splits at the commas and spaces that are not within brackets.
func Split(set string) []string {
	inRange := false
	return strings.FieldsFunc(set, func(r rune) bool {
		inRange = r == '[' || inRange && r != ']'
		return !inRange && (r == ',' || unicode.IsSpace(r))
	})
}

// ExpandRanges turns gpu[01-03,7] into gpu01, gpu02, gpu03 and gpu7.
func ExpandRanges(item string) ([]string, error) {
	if strings.Count(item, "[") > maxRangesInName {
		return nil, fmt.Errorf("%.40s... has more than %d ranges", item, maxRangesInName)
	}
	names, longest := []string{""}, 0
	for rest := item; rest != ""; {
		before, after, opens := strings.Cut(rest, "[")
		inside, after, closes := strings.Cut(after, "]")
		numbers := []string{""}
		switch {
		case opens != closes || strings.Contains(before, "]"):
			return nil, fmt.Errorf("the brackets in %.80s do not pair up", item)
		case strings.Count(inside, ":") > 1:
			numbers = []string{"[" + inside + "]"} // an IPv6 address
		case opens:
			var err error
			numbers, err = parseRange(inside)
			if err != nil {
				return nil, fmt.Errorf("in %.80s, %w", item, err)
			}
		}
		if len(names)*len(numbers) > MaxHosts {
			return nil, fmt.Errorf("%.80s: %w", item, errTooManyHosts)
		}
		longest += len(before) + len(slices.MaxFunc(numbers, func(a, b string) int { return len(a) - len(b) }))
		if longest > maxNameLength {
			return nil, nameTooLong(item)
		}
		longer := make([]string, 0, len(names)*len(numbers))
		for _, name := range names {
			for _, number := range numbers {
				longer = append(longer, name+before+number)
			}
		}
		names, rest = longer, after
	}
	return names, nil
}

func parseRange(text string) ([]string, error) {
	var numbers []string
	for part := range strings.SplitSeq(text, ",") {
		from, to, isSpan := strings.Cut(strings.Replace(part, ":", "-", 1), "-")
		from = strings.TrimSpace(from)
		to = strings.TrimSpace(to)
		if !isSpan {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 63)
		last, errLast := strconv.ParseUint(to, 10, 63)
		switch {
		case errFirst != nil || errLast != nil || len(from) > maxDigits:
			return nil, fmt.Errorf("%.40q is not a number or a span such as 1-8", part)
		case last < first:
			return nil, fmt.Errorf("%.40q runs backwards", part)
		case last-first >= uint64(MaxHosts-len(numbers)):
			return nil, errTooManyHosts
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers, nil
}
