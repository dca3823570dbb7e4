//go:build !linux

package helper

import (
	"fmt"
	"os"
)

// Main fails, since only Linux hosts run jobs.
func Main([]string) int {
	fmt.Fprintln(os.Stderr, "fleet starts jobs only on Linux")
	return 1
}
