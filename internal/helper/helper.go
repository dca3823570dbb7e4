// Package helper is the program that fleet brings along to a host, for what must go on without the
// client. It and the packages below it run on hosts, and use only the standard library.
package helper

import "github.com/fleet/fleet/internal/helper/protocol"

// IsCall reports whether a program was started with these arguments to be the helper.
func IsCall(args []string) bool { return len(args) > 0 && args[0] == protocol.Flag }
