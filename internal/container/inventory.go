// Package container reads what Docker and the kernel tell of a host's containers: whose they are, and which cards they hold.
package container

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed inventory.sh
var inventoryLibrary string

// InventoryScript defines the sh function "inventory".
var InventoryScript = "container_format=" + sh.Quote(inspectFormat) + "\n" + inventoryLibrary

// inspectFormat has docker inspect print a Container. Of the environment, only what decides about cards leaves the host.
const inspectFormat = `container {"id":{{json .ID}},"name":{{json .Name}},"image":{{json .Config.Image}},` +
	`"status":{{json .State.Status}},"exit_code":{{.State.ExitCode}},"out_of_memory":{{.State.OOMKilled}},"created":{{json .Created}},` +
	`"started":{{json .State.StartedAt}},"ended":{{json .State.FinishedAt}},"runtime":{{json .HostConfig.Runtime}},` +
	`"requests":{{json .HostConfig.DeviceRequests}},"devices":{{json .HostConfig.Devices}},` +
	`"ports":{{json .HostConfig.PortBindings}},"published":{{json .NetworkSettings.Ports}},` +
	`"mounts":[{{range .Mounts}}{{json .Source}},{{end}}""],` +
	`"env":[{{range .Config.Env}}{{if eq (index (split . "=") 0) ` +
	`"NVIDIA_VISIBLE_DEVICES" "CUDA_VERSION" "NVIDIA_REQUIRE_CUDA" "AMD_VISIBLE_DEVICES"}}` +
	`{{json .}},{{end}}{{end}}""],"labels":{{json .Config.Labels}}}`

// An Access says whether Docker can be used on a host.
type Access string

// What came of asking Docker.
const (
	Usable Access = "ok"
	Absent Access = "absent"
	Down   Access = "down"
	Denied Access = "denied"
	Broken Access = "failed" // it runs, and will not answer
	Remote Access = "remote" // the login's context or DOCKER_HOST is another machine
	Podman Access = "podman" // docker is Podman's shim, which is never run
)

// An Inventory is what Docker and the kernel told of a host's containers.
type Inventory struct {
	Access  Access // to the daemon that the login's docker talks to
	Trouble string // when Broken

	// Containers are those that a daemon told of.
	Containers []*Container
	// Others are those that only the kernel shows: Podman's, and those of colleagues' rootless Docker.
	Others []*Container
	// Doubt is why containers with cards may be missing, or "".
	Doubt string
	// IsDenied says that the login may not ask its own daemon, or the system's.
	IsDenied bool

	accounts []string // the logins that containers' names begin with
}

// A Container is the part of docker inspect that fleet needs.
type Container struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Image    string    `json:"image"`
	Status   string    `json:"status"` // "" when inspect failed
	ExitCode int       `json:"exit_code"`
	Created  time.Time `json:"created"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended"`
	Runtime  string    `json:"runtime"`
	Mounts   []string  `json:"mounts"`
	Env      []string  `json:"env"`
	Labels   Labels    `json:"labels"`

	// OutOfMemory is set if the kernel killed any of its processes, which it may have outlived.
	OutOfMemory bool `json:"out_of_memory"`

	Requests  []deviceRequest               `json:"requests"`
	Devices   []struct{ PathOnHost string } `json:"devices"`
	Ports     map[string][]binding          `json:"ports"`     // as they were asked for
	Published map[string][]binding          `json:"published"` // as they are, while it runs

	nodes      []string // the paths that ls showed inside
	nodesKnown bool

	// Of one that only the kernel shows:
	owner          string
	buses          []string // the PCI addresses that NVIDIA's toolkit has mounted
	hasHiddenCards bool
}

type binding struct{ HostIP, HostPort string }

type deviceRequest struct {
	Driver       string
	Count        int
	DeviceIDs    []string
	Capabilities [][]string
}

// ParseInventory reads what the function "inventory" printed. Output that is
// cut short or cannot be read counts as a Docker that will not answer.
func ParseInventory(lines []string) Inventory {
	var inventory Inventory
	byID := map[string]*Container{}
	add := func(c *Container) *Container {
		if byID[c.ID] == nil {
			byID[c.ID] = c
			inventory.Containers = append(inventory.Containers, c)
		}
		return byID[c.ID]
	}
	daemons := []*daemon{{}} // the login's own comes first
	var ofKernel []string
	for _, line := range lines {
		current := daemons[len(daemons)-1]
		key, value, _ := strings.Cut(line, " ")
		switch {
		case strings.HasPrefix(key, "/proc/"):
			ofKernel = append(ofKernel, line)
		case key == "daemon" && current.state != "":
			daemons = append(daemons, &daemon{socket: value})
		case key == "account":
			if name, uid, _ := strings.Cut(value, " "); isPersonsUID(job.Number(uid)) {
				inventory.accounts = append(inventory.accounts, name)
			}
		case key == "container":
			c := new(Container)
			if err := json.Unmarshal([]byte(value), c); err != nil {
				return Inventory{Access: Broken, Trouble: "its answer cannot be read: " + err.Error(), Doubt: noAnswer}
			}
			c.Name = strings.TrimPrefix(c.Name, "/")
			c.Mounts = slices.DeleteFunc(c.Mounts, func(source string) bool { return source == "" })
			add(c)
		case key == "nodes":
			id, answer, _ := strings.Cut(value, " ")
			add(&Container{ID: id, Name: ShortID(id)}).readNodes(answer)
			current.hasAskedNodes = true
		default:
			current.read(line)
		}
	}
	untold := slices.DeleteFunc(parseKeepers(ofKernel), func(k *keeper) bool { return byID[k.containerID()] != nil })
	inventory.weigh(daemons, hasOrphans(untold))
	if slices.Contains(lines, "listing") && !slices.Contains(lines, "listed") {
		inventory.Doubt = cmp.Or(inventory.Doubt, "its containers were not listed in time")
	}
	for _, k := range untold {
		if c := k.container(); c != nil {
			inventory.Others = append(inventory.Others, c)
		}
	}
	return inventory
}

// isPersonsUID tells root and people from the accounts of services.
func isPersonsUID(uid int) bool { return uid == 0 || uid >= 500 }

// readNodes takes the exit code and the output of "docker exec ls /dev /dev/dri", which fails if
// it lists only the first. A container that has ended has no node.
func (c *Container) readNodes(answer string) {
	code, output, _ := strings.Cut(answer, " ")
	hasEnded := strings.Contains(output, "No such container") || strings.Contains(output, "is not running")
	c.nodesKnown = code == "0" || strings.Contains(output, "/dev:") || hasEnded
	for name := range strings.FieldsSeq(output) {
		if strings.HasPrefix(name, "nvidia") {
			c.nodes = append(c.nodes, "/dev/"+name)
		} else if strings.HasPrefix(name, "renderD") {
			c.nodes = append(c.nodes, AllRenderNodes+"/"+name)
		}
	}
}

// HasHiddenCards reports whether c has NVIDIA's driver, while the kernel does not show for which cards.
func (c *Container) HasHiddenCards() bool { return c.hasHiddenCards }

// ShortID returns a container's or an image's id as Docker shows it.
func ShortID(id string) string { return id[:min(len(id), 12)] }

// HasDocker reports whether Docker is installed, usable or not.
func (inv Inventory) HasDocker() bool { return inv.Access != Absent && inv.Access != Podman }

// Err returns nil if containers can be started, or else why not.
func (inv Inventory) Err() error {
	switch inv.Access {
	case Usable:
		return nil
	case Absent:
		return hint.With(errors.New("no Docker is installed"), "install Docker on the host, or leave the host out with 'excluding'")
	case Podman:
		return hint.With(errors.New("no Docker is installed: docker is Podman's shim"),
			"use 'run --image' or a batch's image, which run on Podman, or leave the host out with 'excluding'")
	case Remote:
		return hint.With(errors.New("this login's docker talks to another machine, or to an address that does not answer"),
			"on the host, run 'docker context use default', and unset DOCKER_HOST in the shell's start-up files")
	case Down:
		return hint.With(errors.New("the Docker daemon is not running"), "start it on the host: sudo systemctl start docker")
	case Denied:
		return hint.With(errors.New("this login may not use Docker"),
			"pass --sudo, or have it added to the docker group: sudo usermod -aG docker LOGIN")
	default:
		return hint.With(fmt.Errorf("the Docker daemon does not answer: %s", inv.Trouble), "try 'docker ps' on the host")
	}
}
