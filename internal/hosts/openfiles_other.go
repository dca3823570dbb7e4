//go:build !unix

package hosts

import "math"

func openFileLimit() int { return math.MaxInt32 }
