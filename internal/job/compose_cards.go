package job

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The marks in a Compose's Document where the host puts the job's cards, whose vendor is known only once it is placed.
// Each stands there as "${MARK}", with the quotes, which no user's text does, since its $ is doubled.
const (
	MarkVariables = "FLEET_PLACED_CARD_VARIABLES" // a key of the environment, on a line of its own
	MarkRequest   = "FLEET_PLACED_CARD_REQUEST"   // these three each end a list in brackets
	MarkDevices   = "FLEET_PLACED_CARD_DEVICES"
	MarkGroups    = "FLEET_PLACED_CARD_GROUPS"
)

// ComposeCards is what a service has said of how it wants its cards.
type ComposeCards struct {
	Capabilities  []string `json:"capabilities,omitempty"` // of NVIDIA's driver
	SeesEveryCard bool     `json:"sees_every_card,omitempty"`
}

var variablesMark = regexp.MustCompile(`(?m)^( *)"\$\{` + MarkVariables + `\}":.*\n`)

// ComposeDocument returns the Document of a placed job, with its cards.
func (s Spec) ComposeDocument() string {
	access, cards := s.Assigned.Access, s.Compose.Cards
	var (
		request string
		groups  []string
	)
	if len(access.ToolkitIDs) > 0 {
		capabilities := append([]string{"gpu"}, cards.Capabilities...)
		request = fmt.Sprintf("{driver: nvidia, device_ids: [%s], capabilities: [%s]}", yamlItems(access.ToolkitIDs), yamlItems(capabilities))
	}
	for _, group := range access.Groups {
		groups = append(groups, strconv.Itoa(group))
	}
	mark := func(name string) string { return `"${` + name + `}"` }
	document := strings.NewReplacer(
		mark(MarkRequest), request, mark(MarkDevices), yamlItems(access.Devices), mark(MarkGroups), yamlItems(groups),
	).Replace(s.Compose.Document)

	env := access.ContainerEnv(cards.SeesEveryCard)
	values := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return variablesMark.ReplaceAllStringFunc(document, func(line string) string {
		indent, _, _ := strings.Cut(line, `"`)
		var lines strings.Builder
		for _, name := range VariableNames(env) {
			lines.WriteString(indent + name + ": " + yamlItems([]string{values[name]}) + "\n")
		}
		return lines.String()
	})
}

// yamlItems returns texts as a list has them between its brackets.
func yamlItems(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		quoted, _ := json.Marshal(strings.ReplaceAll(text, "$", "$$")) // strings always encode
		items[i] = string(quoted)
	}
	return strings.Join(items, ", ")
}
