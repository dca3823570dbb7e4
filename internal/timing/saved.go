package timing

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/textfile"
)

// Read returns the samples in a file that holds the output of rollout --json.
// Every schema that fleet has ever written stays readable here.
func Read(file string) ([]Host, error) {
	const next = "save a run with: fleet rollout NAME --json > before.json"
	text, err := textfile.Read(file)
	if err != nil {
		return nil, hint.Usage(err, next)
	}
	var saved struct {
		Schema int
		Hosts  []struct {
			Host    string
			Samples []Sample
		}
	}
	err = json.Unmarshal([]byte(text), &saved)
	if saved.Schema > 1 {
		return nil, hint.Usage(fmt.Errorf("%s has schema %d, from a later fleet", file, saved.Schema), "compare it with that fleet")
	}
	if err == nil && saved.Schema != 1 {
		err = errors.New("it names no schema")
	}
	if err != nil {
		return nil, hint.Usage(fmt.Errorf("%s is not the JSON of a rollout: %w", file, err), next)
	}
	var hosts []Host
	for _, host := range saved.Hosts {
		hosts = append(hosts, Host{host.Host, host.Samples})
	}
	if Values(Total, hosts...) == nil {
		return nil, hint.Usage(fmt.Errorf("%s has no times of a rollout that went well", file), next)
	}
	if slices.ContainsFunc(Phases, func(phase Phase) bool { values := Values(phase, hosts...); return values != nil && values[0] < 0 }) {
		return nil, hint.Usage(fmt.Errorf("%s has a negative time", file), next)
	}
	return hosts, nil
}
