package job

import (
	"slices"
	"strings"
)

// A NodeMismatch is how a container's device nodes differ from those of its cards.
type NodeMismatch struct {
	Missing []string // of its own cards
	Foreign []string // of other cards
}

// CompareNodes returns what is wrong with a container that has these nodes.
func (a Access) CompareNodes(given []string) (mismatch NodeMismatch) {
	for _, node := range a.Nodes {
		if !slices.Contains(given, node) {
			mismatch.Missing = append(mismatch.Missing, node)
		}
	}
	for _, node := range a.OtherNodes {
		if slices.Contains(given, node) {
			mismatch.Foreign = append(mismatch.Foreign, node)
		}
	}
	return mismatch
}

// IsZero reports whether nothing is wrong.
func (m NodeMismatch) IsZero() bool { return len(m.Missing) == 0 && len(m.Foreign) == 0 }

// Describe completes "the container gets".
func (m NodeMismatch) Describe() string {
	missing, foreign := strings.Join(m.Missing, ", "), strings.Join(m.Foreign, ", ")
	switch {
	case foreign == "":
		return "no " + missing + ", which is its GPU"
	case missing == "":
		return "another GPU's " + foreign
	}
	return "another GPU's " + foreign + " in place of " + missing
}
