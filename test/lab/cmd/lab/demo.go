package main

import (
	"fmt"
	"strings"

	"github.com/fleet/fleet/test/lab"
)

var demoLines = []string{
	"fleet on machines availability",
	"fleet on machines deploy train --script fit -n 2",
	"fleet on machines ps",
	"fleet on machines logs train --tail 3",
	"fleet on machines stop train",
}

func demo(t lab.T, _ []*lab.Host) {
	project := copyExamples(t, "alice") + "/train"
	for _, line := range demoLines {
		fmt.Printf("\nalice@laptop:~/examples/train$ %s\n", line)
		words := strings.Fields(line)
		cmd := attach(lab.Command("alice", words[0], words[1:]...))
		cmd.Dir = project
		if err := cmd.Run(); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
	fmt.Println("\nRemoving the hosts. `make lab` opens a shell among them.")
}
