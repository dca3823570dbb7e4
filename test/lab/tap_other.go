//go:build !linux

package lab

import "os"

func openTap(string) (*os.File, error) { return nil, errNotLinux }
