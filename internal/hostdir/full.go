package hostdir

import "strings"

// IsDiskFull reports whether err comes from a full disk. Docker's own shows only in its messages.
func IsDiskFull(err error) bool {
	if err == nil {
		return false
	}
	text := strings.ToLower(err.Error())
	return strings.Contains(text, "no space left") || strings.Contains(text, "quota exceeded")
}
