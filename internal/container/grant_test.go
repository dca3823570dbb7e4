package container

import (
	"fmt"
	"testing"
)

func TestGrant(t *testing.T) {
	for _, c := range []struct{ fields, nodes, want string }{
		{`"devices":[{"PathOnHost":"/dev/kfd"},{"PathOnHost":"/dev/dri/renderD129"}]`, "", "{[] [] [/dev/dri/renderD129] [] false}"},
		{`"devices":[{"PathOnHost":"/dev/dri/"},{"PathOnHost":"/dev/nvidia3"}]`, "", "{[] [] [/dev/dri /dev/nvidia3] [] false}"},
		{`"devices":[{"PathOnHost":"/dev/dri/by-path/pci-0000:03:00.0-render"}]`, "", "{[] [0000:03:00.0] [] [] false}"},
		{`"mounts":["/dev/dri","/dev/drive"]`, "", "{[] [] [/dev/dri] [] false}"},
		{`"mounts":["/dev"]`, "", "{[] [] [] [] true}"},
		{`"mounts":["/dev"]`, "0 /dev: nvidia1 renderD128", "{[] [] [/dev/nvidia1 /dev/dri/renderD128] [] false}"},
		{`"mounts":["/dev"]`, "2 /dev: nvidia1", "{[] [] [/dev/nvidia1] [] false}"},
		{`"mounts":["/dev"]`, "126", "{[] [] [] [] true}"},
		{`"requests":[{"Driver":"cdi","DeviceIDs":["amd.com/gpu=1","nvidia.com/gpu=gpu0","x.com/fpga=2"]}]`, "", "{[0] [1] [] [] false}"},
		{`"requests":[{"Driver":"cdi","DeviceIDs":["nvidia.com/gpu=mig0:1","nvidia.com/gpu=MIG-ab"]}]`, "", "{[0:1 MIG-ab] [] [] [] false}"},
		{`"requests":[{"Driver":"nvidia","DeviceIDs":["1:2","MIG-ab"]}]`, "", "{[1:2 MIG-ab] [] [] [] false}"},
		{`"requests":[{"Driver":"amd","Count":-1}]`, "", "{[] [all] [] [] false}"},
		{`"requests":[{"Count":2,"Capabilities":[["gpu"]]}]`, "", "{[0 1] [0 1] [] [] false}"},
		{`"requests":[{"Count":1,"Capabilities":[["gpu","compute"]]}]`, "", "{[0] [] [] [] false}"},
		{`"runtime":"amd","env":["AMD_VISIBLE_DEVICES=1-3,0xAB,5"]`, "", "{[] [0xAB 5 1 2 3] [] [] false}"},
		{`"runtime":"amd","env":["AMD_VISIBLE_DEVICES=ALL","NVIDIA_VISIBLE_DEVICES=0"]`, "", "{[] [all] [] [] false}"},
		{`"runtime":"amd"`, "", "{[] [] [] [] false}"},
		{`"runtime":"runc","env":["AMD_VISIBLE_DEVICES=all"]`, "", "{[] [] [] [] false}"},
	} {
		lines := []string{`container {"id":"c","status":"running",` + c.fields + "}", "state ok"}
		if c.nodes != "" {
			lines = append(lines, "nodes c "+c.nodes)
		}
		if got := fmt.Sprint(ParseInventory(lines).Containers[0].Grant()); got != c.want {
			t.Errorf("%s with nodes %q: got %s, want %s", c.fields, c.nodes, got, c.want)
		}
	}
}
