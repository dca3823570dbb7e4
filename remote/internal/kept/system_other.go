//go:build !linux && !darwin

package kept

import "os"

// isSupported is false where fleet cannot tell who is at the other end of a socket.
const isSupported = false

func ownProgram() string                             { return "" }
func isOwnFolder(string) bool                        { return false }
func shareTerminal() (leave func() <-chan os.Signal) { return func() <-chan os.Signal { return nil } }
