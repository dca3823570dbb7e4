// Bench times fleet, its peers and the floor in turn on one lab, and prints the tables of docs/speed.md.
// Run it from the root of the checkout, as `make bench` does:
//
//	bench [-runs N] [-no-peers] [ROW...]
//
// A row is a file here that calls register.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/test/lab"
)

// A row is one kind of work, with its targets.
type row struct {
	name    string // chooses it on the command line
	place   int    // in the table
	measure func(b *bench)
}

var rows []row

func register(name string, place int, measure func(b *bench)) {
	rows = append(rows, row{name, place, measure})
	slices.SortFunc(rows, func(a, b row) int { return a.place - b.place })
}

func main() {
	var options options
	flag.IntVar(&options.runs, "runs", 0, "time `N` runs, however long that takes, of each contender without a count of its own")
	flag.BoolVar(&options.noPeers, "no-peers", false, "leave out Slurm, GNU parallel, pdsh, pssh, ClusterShell, Fabric and Ansible")
	flag.Parse()
	chosen, err := choose(flag.Args())
	if err == nil {
		err = run(chosen, options)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func choose(names []string) ([]row, error) {
	var known []string
	for _, r := range rows {
		known = append(known, r.name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no row %q; the rows are %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return len(names) > 0 && !slices.Contains(names, r.name) }), nil
}

// run fails if a contender did not do its work. A missed target only shows in the table.
func run(chosen []row, options options) error {
	if err := lab.Enter(); err != nil {
		return fmt.Errorf("there can be no lab, because %w; `make bench` sets one up", err)
	}
	err := lab.Attempt(func(t lab.T) {
		lab.Fleet(t)
		lab.Build(t, "floor", "test/bench/floor")
	})
	if err != nil {
		return err
	}
	var results report
	var failed []string
	for _, r := range chosen {
		began := time.Now()
		b := &bench{options: options, report: &results}
		err := lab.Attempt(func(t lab.T) {
			b.T = t
			defer b.tidy()
			r.measure(b)
		})
		if err != nil {
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", r.name, err)
			failed = append(failed, r.name)
		}
		fmt.Fprintf(os.Stderr, "the row %s took %s\n", r.name, time.Since(began).Round(time.Second))
	}
	fmt.Print(&results)
	if failed != nil {
		return fmt.Errorf("these rows failed: %s", strings.Join(failed, ", "))
	}
	return nil
}
