package master

import (
	"errors"
	"net"
	"os"
)

// sendFile is never reached: ssh for Windows cannot be a ControlMaster.
func sendFile(*net.UnixConn, *os.File) error { return errors.ErrUnsupported }

func receiveFiles(*net.UnixConn, int) ([]*os.File, error) { return nil, errors.ErrUnsupported }
