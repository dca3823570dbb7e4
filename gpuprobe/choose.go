package gpuprobe

import (
	"strings"

	"github.com/fleet/fleet/internal/grouping"
	"github.com/fleet/fleet/internal/lists"
)

// A Request says which cards one job needs.
type Request struct {
	Count     int
	Model     string // part of the model's name, in any case; "" for any
	MemoryMiB int    // at least this much
	Indexes   []int  // only these; nil for any
}

// Fits reports whether gpu is of the kind asked for, free or not.
func (r Request) Fits(gpu GPU) bool {
	// A card sold as 24 GB reports a little less, and up to 7 % less with ECC on.
	const reportedPercent = 93
	if r.MemoryMiB > 0 && (gpu.MemoryTotalMiB == nil || *gpu.MemoryTotalMiB*100 < r.MemoryMiB*reportedPercent) {
		return false
	}
	if gpu.Slice != "" && r.Count > 1 {
		return false
	}
	isOfModel := modelMatches(gpu.Model, r.Model) || strings.EqualFold(r.Model, string(gpu.Vendor))
	return isOfModel && gpu.IsAmong(r.Indexes)
}

// modelMatches does not take an A100 for an A10: a number must match whole.
func modelMatches(model, wanted string) bool {
	if wanted == "" {
		return true
	}
	isDigit := func(text string, i int) bool { return i >= 0 && i < len(text) && text[i] >= '0' && text[i] <= '9' }
	plain := strings.NewReplacer("-", " ", "_", " ")
	model, wanted = plain.Replace(strings.ToLower(model)), strings.ReplaceAll(plain.Replace(strings.ToLower(wanted)), " ", "")
	for start := 0; start < len(model) && wanted != ""; start++ {
		end, matched := start, 0
		for ; end < len(model) && matched < len(wanted); end++ {
			if model[end] == wanted[matched] {
				matched++
			} else if model[end] != ' ' || matched == 0 {
				break
			}
		}
		cutsNumber := isDigit(wanted, 0) && isDigit(model, start-1) || isDigit(wanted, len(wanted)-1) && isDigit(model, end)
		if matched == len(wanted) && !cutsNumber {
			return true
		}
	}
	return wanted == ""
}

// Groups splits the free cards that fit into groups for one job each, the best-linked first.
// Cards of one model go together where they can, and those of two vendors never.
func (r Request) Groups(gpus []GPU) [][]GPU { return r.firstGroups(gpus, len(gpus)) }

func (r Request) firstGroups(gpus []GPU, jobs int) (groups [][]GPU) {
	var offers []grouping.Offer
	for i := range gpus {
		if gpus[i].State == Free && r.Fits(gpus[i]) {
			offers = append(offers, gpus[i].Offer(i))
		}
	}
	for _, group := range LinksOf(gpus).Split(offers, r.Count, jobs) {
		groups = append(groups, lists.At(gpus, group))
	}
	return groups
}

// JobsOn returns how many jobs could have cards of their own among these, whatever their kind and state.
func (r Request) JobsOn(gpus []GPU) (jobs int) {
	ofVendor := map[string]int{}
	for i := range gpus {
		vendor := gpus[i].Offer(i).Vendor
		ofVendor[vendor]++
		if ofVendor[vendor] == r.Count {
			ofVendor[vendor] = 0
			jobs++
		}
	}
	return jobs
}

// Offer returns the card as one to choose from, given its position in a list.
func (gpu *GPU) Offer(position int) grouping.Offer {
	return grouping.Offer{Card: position, Vendor: string(gpu.Vendor), Model: gpu.Model}
}

// LinksOf returns the links among these cards of one host.
func LinksOf(gpus []GPU) *grouping.Links {
	for i := range gpus {
		if len(gpus[i].Links) > 0 {
			return grouping.NewLinks(len(gpus), func(a, b int) int { return gpus[a].Links[gpus[b].UUID].Rank })
		}
	}
	return grouping.NewLinks(len(gpus), nil)
}

// WorstLink returns the slowest link among a job's cards. It is zero for one card, and where a link is not known.
func WorstLink(gpus []GPU) (worst Link) {
	for b := range gpus {
		for a := range b {
			if link := gpus[a].Links[gpus[b].UUID]; b == 1 || link.Rank < worst.Rank {
				worst = link
			}
		}
	}
	return worst
}
