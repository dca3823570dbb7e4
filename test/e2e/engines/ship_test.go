//go:build linux && docker29

package engines_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

type shipped struct {
	Host       string
	BytesSent  int64 `json:"bytes_sent"`
	LayersSent int   `json:"layers_sent"`
}

func build(t *testing.T, host *lab.Host, name, dockerfile string) {
	t.Helper()
	host.Run(t, "root", fmt.Sprintf("printf '%s' | docker build -q -t %s -", dockerfile, name))
}

func randomLayer(kilobytes int) string {
	return fmt.Sprintf(`RUN head -c %d /dev/urandom >$(mktemp -p /)\n`, kilobytes*1000)
}

// checkWhole has a host run an image, and save every layer of it. The containerd store can run one whose blobs it lacks.
func checkWhole(t *testing.T, host *lab.Host, image string) {
	t.Helper()
	host.Run(t, "root", "docker run --rm --network none "+image+" true && docker save -o /tmp/saved "+image)
	var saved []struct{ Layers []string }
	if err := json.Unmarshal([]byte(host.Run(t, "root", "tar -xOf /tmp/saved manifest.json")), &saved); err != nil || len(saved) != 1 {
		t.Fatalf("%s saved %d images: %v", host.Name, len(saved), err)
	}
	host.Run(t, "root", "tar -tf /tmp/saved "+strings.Join(saved[0].Layers, " "))
}

func TestOnlyNewLayersGoBetweenAnyStores(t *testing.T) {
	hosts := lab.Start(t,
		lab.HostSpec{Name: "docker20", DockerKind: lab.SystemDocker},
		lab.HostSpec{Name: "classic29", DockerKind: lab.Docker29Classic},
		lab.HostSpec{Name: "containerd", DockerKind: lab.Docker29},
		lab.HostSpec{Name: "buildkit", DockerKind: lab.Docker29, Buildx: true},
	)
	ship := func(t *testing.T, image string, from *lab.Host) []shipped {
		result := newProject(t, hosts...).OK("ship", image, "--from", from.Name, "-x", from.Name, "--json").Omits("warning:")
		return user.Decode[struct{ Hosts []shipped }](result).Hosts
	}
	// Each host pulls the base, so the containerd stores have it compressed, and the classic ones save it plain.
	registry := hosts[0].StartRegistry(t, lab.RegistryOptions{}).Address
	base := registry + "/base"
	hosts[0].Run(t, "root", "docker export $(docker create lab/base) | docker import - flat")
	build(t, hosts[0], base, `FROM flat\n`+randomLayer(30_000))
	hosts[0].Run(t, "root", "docker push -q "+base)
	for _, host := range hosts[1:] {
		host.Run(t, "root", "docker pull -q "+base)
	}

	for _, source := range hosts {
		t.Run(source.Name, func(t *testing.T) {
			image := "bench:" + source.Name
			build(t, source, image, `FROM `+base+`\n`+randomLayer(10)+`HEALTHCHECK --interval=5s --retries=2 CMD true\n`)
			for _, got := range ship(t, image, source) {
				t.Logf("to %s: %d bytes", got.Host, got.BytesSent)
				if got.LayersSent != 1 || got.BytesSent > 30_000 {
					t.Errorf("%s got %d layers in %d bytes, want 1 of 10 kB", got.Host, got.LayersSent, got.BytesSent)
				}
			}
			for _, got := range ship(t, image, source) {
				equal(t, "the bytes of a second time", got.BytesSent, "0")
			}
			for _, host := range hosts {
				checkWhole(t, host, image)
			}
		})
	}

	t.Run("a whole image, and one built on it", func(t *testing.T) {
		source, builder := hosts[0], hosts[3]
		build(t, source, "whole", `FROM lab/base\n`+randomLayer(30_000))
		for _, got := range ship(t, "whole", source) {
			t.Logf("to %s: %d bytes", got.Host, got.BytesSent)
		}
		build(t, builder, "onward", `FROM bench:docker20\n`+randomLayer(10))
		for _, got := range ship(t, "onward", builder) {
			equal(t, "the layers sent to "+got.Host, got.LayersSent, "1")
		}
	})

	t.Run("an image that lacks its blobs", func(t *testing.T) {
		source, host, hollow := hosts[0], hosts[2], registry+"/hollow"
		alice := newProject(t, host)
		build(t, source, hollow, `FROM lab/base\n`+randomLayer(10))
		source.Run(t, "root", "docker push -q "+hollow)
		host.Run(t, "root", "docker pull -q "+hollow) // it has lab/base unpacked, and so pulls no blob for that
		alice.Fleet("on", hosts[3].Name, "ship", hollow, "--from", host.Name).Exits(1).Says("left out its layers", "--from another host")

		build(t, source, "on-hollow:1", `FROM `+hollow+`\n`+randomLayer(10))
		alice.OK("ship", "on-hollow:1", "--from", source.Name).Says("so those were sent too")
		checkWhole(t, host, "on-hollow:1")
		build(t, source, "on-hollow:2", `FROM `+hollow+`\n`+randomLayer(11))
		alice.OK("ship", "on-hollow:2", "--from", source.Name).Omits("sent too")
	})
}
