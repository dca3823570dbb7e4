package origin

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// creationTime includes the inode, since a copy in the Finder keeps the time.
func creationTime(dir string) string {
	var info unix.Stat_t
	if unix.Stat(dir, &info) != nil {
		return ""
	}
	return fmt.Sprintf("%d.%09d %d", info.Btim.Sec, info.Btim.Nsec, info.Ino)
}
