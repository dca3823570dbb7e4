// Package ranks ties the parts of a job on several hosts together: how they find each other, what
// they are told, and that all end when one fails.
package ranks

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/backend/direct"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch"
)

// MASTER_PORT lies below the kernel's own choices, and apart from the defaults of PyTorch and Ray.
const firstMasterPort, masterPorts = 28000, 1000

// A Group is the launch.Group of one job's ranks.
type Group struct {
	pool   *hosts.Pool
	spec   job.Spec
	master masterChoice

	// These are made anew for each choice of hosts.
	id, name string
	secret   string // which only the ranks know
	node     job.Node
	ranks    []*rank
}

// A rank is one host of a Group.
type rank struct {
	*hosts.Host
	number  int
	person  job.Person
	conn    hostconn.Host
	machine machine
	address string // that the others reach it at

	needsDocker bool // to stop its part of the job

	answered []string   // those of the master's addresses that answer to it
	peers    []job.Peer // that it can log in to
	err      error
}

// NewGroup returns the group of a job like spec. masterAddr is the text of --master-addr.
func NewGroup(pool *hosts.Pool, spec job.Spec, masterAddr string) (*Group, error) {
	master, err := parseMasterChoice(masterAddr)
	return &Group{pool: pool, spec: spec, master: master}, err
}

// NeedsFirstHost reports whether the master's address was given, which is that of the set's first host.
func (g *Group) NeedsFirstHost() bool { return g.master.address != "" }

// Link implements launch.Group. Ranks follow the order of members.
func (g *Group) Link(ctx context.Context, members []launch.Member) []error {
	g.id, g.secret = job.NewID(), cryptorand.Text()
	g.name = cmp.Or(g.spec.Name, job.PlainName(members[0].Person.Owner, g.spec.Service, g.spec.Script, g.id[:4]))
	g.node = job.Node{Port: chooseMasterPort(members[0].Snapshot)}
	g.ranks = nil
	for number, member := range members {
		g.ranks = append(g.ranks, &rank{Host: member.Host, number: number, person: member.Person, needsDocker: member.NeedsDocker})
		g.node.Hosts = append(g.node.Hosts, member.Host.Target.Name)
	}
	if g.each(ctx, func(r *rank) error { return g.survey(ctx, r) }) && g.areApart() {
		g.findMaster(ctx)
	}
	errs := make([]error, len(g.ranks))
	for i, r := range g.ranks {
		errs[i] = r.err
	}
	return errs
}

// chooseMasterPort returns a port that is free in snapshot, if one is. It is random, so that jobs which start together seldom meet.
func chooseMasterPort(snapshot gpuprobe.Snapshot) int {
	offsets := rand.Perm(masterPorts)
	free := slices.IndexFunc(offsets, func(offset int) bool { return !snapshot.PortTaken(firstMasterPort + offset) })
	return firstMasterPort + offsets[max(free, 0)]
}

// each runs step for all ranks side by side, and reports whether all is well.
func (g *Group) each(ctx context.Context, step func(*rank) error) bool {
	members := make([]*hosts.Host, len(g.ranks))
	for i, r := range g.ranks {
		members[i] = r.Host
	}
	g.pool.ForEach(members, func(i int, h *hosts.Host) error {
		r := g.ranks[i]
		r.conn, r.err = h.Connect(ctx)
		if r.err == nil {
			r.err = step(r)
		}
		return r.err
	})
	return !g.hasFailed()
}

func (g *Group) hasFailed() bool {
	return slices.ContainsFunc(g.ranks, func(r *rank) bool { return r.err != nil })
}

func (g *Group) survey(ctx context.Context, r *rank) (err error) {
	r.machine, err = surveyMachine(ctx, r.conn)
	if err != nil {
		return err
	}
	if _, found := r.machine.within(g.master.subnet); !found && g.master.subnet.IsValid() {
		return hosts.Skip(fmt.Errorf("has no address in %s", g.master.subnet))
	}
	return nil
}

// areApart reports whether no two ranks are one machine under two names.
func (g *Group) areApart() bool {
	for _, r := range g.ranks {
		first := slices.IndexFunc(g.ranks, func(other *rank) bool { return other.machine.identity() == r.machine.identity() })
		if first < r.number {
			r.err = hosts.Skip(fmt.Errorf("is the same machine as %s", g.ranks[first].Target.Name))
		}
	}
	return !g.hasFailed()
}

// findMaster settles by which addresses the ranks reach each other.
func (g *Group) findMaster(ctx context.Context) {
	addresses, err := g.masterAddresses()
	if err != nil {
		g.ranks[0].err = err
		return
	}
	if !g.each(ctx, func(r *rank) error { return g.reach(ctx, r, addresses) }) {
		return
	}
	g.node.Master = g.chooseMaster(addresses)
	for _, r := range g.ranks {
		r.address = r.machine.addressNear(g.node.Master)
		if own, found := r.machine.within(g.master.subnet); found {
			r.address = own.String()
		}
	}
}

// Join implements launch.Group.
func (g *Group) Join(member int, spec job.Spec) job.Spec {
	r := g.ranks[member]
	node := g.node
	node.Rank = member
	spec.ID, spec.Name, spec.Node = g.id, g.name, &node
	spec.Env = slices.Concat(spec.Env, g.variables(r))
	if member == 0 {
		spec.Needs.Port = &job.PortNeed{First: node.Port, Exact: true}
	}
	if len(r.peers) > 0 {
		halt := haltScript(r.conn, spec.Job())
		if spec.TakesAnyEngine() {
			halt = r.conn.Script(direct.HaltAnyScript(spec.ID, rankGrace))
		}
		spec.Peers = &job.Peers{Hosts: r.peers, Halt: halt.Source()}
	}
	return spec
}

// variables returns what a rank is told of its job. torchrun takes the default of each flag from PET_FLAG.
func (g *Group) variables(r *rank) []string {
	number, count := strconv.Itoa(r.number), strconv.Itoa(len(g.ranks))
	var addresses []string
	for _, other := range g.ranks {
		addresses = append(addresses, other.address)
	}
	env := []string{
		"FLEET_JOB_ID=" + g.id, "FLEET_JOB_SECRET=" + g.secret, "FLEET_NODE_RANK=" + number, "FLEET_NNODES=" + count,
		"FLEET_NODE_ADDR=" + r.address, "FLEET_NODE_ADDRS=" + strings.Join(addresses, ","),
		"FLEET_NODE_GPUS=" + strconv.Itoa(g.spec.Needs.GPUs),
	}
	forTorch := []string{"MASTER_ADDR=" + g.node.Master, "MASTER_PORT=" + strconv.Itoa(g.node.Port), "NODE_RANK=" + number, "NNODES=" + count}
	for _, entry := range forTorch {
		env = append(env, entry, "PET_"+entry)
	}
	return env
}
