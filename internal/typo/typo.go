// Package typo finds the word that a user may have meant.
package typo

import (
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// Nearest returns the candidate that word is most like, and whether it is so
// close that word is probably a typing mistake.
func Nearest(word string, candidates []string) (nearest string, isTypo bool) {
	const compared = 100 // bytes; the cost is the product of two lengths
	start := func(text string) string { return strings.ToLower(text[:min(len(text), compared)]) }
	best := -1
	for _, candidate := range candidates {
		distance := smetrics.WagnerFischer(start(word), start(candidate), 1, 1, 1)
		if distance == 2 && slices.Equal(letters(word), letters(candidate)) {
			distance = 1 // two letters swapped are one slip
		}
		if best < 0 || distance < best {
			nearest, best = candidate, distance
		}
	}
	// Two edits turn any short word into another.
	return nearest, len(word) < compared && (best == 0 || best == 1 || best == 2 && len(nearest) > 4)
}

func letters(word string) []rune { return slices.Sorted(slices.Values([]rune(strings.ToLower(word)))) }
