// Command fleet finds free GPUs on machines shared over SSH, and runs work on them.
package main

import (
	"os"

	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/bootstrap/embedded"
	"github.com/fleet/fleet/internal/cli"
	"github.com/fleet/fleet/internal/helper"
	"github.com/fleet/fleet/remote"
)

func main() {
	args := os.Args[1:]
	if helper.IsCall(args) {
		os.Exit(helper.Main(args))
	}
	if remote.InitKeeper(args) {
		return
	}
	bootstrap.Enable(embedded.Helpers())
	os.Exit(cli.Main(args))
}
