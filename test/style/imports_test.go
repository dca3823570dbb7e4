package style

import (
	"go/token"
	"path"
	"slices"
	"strings"
	"testing"
)

// The layers, from the top. Each name includes the packages below it.
var (
	frontEnds  = []string{"internal/cli", "internal/view", "internal/web", "internal/report"}
	clientWork = []string{
		"internal/hosts", "internal/launch", "internal/backend", "internal/batch", "internal/rollout", "internal/ship",
		"internal/workspace", "internal/transfer", "internal/results", "internal/keymgmt", "internal/doctor", "internal/bootstrap",
	}
	configuration = []string{"internal/config", "internal/hostset", "internal/dpdispatcher"}
	onHosts       = []string{"internal/helper"}
	shared        = []string{"internal/job", "internal/placement", "gpuprobe"}
)

// imports maps each package of the product to what it imports. The module's own are named by their folder.
type imports map[string][]string

func readImports(t *testing.T) imports {
	t.Helper()
	graph := imports{}
	for _, name := range filesWith(t, ".go") {
		// The helper is built without the files that embed its source.
		if !isProduct(name) || strings.HasPrefix(read(t, name), "//go:build !fleet_helper") {
			continue
		}
		dir := path.Dir(name)
		for _, spec := range parse(t, token.NewFileSet(), name, read(t, name)).Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			first, _, _ := strings.Cut(imported, "/")
			isStandard := !strings.Contains(first, ".")
			imported = strings.TrimPrefix(imported, modulePath+"/")
			if !isStandard && !slices.Contains(graph[dir], imported) {
				graph[dir] = append(graph[dir], imported)
			}
		}
	}
	return graph
}

// layerRule returns the rule that an import breaks, or "".
func layerRule(from, to string) string {
	isTop := from == "." || isWithin(from, frontEnds...)
	switch {
	case isWithin(to, "test"):
		return "the product does not import its tests"
	case isWithin(to, frontEnds...) && !isTop:
		return "only main and the front ends import a front end"
	case to == "fleet" && !isTop:
		return "package fleet is the public face of the internal packages, which do not import it"
	case from == "internal/report" && isWithin(to, "internal/view", "internal/cli"):
		return "a report draws nothing"
	case isWithin(from, configuration...) && isWithin(to, clientWork...):
		return "configuration lies below the client's work"
	case isWithin(from, shared...) && isWithin(to, onHosts...):
		return "what client and helper share lies below both"
	}
	return ""
}

func TestImportsRunDownTheLayers(t *testing.T) {
	for from, all := range readImports(t) {
		for _, to := range all {
			if rule := layerRule(from, to); rule != "" {
				t.Errorf("%s imports %s, but %s", from, to, rule)
			}
		}
	}
}

// The helper must stay small, and a client must be able to build it with no download.
func TestWhatRunsOnHostsUsesOnlyTheStandardLibrary(t *testing.T) {
	graph := readImports(t)
	seen := map[string]bool{}
	var visit func(chain []string)
	visit = func(chain []string) {
		last := chain[len(chain)-1]
		if seen[last] {
			return
		}
		seen[last] = true
		first, _, _ := strings.Cut(last, "/")
		if strings.Contains(first, ".") || isWithin(last, slices.Concat(clientWork, configuration)...) {
			t.Errorf("%s, which cannot go to a host", strings.Join(chain, " imports "))
			return
		}
		for _, next := range graph[last] {
			visit(append(slices.Clip(chain), next))
		}
	}
	for name := range graph {
		if isWithin(name, onHosts...) || isWithin(name, shared...) {
			visit([]string{name})
		}
	}
	if !seen["internal/helper"] {
		t.Error("the helper was not found")
	}
}
