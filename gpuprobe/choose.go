package gpuprobe

import (
	"slices"
	"strings"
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
	return (r.Indexes == nil || slices.Contains(r.Indexes, gpu.Index)) && modelMatches(gpu.Model, r.Model)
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

// Groups splits the free cards that fit into groups for one job each. Cards of
// one model go together where they can, and neighbours before others.
func (r Request) Groups(gpus []GPU) [][]GPU {
	if r.Count < 1 {
		return nil
	}
	var (
		groups [][]GPU
		open   = map[string][]GPU{}
	)
	for _, gpu := range gpus {
		if gpu.State != Free || !r.Fits(gpu) {
			continue
		}
		open[gpu.Model] = append(open[gpu.Model], gpu)
		if len(open[gpu.Model]) == r.Count {
			groups = append(groups, open[gpu.Model])
			delete(open, gpu.Model)
		}
	}
	var mixed []GPU
	for _, rest := range open {
		mixed = append(mixed, rest...)
	}
	slices.SortFunc(mixed, func(a, b GPU) int { return a.Index - b.Index })
	for ; len(mixed) >= r.Count; mixed = mixed[r.Count:] {
		groups = append(groups, slices.Clone(mixed[:r.Count]))
	}
	return groups
}
