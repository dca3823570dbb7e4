// Command fleet-helper is the helper alone, as releases embed it.
package main

import (
	"os"

	"github.com/fleet/fleet/internal/helper"
)

func main() { os.Exit(helper.Main(os.Args[1:])) }
