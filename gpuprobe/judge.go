package gpuprobe

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hint"
)

const (
	idleMemoryMiB  = 1024
	abandonedAfter = time.Minute

	// Each card is weighed against each holder.
	maxCards     = 256
	maxCardLines = 16 * maxCards
	maxHolders   = 50_000
)

func tooMany(limit int, what string) error {
	return hint.With(fmt.Errorf("it tells of more than %d %s", limit, what), "look at nvidia-smi, 'docker ps' and /var/tmp/fleet/claims on the host")
}

// Monitors see every card and use none.
var knownMonitors = []string{
	"*dcgm*", "*nvidia*exporter*", "*gpu*exporter*", "*node?exporter*", "*cadvisor*", "*netdata*", "*telegraf*",
	"*glances*", "*nvitop*", "*nvtop*", "*gpustat*", "*device-plugin*", "*gpu-feature-discovery*", "*datadog*agent*",
}

type judgement struct {
	options   Options
	host      hostFacts
	cards     []*card
	claims    []claim
	inventory container.Inventory
	snapshot  Snapshot
}

// judge turns a look into a verdict on each card; docs/free-cards.md has the rules.
func judge(look sections, options Options) (Snapshot, error) {
	if max(len(look.driver.lines), len(look.cards.lines)) > maxCardLines {
		return Snapshot{}, tooMany(maxCards, "cards")
	}
	smi, processes := parseCards(look.cards), parseProcesses(look.processes)
	claims, claimsTrouble := parseClaims(look.claims)
	j := judgement{
		options: options, host: parseHost(look.host.lines), cards: listCards(look.driver, smi),
		claims: claims, inventory: container.ParseInventory(look.docker.lines),
	}
	if len(j.cards) > maxCards {
		return Snapshot{}, tooMany(maxCards, "cards")
	} else if len(claims)+len(j.inventory.Containers)+len(processes.processes) > maxHolders {
		return Snapshot{}, tooMany(maxHolders, "claims, containers and processes")
	}
	j.snapshot = Snapshot{
		Login: j.host.login, CPUPercent: j.host.cpu, MemoryPercent: j.host.memory,
		Docker: j.inventory.Err(), ports: j.host.listening, tenants: map[string][]string{},
	}
	if len(j.cards) == 0 && !look.cards.whole {
		return Snapshot{}, hint.With(errors.New(cmp.Or(claimsTrouble, "the NVIDIA driver does not answer")),
			"try nvidia-smi on the host, or a longer --connect-timeout")
	}
	j.doubtAll(claimsTrouble)
	j.weighSources(smi)
	shown := j.addContainers()
	j.addClaims(shown)
	if !smi.absent {
		j.addProcesses(processes)
	}
	for _, c := range j.cards {
		if c.unread != "" || c.UUID == "" {
			j.noteTenant(c, "")
		}
		j.snapshot.GPUs = append(j.snapshot.GPUs, j.verdict(c))
	}
	j.snapshot.Jobs = j.countJobs()
	return j.snapshot, nil
}

func (j *judgement) countJobs() int {
	names := map[string]bool{}
	for _, claim := range j.claims {
		names[claim.name] = true
	}
	for _, c := range j.cards {
		for _, holder := range c.Holders {
			names[holder.Name] = true
		}
	}
	return len(names)
}

func (j *judgement) doubtAll(why string) {
	for _, c := range j.cards {
		c.unread = cmp.Or(c.unread, why)
	}
}

func (j *judgement) weighSources(smi cardsAnswer) {
	warn := func(text string) { j.snapshot.Warnings = append(j.snapshot.Warnings, text) }
	if len(j.cards) == 0 {
		if !smi.absent && !smi.all {
			warn(smi.trouble)
		}
		return
	}
	if smi.absent {
		warn("no nvidia-smi: device nodes and containers decide, and other processes are not seen")
	}
	switch j.inventory.Access {
	case container.Usable, container.Absent, container.Down:
	case container.Denied:
		if smi.absent {
			j.doubtAll("neither nvidia-smi nor Docker can be asked")
		}
		warn(j.host.login + " may not use Docker: processes and claims decide, and idle containers are not seen")
	default:
		j.doubtAll("Docker does not answer")
	}
}

// addContainers returns the ids of the jobs that it showed as containers.
func (j *judgement) addContainers() (shown []string) {
	for _, container := range j.inventory.Containers {
		if !j.mayHold(container) {
			continue
		}
		j.snapshot.names = append(j.snapshot.names, container.Name)
		for _, bindings := range container.Ports {
			for _, binding := range bindings {
				if port := number(binding.HostPort); port != nil {
					j.snapshot.ports = append(j.snapshot.ports, *port)
				}
			}
		}
		if !container.Managed() && j.ignored(container) {
			continue
		}
		shown = append(shown, container.JobID())
		grant := container.Grant()
		for _, c := range j.cards {
			switch {
			case slices.ContainsFunc(grant.IDs, c.answersTo) || slices.Contains(grant.Minors, c.minor):
				c.hold(Holder{Container, container.Name, j.inventory.UserOf(container)})
				j.noteTenant(c, container.JobID())
			case grant.Unclear || len(grant.Minors) > 0 && c.minor == noMinor && len(grant.IDs) == 0:
				c.unread = cmp.Or(c.unread, "cannot tell which cards container "+container.Name+" has")
			}
		}
	}
	return shown
}

func (j *judgement) mayHold(container *container.Container) bool {
	switch container.Status {
	case "exited", "dead", "removing":
		return false
	case "created":
		// A dependency has no claim, and may wait long for its own dependencies.
		if labels := container.Labels; !container.Managed() || labels.GPUUUIDs == "" && labels.Script == "" {
			return false
		}
		claimed := slices.ContainsFunc(j.claims, func(c claim) bool { return c.job == container.Labels.Job })
		if !claimed && j.host.now.Sub(container.Created) > abandonedAfter {
			j.snapshot.abandoned = append(j.snapshot.abandoned, container.ID)
			return false
		}
	}
	return true
}

func (j *judgement) ignored(container *container.Container) bool {
	// A star in a pattern also spans the slashes of an image's name.
	flat := strings.NewReplacer("/", "\x00").Replace
	return slices.ContainsFunc(j.options.ignoredContainers(), func(pattern string) bool {
		byName, _ := path.Match(pattern, container.Name)
		byImage, _ := path.Match(flat(pattern), flat(container.Image))
		return byName || byImage
	})
}

func (j *judgement) addClaims(shownAsContainers []string) {
	for _, claim := range j.claims {
		j.snapshot.names = append(j.snapshot.names, claim.name)
		j.snapshot.ports = append(j.snapshot.ports, claim.port)
		for _, c := range j.cards {
			if !slices.ContainsFunc(claim.uuids, c.answersTo) {
				continue
			}
			j.noteTenant(c, claim.job)
			if len(c.Holders) == 0 || !slices.Contains(shownAsContainers, claim.job) {
				c.hold(Holder{Claim, claim.name, claim.user})
			}
		}
	}
}

func (j *judgement) addProcesses(answer processesAnswer) {
	for _, c := range j.cards {
		if !answer.covers(c) {
			c.unread = cmp.Or(c.unread, answer.trouble)
		}
	}
	for _, p := range answer.processes {
		on := slices.IndexFunc(j.cards, func(c *card) bool { return strings.EqualFold(c.UUID, p.uuid) })
		switch {
		case on < 0:
			j.doubtAll("nvidia-smi does not say which card process " + p.pid + " is on")
		case !p.isDesktop():
			holder, jobID := j.holderOf(p)
			j.cards[on].hold(holder)
			j.noteTenant(j.cards[on], jobID)
		case p.memoryMiB != nil:
			j.cards[on].desktop += *p.memoryMiB
		}
	}
}

func (j *judgement) holderOf(p *process) (_ Holder, jobID string) {
	user := p.user
	if p.container != "" && user == "root" {
		user = "" // a container's root is no person
	}
	for _, container := range j.inventory.Containers {
		if container.ID == p.container {
			return Holder{Container, container.Name, cmp.Or(j.inventory.UserOf(container), user)}, container.JobID()
		}
	}
	return Holder{Process, fmt.Sprintf("%s (pid %s)", p.program(), p.pid), user}, ""
}

func (j *judgement) noteTenant(c *card, jobID string) {
	j.snapshot.tenants[c.UUID] = append(j.snapshot.tenants[c.UUID], jobID)
}

func (j *judgement) verdict(c *card) GPU {
	gpu := c.GPU
	switch {
	case c.unusable != "":
		gpu.State, gpu.Reason = Unusable, c.unusable
	case j.options.AllowGPUs != nil && !slices.Contains(j.options.AllowGPUs, c.Index):
		gpu.State, gpu.Reason = Unusable, "not in allow_gpus"
	case len(c.Holders) > 0:
		gpu.State, gpu.Reason = Busy, "held by a "+string(c.Holders[0].Kind)
	case c.unread != "":
		gpu.State, gpu.Reason = Unknown, c.unread
	case c.MemoryUsedMiB != nil && *c.MemoryUsedMiB-c.desktop > idleMemoryMiB:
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
