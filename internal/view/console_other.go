//go:build !windows

package view

import "os"

const keyboardPath = "/dev/tty"

func enableEscapes(*os.File) bool { return true }
