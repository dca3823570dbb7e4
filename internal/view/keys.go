package view

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/keymgmt"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/keys"
)

var keyStyles = map[keymgmt.State]style{keymgmt.Works: green, keymgmt.Refused: red, keymgmt.Absent: dim}

// keyTable shows the hosts and the keypairs. change, if not nil, words what was done on a host.
func (t *Terminal) keyTable(outcome keymgmt.Report, dryRun bool, change func(keymgmt.HostKeys) string) {
	t.report.DryRun = dryRun
	tab := table{header: []string{"HOST", "KEY"}}
	other, otherName := outcome.Next, "next"
	if outcome.Old != nil {
		other, otherName = outcome.Old, "old"
	}
	if other != nil {
		tab.header = append(tab.header, strings.ToUpper(otherName))
	}
	if change != nil {
		tab.header = append(tab.header, "CHANGE")
	}
	state := func(s keymgmt.State) cell { return cell{orDash(string(s)), keyStyles[s]} }
	for _, result := range outcome.Hosts {
		got := result.Value
		row := []cell{{result.Host, bold}, state(got.Current)}
		if other != nil {
			row = append(row, state(got.Next+got.Old)) // at most one of them exists
		}
		if result.Status == hosts.Skipped && change != nil {
			row = append(row, cell{"none: " + result.Err.Error(), dim})
		} else if change != nil {
			row = append(row, cell{text: orDash(change(got))})
		}
		tab.add(row...)
	}
	t.printTable(&tab)
	t.printPair("key", outcome.Current)
	t.printPair(otherName, other)

	record(t, outcome.Hosts, func(k keymgmt.HostKeys) report.HostKeys { return report.NewHostKeys(outcome, k) })
}

func (t *Terminal) printPair(name string, pair *keys.Pair) {
	if pair != nil {
		t.Print("%-5s %s", name+":", pair.Path)
		t.Print("      %s", keys.Fingerprint(pair.Public))
	}
}

func countHosts[T any](results []hosts.Result[T], counts func(T) bool) int {
	return len(lists.Filter(results, func(r hosts.Result[T]) bool { return counts(r.Value) }))
}

func keyWorks(k keymgmt.HostKeys) bool   { return k.Current == keymgmt.Works }
func keyAdded(k keymgmt.HostKeys) bool   { return k.Added }
func keyRemoved(k keymgmt.HostKeys) bool { return k.Removed }

func wordIf(done bool, word string) string {
	if !done {
		return ""
	}
	return word
}

func worksOn(outcome keymgmt.Report) string {
	summary := fmt.Sprintf("the key works on %d of %s", countHosts(outcome.Hosts, keyWorks), Count(len(outcome.Hosts), "host"))
	return summary + wordIf(outcome.Next != nil || outcome.Old != nil, "; 'fleet keys rotate' has a rotation to finish")
}

// KeysSetUp shows where fleet's key was registered.
func (t *Terminal) KeysSetUp(outcome keymgmt.Report, dryRun bool) {
	t.keyTable(outcome, dryRun, func(k keymgmt.HostKeys) string { return wordIf(k.Added, tense(dryRun, "added", "add")) })
	if dryRun {
		makePair := wordIf(outcome.Current == nil, "make a keypair, and ")
		t.printSummary("would " + makePair + "register the key on " + Count(countHosts(outcome.Hosts, keyAdded), "host"))
	} else {
		t.printSummary(worksOn(outcome))
	}
}

// KeyStatus shows where fleet's keys log in.
func (t *Terminal) KeyStatus(outcome keymgmt.Report) {
	t.keyTable(outcome, false, nil)
	if len(outcome.Elsewhere) > 0 {
		t.Print("also registered on %s", FoldHosts(outcome.Elsewhere))
	}
	if outcome.Current == nil {
		t.printSummary("fleet has no key yet: 'fleet keys setup' makes one")
	} else {
		t.printSummary(worksOn(outcome))
	}
}

// KeysRotated shows how far a rotation has come.
func (t *Terminal) KeysRotated(outcome keymgmt.Report, options keymgmt.RotateOptions) {
	dryRun, leaving := options.DryRun, "old"
	if options.Cancel {
		leaving = "new"
	}
	t.keyTable(outcome, dryRun, func(k keymgmt.HostKeys) string {
		if k.Added && k.Removed {
			return tense(dryRun, "replaced", "replace")
		}
		return wordIf(k.Added, tense(dryRun, "added", "add")+" the new key") +
			wordIf(k.Removed, tense(dryRun, "removed", "remove")+" the "+leaving+" key")
	})
	switch {
	case dryRun:
		t.printSummary("would take the " + leaving + " key off " + Count(countHosts(outcome.Hosts, keyRemoved), "host"))
	case outcome.Next == nil && outcome.Old == nil:
		t.printSummary(fmt.Sprintf("the %s key is gone, and this one works on %s", leaving, Count(countHosts(outcome.Hosts, keyWorks), "host")))
	}
}

// KeysRevoked shows which hosts have lost fleet's key.
func (t *Terminal) KeysRevoked(outcome keymgmt.Report, options keymgmt.RevokeOptions) {
	done, summary := tense(options.DryRun, "removed", "remove"), " the key from "
	if options.Forget {
		done = tense(options.DryRun, "forgot", "forget")
		summary = " "
	}
	t.keyTable(outcome, options.DryRun, func(k keymgmt.HostKeys) string { return wordIf(k.Removed, done) })
	t.printSummary(done + summary + Count(countHosts(outcome.Hosts, keyRemoved), "host"))
}

// Meshed shows how the hosts reach each other.
func (t *Terminal) Meshed(results []hosts.Result[keymgmt.Meshed], options keymgmt.MeshOptions) {
	t.report.DryRun = options.DryRun
	tab := table{header: []string{"HOST", "CHANGE", "REACHED", "KNOWN AS"}, right: map[int]bool{2: true}}
	done := tense(options.DryRun, "joined", "join")
	if options.Remove {
		tab.header = tab.header[:2]
		done = tense(options.DryRun, "removed", "remove")
	}
	ready := 0
	for _, result := range results {
		m, reached := result.Value, cell{text: "-"}
		if m.Reached > 0 {
			reached = number(m.Reached)
		}
		change := cmp.Or(wordIf(m.Changed, done), wordIf(result.Status == hosts.OK, "none needed"), "-")
		tab.add(cell{result.Host, bold}, cell{text: change}, reached, cell{text: strings.Join(m.Names, " ")})
		if result.Status == hosts.OK {
			ready++
		}
	}
	t.printTable(&tab)
	record(t, results, report.NewMeshed)
	changed := Count(countHosts(results, func(m keymgmt.Meshed) bool { return m.Changed }), "host")
	switch {
	case options.DryRun:
		t.printSummary("would change " + changed)
	case options.Remove:
		t.printSummary(Count(ready, "host") + " out of the mesh")
	default:
		t.printSummary(Count(ready, "host") + " can log in to the mesh")
	}
}
