package lab

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// openTap makes a TAP device that passes TCP's large segments whole, which keeps a fast transfer cheap.
func openTap(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI | unix.IFF_VNET_HDR)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open /dev/net/tun: %w", err)
	}
	if err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err == nil {
		err = unix.IoctlSetInt(fd, unix.TUNSETOFFLOAD, unix.TUN_F_CSUM|unix.TUN_F_TSO4)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, fmt.Errorf("make the TAP device %s: %w", name, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}
