package gpuprobe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/gpuprobe/internal/amd"
	"github.com/fleet/fleet/gpuprobe/internal/driver"
	"github.com/fleet/fleet/gpuprobe/internal/nvidia"
	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hostrules"
)

const (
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

	jobBySession, jobByContainer map[string]string
}

// readDrivers returns the cards of all vendors, numbered on from each other, and the rest of what they tell.
func readDrivers(output sections) (cards []*card, reading driver.Reading) {
	reading = nvidia.Read(nvidia.Output{
		Driver: output.driver.read(), Cards: output.cards.read(), Processes: output.processes.read(), Links: output.links.read(),
	})
	cards = newCards(NVIDIA, reading.Cards)
	nextIndex := 0
	if len(cards) > 0 {
		nextIndex = cards[len(cards)-1].Index + 1
	}
	ofAMD := amd.Read(output.amd.read(), nextIndex)
	reading.Processes = append(reading.Processes, ofAMD.Processes...)
	return append(cards, newCards(AMD, ofAMD.Cards)...), reading
}

// classify turns a probe's output into the state of each card; docs/free-cards.md has the rules.
func classify(output sections, options Options) (Snapshot, error) {
	if max(len(output.driver.lines), len(output.cards.lines)) > maxCardLines || amd.CountCards(output.amd.lines) > maxCards {
		return Snapshot{}, tooMany(maxCards, "cards")
	}
	cards, reading := readDrivers(output)
	claims, claimsTrouble := parseClaims(output.claims)
	cl := classifier{
		options: options, host: parseHost(output.host.lines), cards: cards,
		claims: claims, inventory: container.ParseInventory(output.docker.lines),
		jobBySession: map[string]string{}, jobByContainer: map[string]string{},
	}
	if len(cl.cards) > maxCards {
		return Snapshot{}, tooMany(maxCards, "cards")
	}
	if len(claims)+len(cl.inventory.Containers)+len(reading.Processes) > maxHolders {
		return Snapshot{}, tooMany(maxHolders, "claims, containers and processes")
	}
	cl.snapshot = Snapshot{
		Login: cl.host.login, Machine: cl.host.machine, CPUPercent: cl.host.cpu, MemoryPercent: cl.host.memory,
		Docker: cl.inventory.Err(), Ports: cl.host.listening, Warnings: reading.Warnings,
	}
	cl.addQueue(output)
	if len(cl.cards) == 0 && !output.cards.whole {
		return Snapshot{}, hint.With(errors.New(cmp.Or(claimsTrouble, "the NVIDIA driver does not answer")),
			"try nvidia-smi on the host, or a longer --connect-timeout")
	}
	if len(cl.cards) == 0 && cl.host.hasAMDDriver && !output.amd.whole {
		return Snapshot{}, hint.With(errors.New("AMD's driver does not answer"), "try rocm-smi on the host, or a longer --connect-timeout")
	}
	cl.markAllUnknown(claimsTrouble)
	if len(cl.cards) > 0 {
		cl.weighInventory(reading.AreProcessesUnseen)
	}
	shown := cl.addContainers()
	cl.addClaims(shown)
	cl.addProcesses(reading.Processes, parseProcessFacts(slices.Concat(output.processes.lines, output.amd.lines)))
	for _, c := range cl.cards {
		if c.unread != "" || c.UUID == "" {
			c.addTenant("")
		}
		cl.snapshot.GPUs = append(cl.snapshot.GPUs, cl.stateOf(c))
	}
	cl.addIdleTimes(parseSamples(output.samples))
	cl.snapshot.Jobs = cl.countJobs()
	return cl.snapshot, nil
}

func (cl *classifier) addQueue(output sections) {
	queue := hostdir.Queue{Now: cl.host.now, Claims: cl.claims, Rules: parseRules(output.rules)}
	queue.Tickets, queue.Use = parseQueue(output.queue, queue.Now)
	if keys := queue.Rules.UnknownKeys; len(keys) > 0 {
		cl.warn(hostrules.Path + " has keys that this fleet does not know: " + strings.Join(keys, ", "))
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

func (cl *classifier) addClaims(shownAsContainers []string) {
	isListed := map[string]bool{}
	for _, c := range cl.cards {
		isListed[c.UUID] = true
	}
	for _, claim := range cl.claims {
		cl.snapshot.Names = append(cl.snapshot.Names, claim.Name)
		cl.snapshot.Ports = append(cl.snapshot.Ports, claim.Port, claim.JobPort)
		if id := claim.SessionID(); id != "" {
			cl.jobBySession[id] = claim.Job
		}
		if claim.Container != "" {
			cl.jobByContainer[claim.Container] = claim.Job
		}
		hasLostPart := slices.ContainsFunc(claim.GPUUUIDs, func(uuid string) bool { return !isListed[uuid] })
		for _, c := range cl.cards {
			if !c.isUnder(claim, hasLostPart) {
				continue
			}
			c.addTenant(claim.Job)
			c.claims = append(c.claims, claim)
			if len(c.Holders) == 0 || !slices.Contains(shownAsContainers, claim.Job) {
				c.hold(Holder{Claim, claim.Name, claim.User, claim.Since})
			}
		}
	}
}

func (cl *classifier) stateOf(c *card) GPU {
	gpu := c.stateUnder(cl.snapshot.Queue.Rules)
	gpu.HasOutsider = c.hasOutsider() || gpu.State == Busy && len(c.claims) == 0
	barred := c.asRead.Closed
	if !gpu.IsAmong(cl.options.AllowGPUs) {
		barred = "not in allow_gpus"
	}
	if gpu.State != Unusable && barred != "" {
		gpu.ForOthers = gpu.State
		gpu.State, gpu.Reason = Unusable, barred
	}
	return gpu
}
