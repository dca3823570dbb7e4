package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"

	"github.com/fleet/fleet/test/lab"
)

// controlSocket is abstract, so it exists only in the lab's network namespace.
const controlSocket = "@fleet-lab"

const controlUsage = `usage:
  lab process HOST CARD LOGIN    start a process on a card; end it with kill on the host
  lab card HOST CARD STATE       ok, lost, needs-reset, prohibited, mig, memory-na
  lab use HOST CARD PERCENT      set how busy a card is
  lab fault HOST FAULT           none, hang, mismatch, not-loaded, bad-inforom, old-driver, hidden-processes
  lab cut HOST, lab mend HOST    drop its packets, and stop dropping them
  lab hang HOST, lab wake HOST   make its logins hang, and let them go on
  lab reset HOST                 remove all jobs and faults`

var faults = map[string]lab.Fault{
	"none": lab.NoFault, "hang": lab.Hang, "mismatch": lab.DriverMismatch, "not-loaded": lab.NotLoaded,
	"bad-inforom": lab.BadInfoROM, "old-driver": lab.OldDriver, "hidden-processes": lab.HiddenProcesses,
}

var cardStates = map[string]func(*lab.Card){
	"ok":          func(card *lab.Card) { *card = lab.Card{Model: card.Model, MemoryMiB: card.MemoryMiB} },
	"lost":        func(card *lab.Card) { card.Lost = true },
	"needs-reset": func(card *lab.Card) { card.NeedsReset = true },
	"prohibited":  func(card *lab.Card) { card.ComputeProhibited = true },
	"mig":         func(card *lab.Card) { card.MIG = true },
	"memory-na":   func(card *lab.Card) { card.MemoryNA = true },
}

// sendControl passes a command line to the process that owns the hosts, which answers with an error or with nothing.
func sendControl(args []string) error {
	conn, err := net.Dial("unix", controlSocket)
	if err != nil {
		return errors.New("this works only in the shell that `make lab` opens")
	}
	defer func() { _ = conn.Close() }()
	if err := json.NewEncoder(conn).Encode(args); err != nil {
		return err
	}
	answer, err := io.ReadAll(conn)
	if len(answer) > 0 {
		return errors.New(string(answer))
	}
	return err
}

func serveControl(hosts []*lab.Host) error {
	listener, err := net.Listen("unix", controlSocket)
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			err = lab.Attempt(func(t lab.T) {
				var args []string
				check(t, json.NewDecoder(conn).Decode(&args))
				control(t, hosts, args)
			})
			if err != nil {
				_, _ = fmt.Fprint(conn, err)
			}
			_ = conn.Close()
		}
	}()
	return nil
}

func control(t lab.T, hosts []*lab.Host, args []string) {
	word := func(at int) string {
		if at >= len(args) {
			t.Fatalf("%s", controlUsage)
		}
		return args[at]
	}
	need := func(known bool, kind, name string) {
		if !known {
			t.Fatalf("there is no %s %q\n%s", kind, name, controlUsage)
		}
	}
	card := func() int {
		index, err := strconv.Atoi(word(2))
		need(err == nil, "card", word(2))
		return index
	}
	at := slices.IndexFunc(hosts, func(host *lab.Host) bool { return host.Name == word(1) })
	need(at >= 0, "host", word(1))
	host := hosts[at]
	switch word(0) {
	case "process":
		need(slices.Contains([]string{"alice", "bob", "carol", "root"}, word(3)), "login", word(3))
		host.StartProcess(t, word(3), card(), "python", 12000)
	case "card":
		change, known := cardStates[word(3)]
		need(known, "state", word(3))
		host.SetCard(t, card(), change)
	case "use":
		percent, err := strconv.Atoi(word(3))
		need(err == nil, "percentage", word(3))
		host.SetCard(t, card(), func(c *lab.Card) { c.Utilization = percent })
	case "fault":
		fault, known := faults[word(2)]
		need(known, "fault", word(2))
		host.SetFault(t, fault)
	case "cut":
		host.Cut(t)
	case "mend":
		host.Mend(t)
	case "hang":
		host.HangLogins(t)
	case "wake":
		host.Wake(t)
	case "reset":
		host.Reset(t)
	default:
		need(false, "command", word(0))
	}
}
