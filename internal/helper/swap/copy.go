//go:build linux

package swap

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/helper/supervisor"
)

const copyTimeout = 5 * time.Minute

// An endpoint is what a container has asked of a network.
type endpoint struct {
	IPAMConfig json.RawMessage
	Aliases    []string
}

// createCopy goes to Docker's API, since no command takes a container's settings whole.
func (*dockerCLI) createCopy(ctx context.Context, original docker.Details, name string) error {
	body, networks, err := creationRequest(original.JSON)
	if err != nil {
		return err
	}
	if err := post(ctx, "/containers/create?name="+name, body); err != nil {
		return err
	}
	for _, network := range networks {
		_ = call(ctx, "network", "connect", network, name) // fails for the one that it is on
	}
	return nil
}

// creationRequest returns the body that makes a container like the inspected one, and all the networks that this is on.
func creationRequest(inspected []byte) (body []byte, networks []string, err error) {
	var original struct {
		Image           json.RawMessage
		Config          map[string]json.RawMessage
		HostConfig      json.RawMessage
		NetworkSettings struct{ Networks map[string]endpoint }
	}
	var hostConfig struct{ NetworkMode string }
	if json.Unmarshal(inspected, &original) != nil || json.Unmarshal(original.HostConfig, &hostConfig) != nil || original.Config == nil {
		return nil, nil, errors.New("cannot read what docker inspect says of the container")
	}
	request := original.Config
	request["Image"] = original.Image // the id, since the tag may have moved
	request["HostConfig"] = original.HostConfig
	if first, ok := original.NetworkSettings.Networks[hostConfig.NetworkMode]; ok {
		networking := struct{ EndpointsConfig map[string]endpoint }{map[string]endpoint{hostConfig.NetworkMode: first}}
		request["NetworkingConfig"], _ = json.Marshal(networking) // it was read as JSON
	}
	body, err = json.Marshal(request)
	return body, slices.Sorted(maps.Keys(original.NetworkSettings.Networks)), err
}

var created = regexp.MustCompile(`^HTTP/1\.\d 201 `)

// post speaks HTTP by hand, since net/http would double the helper's size.
func post(ctx context.Context, path string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "docker", "system", "dial-stdio")
	// Input stays open until docker has ended, or the daemon would take the request as cancelled.
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		const head = "POST %s HTTP/1.0\r\nHost: docker\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
		_, _ = fmt.Fprintf(input, head+"%s", path, len(body), body) // the answer tells of a failure
	}()
	answer, err := docker.Output(cmd)
	if err == nil && !created.MatchString(answer) {
		return errors.New(supervisor.LastLines(answer, 1))
	}
	return err
}
