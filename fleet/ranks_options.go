package fleet

import (
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/hint"
)

// MASTER_PORT lies below the kernel's own choices, and apart from the defaults of PyTorch and Ray.
const firstMasterPort, masterPorts = 28000, 1000

// masterPort picks at random, so that jobs which start together seldom meet.
func masterPort(taken func(int) bool) int {
	order := rand.Perm(masterPorts)
	return firstMasterPort + order[max(slices.IndexFunc(order, func(i int) bool { return !taken(firstMasterPort + i) }), 0)]
}

func (r *run) checkNodes() (err error) {
	switch hosts := len(r.fleet.pool.Hosts); {
	case r.Nodes < 0:
		return hint.Usage(errors.New("the count of nodes is negative"), "give 1 or more")
	case r.Nodes == 0 && r.MasterAddr != "":
		return hint.Usage(errors.New("--master-addr goes with --nodes"), "add --nodes N, or leave it out")
	case r.Nodes > hosts && r.scheduler == nil:
		return hint.Usage(fmt.Errorf("--nodes %d needs as many hosts, and the set has %d", r.Nodes, hosts), "name more, as in: fleet on 'gpu[1-%d]' run", r.Nodes)
	}
	r.port = masterPort(func(int) bool { return false })
	r.master, err = parseMasterChoice(r.MasterAddr)
	return err
}

func newJobSecret() string { return cryptorand.Text() }

// rankEnv returns what a rank is told of its job. torchrun takes the default of each flag from PET_FLAG.
func (g *gang) rankEnv(node Node, cards int) []string {
	rank, count := strconv.Itoa(node.Rank), strconv.Itoa(len(node.Hosts))
	env := []string{
		"FLEET_JOB_ID=" + g.id, "FLEET_JOB_SECRET=" + g.secret, "FLEET_NODE_RANK=" + rank, "FLEET_NNODES=" + count,
		"FLEET_NODE_ADDR=" + g.nodeAt[node.Rank], "FLEET_NODE_ADDRS=" + strings.Join(g.nodeAt, ","), "FLEET_NODE_GPUS=" + strconv.Itoa(cards),
	}
	for _, entry := range []string{"MASTER_ADDR=" + node.Master, "MASTER_PORT=" + strconv.Itoa(node.Port), "NODE_RANK=" + rank, "NNODES=" + count} {
		env = append(env, entry, "PET_"+entry)
	}
	const processes = "PET_NPROC_PER_NODE="
	if !slices.ContainsFunc(g.Env, func(entry string) bool { return strings.HasPrefix(entry, processes) }) {
		env = append(env, processes+strconv.Itoa(max(cards, 1)))
	}
	return env
}
