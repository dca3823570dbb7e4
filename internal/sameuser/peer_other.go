//go:build !linux && !darwin

package sameuser

import "errors"

func peerOf(int) (uid int, err error) { return 0, errors.ErrUnsupported }
