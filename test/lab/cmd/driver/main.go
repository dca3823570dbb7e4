//go:build linux

// Driver stands in for NVIDIA's programs on a lab host. It acts as the one that it is called by.
package main

import (
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	var err error
	name := filepath.Base(os.Args[0])
	switch name {
	case "nvidia-smi":
		os.Exit(smi(os.Args[1:]))
	case "nvidia-container-runtime-hook":
		err = hook()
	case "nvidia-container-runtime":
		err = wrapRunc(os.Args[1:], addHook, dropMissingCapabilities, fitMemoryLock)
	case "runc":
		err = wrapRunc(os.Args[1:], dropMissingCapabilities, fitMemoryLock)
	default:
		err = fmt.Errorf("there is no stand-in for %s", name)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
