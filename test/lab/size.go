package lab

import "os"

// Size chooses how often a test repeats itself, or how much it sends: full under `make test FULL=1`, and else quick.
func Size(quick, full int) int {
	if os.Getenv("FLEET_LAB_FULL") == "1" {
		return full
	}
	return quick
}
