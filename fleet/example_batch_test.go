//go:build linux

package fleet_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/fleet"
)

// Run a sweep of two tasks on this machine, and read their results.
func ExampleFleet_Batch() {
	dir, err := os.MkdirTemp("", "sweep")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	project := filepath.Join(dir, "project")
	writeFile(filepath.Join(project, "fleet.toml"), fmt.Sprintf("remote_dir = %q\n[limits]\ncpu = 100\nmemory = 100\n", dir))
	writeFile(filepath.Join(project, "sweep.toml"), "command = 'echo $(({n} * {n})) >$FLEET_OUT/square'\ngpus = 0\nmatrix.n = [3, 4]\n")

	config, err := fleet.LoadConfig(project, "")
	if err != nil {
		log.Fatal(err)
	}
	targets, err := config.Select([]string{"local"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	file, err := fleet.ReadBatch(filepath.Join(project, "sweep.toml"))
	if err != nil {
		log.Fatal(err)
	}
	f := fleet.New(config, targets, fleet.Options{})
	defer f.Close()

	outcome, err := f.Batch(context.Background(), file, fleet.BatchOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, task := range outcome.Tasks {
		square, _ := os.ReadFile(filepath.Join(task.Results, "square"))
		fmt.Printf("%s %s %s", task.Name, task.State, square)
	}
	// Output:
	// n=3 done 9
	// n=4 done 16
}

func writeFile(path, text string) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		log.Fatal(err)
	}
}
