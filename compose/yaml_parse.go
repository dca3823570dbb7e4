package compose

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/yamlfile"
)

const (
	// These bound what aliases may expand to. A long text counts as a node for each bytesPerNode.
	maxNodes     = 1_000_000
	bytesPerNode = 16
	maxLevels    = 200
	maxItems     = 10_000 // of one mapping or list
)

func tooLarge(problem string) error {
	return hint.With(errors.New(problem), "make it smaller; docs/limits.md lists what a file may hold")
}

// parseYAML returns the file's top mapping, with aliases and merge keys expanded.
func parseYAML(text string) (node, error) {
	parsed, err := yamlfile.Parse(text)
	if err != nil {
		return node{}, err
	}
	if parsed == nil {
		return mapping(), nil
	}
	budget := maxNodes
	top := expand(parsed, &budget, 0)
	if budget < 0 {
		return node{}, errAliasesTooLarge
	}
	if line := findCrowded(top); line > 0 {
		return node{}, tooLarge(fmt.Sprintf("line %d: more than 10,000 keys or items", line))
	}
	if top.Kind != yaml.MappingNode {
		return node{}, hint.With(errors.New("it does not hold keys such as 'services:'"),
			"begin it with 'services:', and put a space after each colon")
	}
	return node{top}, nil
}

// findCrowded returns the line of a mapping or list that is too long to search by key, or 0.
func findCrowded(n *yaml.Node) int {
	if len(n.Content) > maxItems && n.Kind != yaml.MappingNode || len(n.Content) > 2*maxItems {
		return n.Line
	}
	for _, child := range n.Content {
		if line := findCrowded(child); line > 0 {
			return line
		}
	}
	return 0
}

func expand(from *yaml.Node, budget *int, depth int) *yaml.Node {
	size := len(from.Value) + len(from.Tag) + len(from.HeadComment) + len(from.LineComment) + len(from.FootComment)
	*budget -= max(1, size/bytesPerNode)
	if *budget < 0 || depth > maxLevels {
		*budget = -1
		return null().Node
	}
	if from.Kind == yaml.AliasNode {
		return expand(from.Alias, budget, depth+1)
	}
	to := *from
	to.Anchor, to.Content = "", nil
	var merged []node
	for i := 0; i < len(from.Content); i++ {
		if from.Kind != yaml.MappingNode || i%2 == 1 || from.Content[i].Tag != "!!merge" {
			to.Content = append(to.Content, expand(from.Content[i], budget, depth+1))
			continue
		}
		i++
		merged = append(merged, node{expand(from.Content[i], budget, depth+1)}.oneOrMany()...)
	}
	if merged != nil {
		node{&to}.merge(merged)
	}
	return &to
}

// merge adds the keys that n lacks, each from the first source that has it.
func (n node) merge(sources []node) {
	has := map[string]bool{}
	for key := range n.pairs() {
		has[key] = true
	}
	for _, source := range sources {
		for i := 0; source.is(yaml.MappingNode) && i < len(source.Content); i += 2 {
			if key := source.Content[i].Value; !has[key] {
				has[key] = true
				n.Content = append(n.Content, source.Content[i:i+2]...)
			}
		}
	}
}

var errAliasesTooLarge = tooLarge("its aliases expand to more than 1,000,000 values, 16 MB or 200 levels")
