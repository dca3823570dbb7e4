// Command overlay builds the helpers in a folder, and writes there the overlay.json with which go build embeds them.
// It runs at the root of the module.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/internal/bootstrap/helperbuild"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "overlay:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("give one folder")
	}
	folder, err := filepath.Abs(args[0])
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	compiler := helperbuild.Compiler{Go: "go", Dir: root, Env: os.Environ()}
	_, err = compiler.Overlay(context.Background(), folder, helperbuild.Archs...)
	return err
}
