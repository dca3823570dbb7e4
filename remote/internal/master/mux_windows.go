package master

import (
	"errors"
	"net"
	"os"
)

// sendFile is never reached: ssh for Windows cannot be a ControlMaster.
func sendFile(*net.UnixConn, *os.File) error { return errors.ErrUnsupported }
