package origin

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// creationTime is "" where the file system does not keep it. The inode tells apart folders made in one tick.
func creationTime(dir string) string {
	var info unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_BTIME|unix.STATX_INO, &info) != nil || info.Mask&unix.STATX_BTIME == 0 {
		return ""
	}
	return fmt.Sprintf("%d.%09d %d", info.Btime.Sec, info.Btime.Nsec, info.Ino)
}
