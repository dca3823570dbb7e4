//go:build linux

package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/helper/runtime"
)

// ErrNoContainer says that Docker has no container of that name or id.
var ErrNoContainer = errors.New("no such container")

// callTimeout ends a call of docker that should be quick.
const callTimeout = 5 * time.Minute

// A CallError is what a failed call of docker or Compose printed.
type CallError struct{ Output string }

func (e *CallError) Error() string { return e.Output }

// Is tells ErrNoContainer and runtime.ErrUnavailable by Docker's words.
func (e *CallError) Is(target error) bool {
	switch target {
	case ErrNoContainer:
		return mentions(e.Output, "no such container", "no such object")
	case runtime.ErrUnavailable:
		return mentions(e.Output, "cannot connect to the docker daemon", "failed to connect to the docker api",
			"couldn't connect to docker daemon", "error during connect")
	}
	return false
}

// mentions reports whether output has one of the phrases, which are in lower case.
func mentions(output string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(output), phrase) })
}

// Output runs cmd, and returns its stdout without the space around it. It fails with a *CallError.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil {
		return "", &CallError{cmp.Or(strings.TrimSpace(stderr.String()), err.Error())}
	}
	return strings.TrimSpace(stdout.String()), nil
}

// Call runs docker with args, as Output does.
func Call(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return Output(exec.CommandContext(ctx, "docker", args...))
}

// combinedOutput runs docker with args, and returns its stdout and stderr as one, whether or not it fails.
func combinedOutput(ctx context.Context, args ...string) string {
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.WaitDelay = time.Second
	output, _ := cmd.CombinedOutput()
	return string(output)
}

// Details are what the helper needs of docker inspect.
type Details struct {
	ID    string
	Name  string // without Docker's slash
	Image string // its id
	State struct {
		Status     string
		Error      string
		Running    bool
		Pid        int
		ExitCode   int
		OOMKilled  bool
		FinishedAt time.Time
		Health     struct{ Status string }
	}
	Config struct {
		User        string
		Env         []string
		Labels      container.Labels
		Healthcheck struct{ Test []string }
	}
	HostConfig struct {
		DeviceRequests []deviceRequest
		Privileged     bool
		AutoRemove     bool
		LogConfig      struct{ Config map[string]string }
	}
	Mounts          []struct{ Source, Destination string }
	NetworkSettings struct {
		Ports map[string][]struct{ HostPort string }
	}

	JSON []byte `json:"-"` // all that Docker said
}

// HasHealthCheck reports whether Docker tells the container's health.
func (d Details) HasHealthCheck() bool {
	test := d.Config.Healthcheck.Test
	return len(test) > 0 && test[0] != "NONE"
}

// SeesEveryCard reports whether the container is meant to have the nodes of all cards.
func (d Details) SeesEveryCard() bool {
	for _, mount := range d.Mounts {
		if path.Clean(mount.Source) == "/dev" {
			return true
		}
	}
	asksForAll := func(request deviceRequest) bool { return request.Count < 0 }
	return d.HostConfig.Privileged || slices.ContainsFunc(d.HostConfig.DeviceRequests, asksForAll)
}

type deviceRequest struct {
	Driver    string
	Count     int
	DeviceIDs []string
}

// Inspect returns the details of the container with that name or id.
func Inspect(ctx context.Context, name string) (Details, error) {
	output, err := Call(ctx, "container", "inspect", name)
	if err != nil {
		return Details{}, err
	}
	return ParseDetails(name, output)
}

// ParseDetails reads what inspect has printed of the container with that name.
func ParseDetails(name, output string) (Details, error) {
	var found []json.RawMessage
	var details Details
	if json.Unmarshal([]byte(output), &found) != nil || len(found) != 1 || json.Unmarshal(found[0], &details) != nil {
		return Details{}, fmt.Errorf("cannot read what docker inspect says of %s", name)
	}
	details.Name = strings.TrimPrefix(details.Name, "/")
	details.JSON = found[0]
	return details, nil
}

// CheckCards fails unless Docker gave the container exactly these cards, or all that the host has.
func (d Details) CheckCards(uuids []string, all bool) error {
	var given []string
	for _, request := range d.HostConfig.DeviceRequests {
		switch {
		case request.Driver != "" && request.Driver != "nvidia" && !slices.ContainsFunc(request.DeviceIDs, container.IsCDIName):
		case len(request.DeviceIDs) > 0 && request.Count == 0:
			given = append(given, request.DeviceIDs...)
		case request.Count < 0:
			given = append(given, "all")
		default:
			given = append(given, fmt.Sprintf("any %d", request.Count))
		}
	}
	if all {
		uuids = []string{"all"}
	}
	if !slices.Equal(given, uuids) {
		return fmt.Errorf("the container was given the cards %q instead of %q", strings.Join(given, ","), strings.Join(uuids, ","))
	}
	return nil
}
