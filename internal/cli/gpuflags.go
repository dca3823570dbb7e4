package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/units"
)

const maxCards = 256

// cardKindFlags narrow which cards count.
func cardKindFlags(r *gpuprobe.Request) []cli.Flag {
	return []cli.Flag{
		textFlag("gpu-model", "", "only cards whose model has `NAME` in it, such as A100", &r.Model),
		parsedFlag("gpu-memory", "", "only cards with at least `SIZE`, such as 20G", func(value string) (err error) {
			r.MemoryMiB, err = units.ParseMemory(value)
			return err
		}),
		parsedFlag("gpu-ids", "", "only the cards in `LIST`, by nvidia-smi's index, such as 0,1 or 4-7", func(value string) (err error) {
			r.Indexes, err = parseIndexes(value)
			return err
		}),
	}
}

// cardFlags say what each job needs. Call checkCardFlags before using them.
func cardFlags(r *gpuprobe.Request, none *bool) []cli.Flag {
	count := parsedFlag("gpus", "", "give each job `N` cards (default 1)", func(value string) (err error) {
		r.Count, err = parseNumber(value, 1, maxCards)
		if err != nil {
			return errors.New("--gpus is a count of cards for each job; name cards with --gpu-ids 0,1, or ask for none with --no-gpu")
		}
		return nil
	})
	return slices.Concat([]cli.Flag{count}, cardKindFlags(r), []cli.Flag{boolFlag("no-gpu", "", "give the jobs no card", none)})
}

func checkCardFlags(r gpuprobe.Request, none bool) error {
	if none && (r.Count != 0 || r.Model != "" || r.MemoryMiB != 0 || r.Indexes != nil) {
		return hint.Usage(errors.New("--no-gpu goes with no other GPU flag"), "leave one of them out")
	}
	return nil
}

func probeFlag(options *hosts.ProbeOptions) cli.Flag {
	const usage = "`HOW` to find the cards of containers: inspect (default), or exec to look inside each"
	return parsedFlag("probe", "", usage, func(value string) error {
		options.Exec = value == "exec"
		if !options.Exec && value != "inspect" {
			return errors.New("give inspect or exec")
		}
		return nil
	})
}

func parseIndexes(value string) ([]int, error) {
	var indexes []int
	for part := range strings.SplitSeq(value, ",") {
		from, to, isSpan := strings.Cut(strings.TrimSpace(part), "-")
		if !isSpan {
			to = from
		}
		first, errFirst := parseNumber(from, 0, maxCards)
		last, errLast := parseNumber(to, first, maxCards)
		if errFirst != nil || errLast != nil {
			return nil, errors.New("give indexes as nvidia-smi shows them, such as 0,1 or 4-7")
		}
		for ; first <= last; first++ {
			indexes = append(indexes, first)
		}
	}
	slices.Sort(indexes)
	return slices.Compact(indexes), nil
}
