package gpuprobe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hostrules"
)

const (
	idleMemoryMiB = 1024

	// Each card is weighed against each holder.
	maxCards     = 256
	maxCardLines = 16 * maxCards
	maxHolders   = 50_000
)

func tooMany(limit int, what string) error {
	return hint.With(fmt.Errorf("it tells of more than %d %s", limit, what),
		"look at nvidia-smi, 'docker ps' and /var/tmp/fleet/claims on the host")
}

type classifier struct {
	options   Options
	host      hostFacts
	cards     []*card
	claims    []hostdir.Claim
	inventory container.Inventory
	snapshot  Snapshot
}

// classify turns a probe's output into the state of each card; docs/free-cards.md has the rules.
func classify(output sections, options Options) (Snapshot, error) {
	if max(len(output.driver.lines), len(output.cards.lines)) > maxCardLines {
		return Snapshot{}, tooMany(maxCards, "cards")
	}
	smi, processes := parseCards(output.cards), parseProcesses(output.processes)
	claims, claimsTrouble := parseClaims(output.claims)
	cl := classifier{
		options: options, host: parseHost(output.host.lines), cards: listCards(output.driver, smi),
		claims: claims, inventory: container.ParseInventory(output.docker.lines),
	}
	if len(cl.cards) > maxCards {
		return Snapshot{}, tooMany(maxCards, "cards")
	}
	if len(claims)+len(cl.inventory.Containers)+len(processes.processes) > maxHolders {
		return Snapshot{}, tooMany(maxHolders, "claims, containers and processes")
	}
	cl.snapshot = Snapshot{
		Login: cl.host.login, Machine: cl.host.machine, CPUPercent: cl.host.cpu, MemoryPercent: cl.host.memory,
		Docker: cl.inventory.Err(), Ports: cl.host.listening,
	}
	cl.addQueue(output)
	if len(cl.cards) == 0 && !output.cards.whole {
		return Snapshot{}, hint.With(errors.New(cmp.Or(claimsTrouble, "the NVIDIA driver does not answer")),
			"try nvidia-smi on the host, or a longer --connect-timeout")
	}
	cl.markAllUnknown(claimsTrouble)
	cl.weighSources(smi)
	shown := cl.addContainers()
	cl.addClaims(shown)
	if !smi.absent {
		cl.addProcesses(processes)
	}
	for _, c := range cl.cards {
		if c.unread != "" || c.UUID == "" {
			c.addTenant("")
		}
		cl.snapshot.GPUs = append(cl.snapshot.GPUs, cl.stateOf(c))
	}
	cl.snapshot.Jobs = cl.countJobs()
	return cl.snapshot, nil
}

func (cl *classifier) addQueue(output sections) {
	queue := hostdir.Queue{Now: cl.host.now, Claims: cl.claims, Rules: parseRules(output.rules)}
	queue.Tickets, queue.Use = parseQueue(output.queue, queue.Now)
	if keys := queue.Rules.UnknownKeys; len(keys) > 0 {
		warning := hostrules.Path + " has keys that this fleet does not know: " + strings.Join(keys, ", ")
		cl.snapshot.Warnings = append(cl.snapshot.Warnings, warning)
	}
	cl.snapshot.Queue = queue
}

func (cl *classifier) countJobs() int {
	names := map[string]bool{}
	for _, claim := range cl.claims {
		names[claim.Name] = true
	}
	for _, c := range cl.cards {
		for _, holder := range c.Holders {
			names[holder.Name] = true
		}
	}
	return len(names)
}

func (cl *classifier) warn(text string) { cl.snapshot.Warnings = append(cl.snapshot.Warnings, text) }

func (cl *classifier) markAllUnknown(why string) {
	for _, c := range cl.cards {
		c.unread = cmp.Or(c.unread, why)
	}
}

func (cl *classifier) weighSources(smi cardsAnswer) {
	if len(cl.cards) == 0 {
		if !smi.absent && !smi.all {
			cl.warn(smi.trouble)
		}
		return
	}
	if smi.absent {
		cl.warn("no nvidia-smi: device nodes and containers decide, and other processes are not seen")
	}
	cl.weighInventory(smi.absent)
}

func (cl *classifier) addClaims(shownAsContainers []string) {
	for _, claim := range cl.claims {
		cl.snapshot.Names = append(cl.snapshot.Names, claim.Name)
		cl.snapshot.Ports = append(cl.snapshot.Ports, claim.Port, claim.JobPort)
		for _, c := range cl.cards {
			if !slices.ContainsFunc(claim.GPUUUIDs, c.answersTo) {
				continue
			}
			c.addTenant(claim.Job)
			c.claims = append(c.claims, claim)
			if len(c.Holders) == 0 || !slices.Contains(shownAsContainers, claim.Job) {
				c.hold(Holder{Claim, claim.Name, claim.User})
			}
		}
	}
}

func (cl *classifier) addProcesses(answer processesAnswer) {
	for _, c := range cl.cards {
		if !answer.covers(c) {
			c.unread = cmp.Or(c.unread, answer.trouble)
		}
	}
	for _, p := range answer.processes {
		on := slices.IndexFunc(cl.cards, func(c *card) bool { return strings.EqualFold(c.UUID, p.uuid) })
		switch {
		case on < 0:
			cl.markAllUnknown("nvidia-smi does not say which card process " + p.pid + " is on")
		case !p.isDesktop():
			holder, jobID := cl.holderOf(p)
			if claim := cl.cards[on].addProcess(p, jobID); claim != nil && holder.Kind == Process {
				holder.User = claim.User // on a shared login that is the person
			}
			cl.cards[on].hold(holder)
		case p.memoryMiB != nil:
			cl.cards[on].desktop += *p.memoryMiB
		}
	}
}

func (cl *classifier) holderOf(p *process) (_ Holder, jobID string) {
	user := p.user
	if p.container != "" && user == "root" {
		user = "" // a container's root is no person
	}
	for _, container := range cl.inventory.Containers {
		if container.ID == p.container {
			return Holder{Container, container.Name, cmp.Or(cl.inventory.UserOf(container), user)}, container.JobID()
		}
	}
	return Holder{Process, fmt.Sprintf("%s (pid %s)", p.program(), p.pid), user}, p.job
}

// addProcess finds the job of a process by the card's claims, since other logins' variables and Docker may be closed.
// It returns the job's claim, or nil.
func (c *card) addProcess(p *process, jobID string) *hostdir.Claim {
	for _, claim := range c.claims {
		if p.container != "" && p.container == claim.Container || slices.Contains(p.sessions, claim.SessionID()) {
			jobID = claim.Job
		}
	}
	c.addTenant(jobID)
	i := slices.IndexFunc(c.claims, func(claim hostdir.Claim) bool { return claim.Job == jobID })
	switch {
	case i >= 0:
		if c.MemoryByJob == nil {
			c.MemoryByJob = map[string]int{}
		}
		c.MemoryByJob[jobID] += *cmp.Or(p.memoryMiB, new(int))
		return &c.claims[i]
	case p.sessions == nil:
		c.hasUnseenProcess = true
	case p.container == "" || !slices.ContainsFunc(c.claims, isStarting):
		c.HasOutsider = true
	}
	return nil
}

// isStarting reports whether a claim has yet to name its processes, which a container may have by then.
func isStarting(claim hostdir.Claim) bool { return claim.Session == "" && claim.Container == "" }

func (c *card) isClaimedBy(jobID string) bool {
	return slices.ContainsFunc(c.claims, func(claim hostdir.Claim) bool { return claim.Job == jobID })
}

// hasOutsider gives a process that cannot be seen in /proc the benefit of the doubt, until every claim has been
// seen with one of its own: it may just have ended, or the driver may name it by its id outside a container.
func (c *card) hasOutsider() bool {
	isUnclaimed := func(jobID string) bool { return !c.isClaimedBy(jobID) }
	jobs := slices.DeleteFunc(slices.Clone(c.claims), func(claim hostdir.Claim) bool { return claim.IsHold })
	switch {
	case c.HasOutsider, slices.ContainsFunc(c.containerJobs, isUnclaimed):
		return true
	case len(jobs) == 0 && c.hasMemoryInUse():
		return true
	}
	return c.hasUnseenProcess && len(c.MemoryByJob) >= len(jobs)
}

func (c *card) hasMemoryInUse() bool {
	return c.MemoryUsedMiB != nil && *c.MemoryUsedMiB-c.desktop > idleMemoryMiB
}

func (c *card) addTenant(jobID string) {
	if !slices.Contains(c.Tenants, jobID) {
		c.Tenants = append(c.Tenants, jobID)
	}
}

func (cl *classifier) stateOf(c *card) GPU {
	gpu := c.stateUnder(cl.snapshot.Queue.Rules)
	gpu.HasOutsider = c.hasOutsider() || gpu.State == Busy && len(c.claims) == 0
	if gpu.State != Unusable && cl.options.AllowGPUs != nil && !slices.Contains(cl.options.AllowGPUs, c.Index) {
		gpu.ForOthers = gpu.State
		gpu.State, gpu.Reason = Unusable, "not in allow_gpus"
	}
	return gpu
}

func (c *card) stateUnder(rules hostrules.Rules) GPU {
	gpu := c.GPU
	if c.minor != noMinor {
		gpu.Node = "/dev/nvidia" + strconv.Itoa(c.minor)
	}
	switch {
	case c.unusable != "":
		gpu.State, gpu.Reason = Unusable, c.unusable
	case rules.Closed() != "":
		gpu.State, gpu.Reason = Unusable, rules.Closed()
	case rules.AllowGPUs != nil && !slices.Contains(rules.AllowGPUs, c.Index):
		gpu.State, gpu.Reason = Unusable, "not in allow_gpus of "+hostrules.Path
	case len(c.Holders) > 0:
		gpu.State, gpu.Reason = Busy, "held by a "+string(c.Holders[0].Kind)
	case c.unread != "":
		gpu.State, gpu.Reason = Unknown, c.unread
	case c.hasMemoryInUse():
		gpu.State, gpu.Reason = Busy, "memory is in use with no process to be seen"
	case c.UUID == "":
		gpu.State, gpu.Reason = Unknown, "the driver tells no UUID"
	default:
		gpu.State = Free
	}
	return gpu
}

func (c *card) hold(holder Holder) {
	same := slices.IndexFunc(c.Holders, func(h Holder) bool { return h.Kind == holder.Kind && h.Name == holder.Name })
	if same < 0 {
		c.Holders = append(c.Holders, holder)
	} else if c.Holders[same].User == "" {
		c.Holders[same].User = holder.User
	}
}

// answersTo reports whether the container toolkit would take id for this card.
func (c *card) answersTo(id string) bool {
	if bus := normalBus(id); bus != "" {
		return bus == c.bus
	}
	id, _, _ = strings.Cut(strings.ToLower(id), ":") // GPU:MIG
	uuid := strings.ToLower(c.UUID)
	return id == "all" || id == strconv.Itoa(c.Index) || id != "" && id == uuid ||
		strings.HasPrefix(id, "gpu-") && strings.HasPrefix(uuid, id)
}

func (c *card) isGranted(grant container.Grant) bool {
	return slices.ContainsFunc(grant.IDs, c.answersTo) || slices.Contains(grant.Nodes, "/dev/nvidia"+strconv.Itoa(c.minor))
}

func (c *card) mayBeGranted(grant container.Grant) bool {
	return grant.Unclear || grant.HasNVIDIANode() && c.minor == noMinor && len(grant.IDs) == 0
}
