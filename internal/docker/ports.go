package docker

import (
	"context"
	_ "embed"
	"strings"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed endpoint.sh
var endpointScript string

// Ports returns those that a job declares, the main one first, and its JUPYTER_TOKEN.
func Ports(ctx context.Context, host hostconn.Host, j job.Job) (ports []container.Port, token string, err error) {
	out, err := host.Run(ctx, sh.Script{Name: "docker inspect", Text: container.InventoryScript + endpointScript, Args: []string{j.Handle}})
	if err != nil {
		return nil, "", err
	}
	line, token, _ := strings.Cut(strings.TrimSuffix(string(out), "\n"), "\n")
	inventory := container.ParseInventory([]string{line})
	if len(inventory.Containers) == 0 {
		return nil, "", inventory.Err()
	}
	ports = inventory.Containers[0].DeclaredPorts()
	if len(ports) == 0 {
		ports = inventory.Containers[0].ExposedPorts()
	}
	return ports, strings.TrimPrefix(token, "JUPYTER_TOKEN="), nil
}
