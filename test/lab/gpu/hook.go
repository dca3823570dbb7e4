package gpu

import (
	"cmp"
	"encoding/json"
	"os"
)

// HookNodesPath is where a host may keep, by a card's node, the node that the hook gives out in its place.
const HookNodesPath = "/run/nvidia-stand-in-hook.json"

// HookNode returns the node that the hook gives to a container that should get this one.
func HookNode(node string) string {
	var given map[string]string
	text, _ := os.ReadFile(HookNodesPath)
	_ = json.Unmarshal(text, &given) // without the file, every node is right
	return cmp.Or(given[node], node)
}
