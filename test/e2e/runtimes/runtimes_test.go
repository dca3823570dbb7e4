//go:build linux

// The suite of the runtimes that need an engine. This program copies itself to a lab host, and runs it there.
package runtimes_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/sif"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/runtimetest"
)

// The variables that tell the copy on the host what to test.
const (
	runtimeVariable = "SUITE_RUNTIME"
	cardVariable    = "SUITE_CARD"
)

func TestMain(m *testing.M) {
	if os.Getenv(runtimeVariable) != "" {
		os.Exit(m.Run())
	}
	lab.Main(m)
}

func inImage(spec job.Spec) job.Spec {
	spec.Runtime, spec.Container = job.RuntimeDocker, &job.Container{Image: "lab/cuda", Init: true}
	return spec
}

func inPodman(spec job.Spec) job.Spec {
	spec = inImage(spec)
	spec.Runtime = job.RuntimePodman
	return spec
}

// sifFile is what Apptainer has made of lab/base on the host.
const sifFile = "/tmp/base.sif"

func inApptainer(t *testing.T, dirs hostdir.Dirs) func(job.Spec) job.Spec {
	image, err := sif.Fetch(t.Context(), dirs, protocol.SIFRequest{Name: sifFile}, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	return func(spec job.Spec) job.Spec {
		spec.Runtime, spec.Container = job.RuntimeApptainer, &job.Container{Image: sifFile, ImageID: image.ID}
		return spec
	}
}

func inService(command ...string) func(job.Spec) job.Spec {
	quote := func(text string) string { return strconv.Quote(job.ComposeText(text)) }
	return func(spec job.Spec) job.Spec {
		document := fmt.Sprintf(`services:
  job:
    image: lab/cuda
    init: true
    network_mode: none
    working_dir: %s
    command: [sh, -c, %s]
    environment: [%s, "FLEET_GPU_UUIDS=${%s}", "NVIDIA_VISIBLE_DEVICES=${%[4]s}"]
    labels: {fleet.job: "${%s}"}
    deploy: {resources: {reservations: {devices: [{driver: nvidia, capabilities: [gpu], device_ids: ["${%s}"]}]}}}
`, spec.Dir, quote(spec.Command[2]), quote(spec.Env[0]), job.VariableGPUUUIDs, job.VariableID, job.VariableGPUUUIDs)
		if spec.Terminal != nil {
			document += fmt.Sprintf("    tty: true\n    stdin_open: true\n    container_name: ${%s}\n", job.VariableContainerName)
		}
		spec.Runtime = job.RuntimeCompose
		spec.Compose = &job.Compose{Command: command, Project: "suite" + spec.ID, Dir: "/tmp", Service: "job", Document: document}
		return spec
	}
}

func TestSuite(t *testing.T) {
	if name := os.Getenv(runtimeVariable); name != "" {
		dirs := hostdir.Dirs{Login: "alice", Shared: t.TempDir(), Host: t.TempDir()}
		if err := claim.MakeSharedDirs(dirs); err != nil {
			t.Fatal(err)
		}
		subjects := map[string]func(job.Spec) job.Spec{
			"docker": inImage, "podman": inPodman, "apptainer": inApptainer(t, dirs), "compose": inService("docker", "compose"),
		}
		runtimetest.Run(t, runtimetest.Subject{Dirs: dirs, Card: os.Getenv(cardVariable), Complete: subjects[name]})
		return
	}
	host := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true, Podman: true, Apptainer: true, Compose: lab.ComposePlugin})[0]
	registry := host.StartRegistry(t, lab.RegistryOptions{})
	registry.AllowOn(t, host)
	host.Run(t, "alice", "apptainer --quiet pull "+sifFile+" docker://"+registry.Push(t, "base:1", lab.ImageConfig{}))
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(host.Path("/tmp/suite"), program, 0o755); err != nil {
		t.Fatal(err)
	}
	for name := range strings.SplitSeq("docker podman apptainer compose", " ") {
		script := fmt.Sprintf("%s=%s %s=$(nvidia-smi --query-gpu=uuid --format=csv,noheader) /tmp/suite -test.v", runtimeVariable, name, cardVariable)
		output, err := host.Command("alice", script).CombinedOutput()
		if err != nil || !strings.Contains(string(output), "--- PASS: TestSuite/") {
			t.Errorf("%s: %v\n%s", name, err, output)
		}
	}
}
