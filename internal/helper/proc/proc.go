//go:build linux

// Package proc finds a job's processes in /proc.
package proc

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/job"
)

type process struct {
	pid, parent, session int
	started              string // in clock ticks after the boot
	name                 string
	isZombie, isAsleep   bool
	isInForeground       bool // of its terminal
}

func read(pid int) (process, bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return process{}, false
	}
	// The program's name comes in brackets before these, and may hold anything.
	const state, parent, group, session, foregroundGroup, started = 0, 1, 2, 3, 5, 19
	nameStart, nameEnd := bytes.IndexByte(stat, '(')+1, bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[nameEnd+1:]))
	if len(fields) <= started || nameEnd < nameStart {
		return process{}, false
	}
	return process{
		pid: pid, parent: job.Number(fields[parent]), session: job.Number(fields[session]),
		started: fields[started], name: string(stat[nameStart:nameEnd]),
		isZombie: fields[state] == "Z", isAsleep: fields[state] == "S", isInForeground: fields[group] == fields[foregroundGroup],
	}, true
}

func readAll() (all []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if p, ok := read(pid); ok && !p.isZombie {
			all = append(all, p)
		}
	}
	return all
}

// BootID differs after each boot of the host.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// A Session names a session of processes in a way that a reboot or a reused pid cannot confuse. The zero value has none.
type Session struct {
	boot    string
	leader  int
	started string
}

// SessionOf returns the session that pid leads.
func SessionOf(pid int) Session {
	leader, _ := read(pid)
	return Session{BootID(), pid, leader.started}
}

// ParseSession undoes String.
func ParseSession(text string) Session {
	fields := strings.Fields(text)
	if len(fields) != 3 {
		return Session{}
	}
	return Session{fields[0], job.Number(fields[1]), fields[2]}
}

// String returns "BOOT_ID SID START_TIME".
func (s Session) String() string { return fmt.Sprintf("%s %d %s", s.boot, s.leader, s.started) }

// Leader returns the pid of the session's first process.
func (s Session) Leader() int { return s.leader }

// isCurrent reports whether the session's id can still mean that session.
func (s Session) isCurrent() bool {
	if s.leader <= 0 || s.boot != BootID() {
		return false
	}
	leader, exists := read(s.leader)
	return !exists || leader.started == s.started
}

// LeaderRuns reports whether the session's first process is still there.
func (s Session) LeaderRuns() bool {
	leader, exists := read(s.leader)
	return exists && !leader.isZombie && s.isCurrent()
}

// IsLive reports whether the session has a process.
func (s Session) IsLive() bool {
	return s.isCurrent() && slices.ContainsFunc(readAll(), func(p process) bool { return p.session == s.leader })
}

// HasGroup reports whether a process has the group, as its own or as a supplementary one.
func HasGroup(pid, group int) bool {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status") // one that has gone has none
	for line := range strings.Lines(string(status)) {
		name, ids, _ := strings.Cut(line, ":")
		if (name == "Gid" || name == "Groups") && slices.Contains(strings.Fields(ids), strconv.Itoa(group)) {
			return true
		}
	}
	return false
}

// Find returns the pids of a session, of whatever has the entry mark in its environment, and of their descendants.
func Find(session Session, mark string) (pids []int) {
	isCurrent := session.isCurrent()
	for _, p := range family(func(p process) bool { return isCurrent && p.session == session.leader || hasInEnvironment(p.pid, mark) }) {
		pids = append(pids, p.pid)
	}
	return pids
}

// HasAnyWithout reports whether a session, or the entry mark, has a process whose environment lacks the entry other.
func HasAnyWithout(session Session, mark, other string) bool {
	isCurrent := session.isCurrent()
	return slices.ContainsFunc(readAll(), func(p process) bool {
		environment := environmentOf(p.pid)
		belongs := isCurrent && p.session == session.leader || slices.Contains(environment, mark)
		return belongs && !slices.Contains(environment, other)
	})
}

// family returns the processes that belong, and their descendants.
func family(belongs func(process) bool) (members []process) {
	found := map[int]bool{}
	children := map[int][]process{}
	for _, p := range readAll() {
		children[p.parent] = append(children[p.parent], p)
		if belongs(p) {
			found[p.pid] = true
			members = append(members, p)
		}
	}
	for i := 0; i < len(members); i++ {
		for _, child := range children[members[i].pid] {
			if !found[child.pid] {
				found[child.pid] = true
				members = append(members, child)
			}
		}
	}
	return members
}

func hasInEnvironment(pid int, entry string) bool { return slices.Contains(environmentOf(pid), entry) }

func environmentOf(pid int) []string {
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ") // other logins' are closed
	return strings.Split(string(environment), "\x00")
}

// MemoryKills returns how many processes the kernel has killed for lack of memory since the boot.
func MemoryKills() int {
	counters, _ := os.ReadFile("/proc/vmstat")
	_, rest, _ := strings.Cut(string(counters), "\noom_kill ")
	count, _, _ := strings.Cut(rest, "\n")
	return job.Number(count)
}
