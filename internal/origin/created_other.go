//go:build !linux && !darwin

package origin

// creationTime is not known here, so a moved folder is told by its files.
func creationTime(string) string { return "" }
