package placement

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostrules"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
)

// planReplacements plans one job on each host, in the place of its predecessor. The name is that one's too.
func planReplacements(hosts []Host, spec job.Spec) Plan {
	plan := make(Plan, len(hosts))
	for i, host := range hosts {
		plan[i] = planReplacement(host.Snapshot, spec)
	}
	return plan
}

func planReplacement(snapshot gpuprobe.Snapshot, spec job.Spec) HostPlan {
	inherited := uuidsOf(snapshot.HeldBy(spec.Replace.Predecessor))
	if closed := snapshot.Queue.Rules.Closed(); closed != "" {
		return HostPlan{Err: hint.With(errors.New(closed), "leave the host out with 'excluding'")}
	}
	cards, err := replacementCards(withKeptCards(snapshot, spec), spec, inherited)
	if err == nil {
		err = checkLimit(snapshot, spec, cards)
	}
	if err != nil {
		return HostPlan{Err: err}
	}
	assignment := job.Assignment{
		Name: spec.Name, Inherited: inherited, Fraction: 1,
		AllGPUs: spec.Replace.AllCards && len(cards) == len(snapshot.GPUs),
	}
	return HostPlan{Assignments: []job.Assignment{withCards(assignment, cards)}, Room: 1, RoomNow: 1}
}

// withKeptCards shows as busy the free cards that earlier tickets have collected or can start on.
func withKeptCards(snapshot gpuprobe.Snapshot, spec job.Spec) gpuprobe.Snapshot {
	own := ownWaiter(snapshot.Queue, spec, Policy{PerHost: 1})
	p := newPass(snapshot, own)
	for w := p.next(); w != own; w = p.next() {
		p.takeTurn(w)
	}
	snapshot.GPUs = slices.Clone(snapshot.GPUs)
	for i, c := range p.cards {
		if keeper := c.keeper(); keeper != nil && c.State == gpuprobe.Free {
			snapshot.GPUs[i].State = gpuprobe.Busy
			snapshot.GPUs[i].Reason = fmt.Sprintf("kept for %s of %s, which is ahead in the queue", keeper.Name, keeper.User)
		}
	}
	return snapshot
}

// checkLimit refuses more cards than a person may have. The predecessor's are given up.
func checkLimit(snapshot gpuprobe.Snapshot, spec job.Spec, cards []gpuprobe.GPU) error {
	uuids := uuidsOf(cards)
	for _, claim := range snapshot.Queue.Claims {
		if claim.User == spec.Person.Owner && claim.Job != spec.Replace.Predecessor {
			uuids = append(uuids, claim.GPUUUIDs...)
		}
	}
	slices.Sort(uuids)
	count, limit := len(slices.Compact(uuids)), snapshot.Queue.Rules.MaxGPUsPerUser
	if limit == 0 || count <= limit || len(cards) == 0 {
		return nil
	}
	err := fmt.Errorf("max_gpus_per_user in %s allows %d, and you would have %d", hostrules.Path, limit, count)
	return hint.With(err, "ask for fewer with --gpus N")
}

func uuidsOf(gpus []gpuprobe.GPU) (uuids []string) {
	for _, gpu := range gpus {
		uuids = append(uuids, gpu.UUID)
	}
	return uuids
}

// A preference is how well a card suits a replacement. The lowest goes first.
type preference int

const (
	inheritedAndFree preference = iota
	otherFree
	inheritedAndShared
	otherShared
	unavailable
)

func preferenceOf(gpu gpuprobe.GPU, inherited []string, mayShare bool) preference {
	isInherited := slices.Contains(inherited, gpu.UUID)
	canShare := mayShare && gpu.State == gpuprobe.Busy && gpu.UUID != ""
	switch {
	case gpu.State == gpuprobe.Free && isInherited:
		return inheritedAndFree
	case gpu.State == gpuprobe.Free:
		return otherFree
	case canShare && isInherited:
		return inheritedAndShared
	case canShare:
		return otherShared
	}
	return unavailable
}

// replacementCards takes the predecessor's cards if they suffice, else any free ones, and busy ones only to share.
func replacementCards(snapshot gpuprobe.Snapshot, spec job.Spec, inherited []string) ([]gpuprobe.GPU, error) {
	usable := lists.Filter(snapshot.Without(spec.Replace.Predecessor), func(gpu gpuprobe.GPU) bool { return gpu.State != gpuprobe.Unusable })
	request := RequestOf(spec.Needs)
	most := mostForOneJob(usable, request)
	if spec.Replace.AllCards {
		request.Count = max(most, len(spec.Needs.Indexes), 1)
	}
	if request.Count == 0 {
		return nil, nil
	}
	if most < request.Count {
		return nil, hint.With(fmt.Errorf("too few cards: %d asked for, and %d here that fit and may be used together", request.Count, most),
			"ask for fewer with --gpus N, or for none with --no-gpu")
	}
	usable = lists.Filter(usable, request.Fits)

	prefer := func(gpu gpuprobe.GPU) preference { return preferenceOf(gpu, inherited, spec.Replace.Share) }
	for _, worst := range []preference{inheritedAndFree, otherFree} {
		open := lists.Filter(usable, func(gpu gpuprobe.GPU) bool { return prefer(gpu) <= worst })
		if groups := request.Groups(open); groups != nil {
			return groups[0], nil
		}
	}

	open := lists.Filter(usable, func(gpu gpuprobe.GPU) bool { return prefer(gpu) != unavailable })
	chosen := CardsFor(open, request.Count, 1, func(gpu gpuprobe.GPU) int { return int(prefer(gpu)) })
	if len(chosen) == 0 {
		return nil, explainTaken(lists.Filter(usable, func(gpu gpuprobe.GPU) bool { return prefer(gpu) == unavailable }), spec)
	}
	return chosen, nil
}

func explainTaken(taken []gpuprobe.GPU, spec job.Spec) error {
	next := "'fleet availability' tells more"
	var reasons []string
	for _, gpu := range taken {
		reason := gpu.Reason
		if others := otherHolders(gpu, spec); others != nil {
			reason = "held by " + strings.Join(others, ", ")
			next = "wait for them, ask for fewer with --gpus N, or add --share"
		} else if gpu.Holders != nil {
			reason = "another rollout of that name has it, or it cannot be read"
		}
		reasons = append(reasons, fmt.Sprintf("card %d is %s: %s", gpu.Index, gpu.State, reason))
	}
	return hint.With(errors.New("too few cards are free:\n"+strings.Join(reasons, "\n")), "%s", next)
}

// otherHolders names what holds a card, but for the container and the claims of this rollout.
func otherHolders(gpu gpuprobe.GPU, spec job.Spec) (names []string) {
	for _, holder := range gpu.Holders {
		switch {
		case holder.Name == spec.Name && (holder.Kind == gpuprobe.Container || holder.User == spec.Person.Owner):
		case holder.User == "":
			names = append(names, holder.Name)
		default:
			names = append(names, holder.Name+" of "+holder.User)
		}
	}
	return names
}
