// Command fleet finds free GPUs on machines shared over SSH, and runs work on them.
package main

import (
	"os"

	"github.com/fleet/fleet/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
