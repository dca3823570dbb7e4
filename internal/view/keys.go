package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/fleet"
	"github.com/fleet/fleet/internal/keymgmt"
	"github.com/fleet/fleet/keys"
)

var keyStyles = map[keymgmt.State]style{keymgmt.Works: green, keymgmt.Refused: red, keymgmt.Absent: dim}

type keyJSON struct {
	State       *keymgmt.State `json:"state"`
	Path        string         `json:"path"`
	Type        keys.Type      `json:"type"`
	Fingerprint string         `json:"fingerprint"`
}

func toKeyJSON(pair *keys.Pair, state keymgmt.State) *keyJSON {
	if pair == nil {
		return nil
	}
	return &keyJSON{orNull(state), pair.Path, pair.Type(), ssh.FingerprintSHA256(pair.Public)}
}

// keyTable shows the hosts and the keypairs. change, if not nil, words what was done on a host.
func (t *Terminal) keyTable(report keymgmt.Report, dryRun bool, change func(keymgmt.HostKeys) string) {
	t.document.DryRun = dryRun
	tab := table{header: []string{"HOST", "KEY"}}
	other, otherName := report.Next, "next"
	if report.Old != nil {
		other, otherName = report.Old, "old"
	}
	if other != nil {
		tab.header = append(tab.header, strings.ToUpper(otherName))
	}
	if change != nil {
		tab.header = append(tab.header, "CHANGE")
	}
	state := func(s keymgmt.State) cell { return cell{orDash(string(s)), keyStyles[s]} }
	for _, result := range report.Hosts {
		got := result.Value
		row := []cell{{result.Host, bold}, state(got.Current)}
		if other != nil {
			row = append(row, state(got.Next+got.Old)) // at most one of them exists
		}
		if result.Status == fleet.Skipped && change != nil {
			row = append(row, cell{"none: " + result.Err.Error(), dim})
		} else if change != nil {
			row = append(row, cell{text: orDash(change(got))})
		}
		tab.add(row...)
	}
	t.printTable(&tab)
	t.printPair("key", report.Current)
	t.printPair(otherName, other)

	type hostKeysJSON struct {
		Key     *keyJSON `json:"key"`
		NextKey *keyJSON `json:"next_key"`
		OldKey  *keyJSON `json:"old_key"`
		Added   bool     `json:"added"`
		Removed bool     `json:"removed"`
	}
	record(t, report.Hosts, func(k keymgmt.HostKeys) hostKeysJSON {
		return hostKeysJSON{toKeyJSON(report.Current, k.Current), toKeyJSON(report.Next, k.Next), toKeyJSON(report.Old, k.Old), k.Added, k.Removed}
	})
}

func (t *Terminal) printPair(name string, pair *keys.Pair) {
	if pair != nil {
		t.Print("%-5s %s", name+":", pair.Path)
		t.Print("      %s", keys.Fingerprint(pair.Public))
	}
}

func countHosts[T any](results []fleet.Result[T], counts func(T) bool) int {
	return len(slices.DeleteFunc(slices.Clone(results), func(r fleet.Result[T]) bool { return !counts(r.Value) }))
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

func worksOn(report keymgmt.Report) string {
	summary := fmt.Sprintf("the key works on %d of %s", countHosts(report.Hosts, keyWorks), Count(len(report.Hosts), "host"))
	return summary + wordIf(report.Next != nil || report.Old != nil, "; 'fleet keys rotate' has a rotation to finish")
}

// KeysSetUp shows where fleet's key was registered.
func (t *Terminal) KeysSetUp(report keymgmt.Report, dryRun bool) {
	t.keyTable(report, dryRun, func(k keymgmt.HostKeys) string { return wordIf(k.Added, tense(dryRun, "added", "add")) })
	if dryRun {
		t.closing("would " + wordIf(report.Current == nil, "make a keypair, and ") + "register the key on " + Count(countHosts(report.Hosts, keyAdded), "host"))
	} else {
		t.closing(worksOn(report))
	}
}

// KeyStatus shows where fleet's keys log in.
func (t *Terminal) KeyStatus(report keymgmt.Report) {
	t.keyTable(report, false, nil)
	if len(report.Elsewhere) > 0 {
		t.Print("also registered on %s", FoldHosts(report.Elsewhere))
	}
	if report.Current == nil {
		t.closing("fleet has no key yet: 'fleet keys setup' makes one")
	} else {
		t.closing(worksOn(report))
	}
}

// KeysRotated shows how far a rotation has come.
func (t *Terminal) KeysRotated(report keymgmt.Report, options fleet.RotateOptions) {
	dryRun, leaving := options.DryRun, "old"
	if options.Cancel {
		leaving = "new"
	}
	t.keyTable(report, dryRun, func(k keymgmt.HostKeys) string {
		if k.Added && k.Removed {
			return tense(dryRun, "replaced", "replace")
		}
		return wordIf(k.Added, tense(dryRun, "added", "add")+" the new key") + wordIf(k.Removed, tense(dryRun, "removed", "remove")+" the "+leaving+" key")
	})
	switch {
	case dryRun:
		t.closing("would take the " + leaving + " key off " + Count(countHosts(report.Hosts, keyRemoved), "host"))
	case report.Next == nil && report.Old == nil:
		t.closing(fmt.Sprintf("the %s key is gone, and this one works on %s", leaving, Count(countHosts(report.Hosts, keyWorks), "host")))
	}
}

// KeysRevoked shows which hosts have lost fleet's key.
func (t *Terminal) KeysRevoked(report keymgmt.Report, options fleet.RevokeOptions) {
	done, summary := tense(options.DryRun, "removed", "remove"), " the key from "
	if options.Forget {
		done, summary = tense(options.DryRun, "forgot", "forget"), " "
	}
	t.keyTable(report, options.DryRun, func(k keymgmt.HostKeys) string { return wordIf(k.Removed, done) })
	t.closing(done + summary + Count(countHosts(report.Hosts, keyRemoved), "host"))
}

// Meshed shows how the hosts reach each other.
func (t *Terminal) Meshed(results []fleet.Result[keymgmt.Meshed], options fleet.MeshOptions) {
	t.document.DryRun = options.DryRun
	tab := table{header: []string{"HOST", "CHANGE", "REACHED", "KNOWN AS"}, right: map[int]bool{2: true}}
	done := tense(options.DryRun, "joined", "join")
	if options.Remove {
		tab.header, done = tab.header[:2], tense(options.DryRun, "removed", "remove")
	}
	sound := 0
	for _, result := range results {
		m, reached := result.Value, cell{text: "-"}
		if m.Reached > 0 {
			reached = number(m.Reached)
		}
		change := cmp.Or(wordIf(m.Changed, done), wordIf(result.Status == fleet.OK, "none needed"), "-")
		tab.add(cell{result.Host, bold}, cell{text: change}, reached, cell{text: strings.Join(m.Names, " ")})
		if result.Status == fleet.OK {
			sound++
		}
	}
	t.printTable(&tab)
	type meshedJSON struct {
		Address *string  `json:"address"`
		Names   []string `json:"names"`
		Changed bool     `json:"changed"`
		Reached int      `json:"reached"`
	}
	record(t, results, func(m keymgmt.Meshed) meshedJSON {
		return meshedJSON{orNull(m.Address), orEmpty(m.Names), m.Changed, m.Reached}
	})
	switch changed := Count(countHosts(results, func(m keymgmt.Meshed) bool { return m.Changed }), "host"); {
	case options.DryRun:
		t.closing("would change " + changed)
	case options.Remove:
		t.closing(Count(sound, "host") + " out of the mesh")
	default:
		t.closing(Count(sound, "host") + " can log in to the mesh")
	}
}
