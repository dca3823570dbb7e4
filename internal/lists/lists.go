// Package lists has what the standard package slices lacks.
package lists

import (
	"fmt"
	"slices"
	"strings"
)

// Filter returns a new slice of the items for which keep is true.
func Filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// At returns a new slice of the items at these positions.
func At[T any](items []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = items[position]
	}
	return picked
}

// TrueFirst compares two answers, for a sort that puts yes before no.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// JoinFirst joins up to limit names with commas, and counts the rest: "a, b and 3 more".
func JoinFirst(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}
