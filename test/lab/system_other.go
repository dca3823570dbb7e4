//go:build !linux

package lab

import (
	"errors"
	"os/exec"
)

var errNotLinux = errors.New("this is not Linux")

func enter() error                    { return errNotLinux }
func mount(_, _, _, _ string) error   { return errNotLinux }
func bind(_, _ string) error          { return errNotLinux }
func unmount(string) error            { return errNotLinux }
func makeNode(string, int, int) error { return errNotLinux }
func isolate(*exec.Cmd)               {}
func runAs(*exec.Cmd, int, int)       {}
func owner(string) (uid, gid int)     { return 0, 0 }
