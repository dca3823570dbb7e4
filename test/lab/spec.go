package lab

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
)

// ComposeKind is how Compose is installed on a host.
type ComposeKind int

// The kinds of Compose.
const (
	NoCompose         ComposeKind = iota
	ComposeV1                     // docker-compose 1.29
	ComposePlugin                 // 2 or later, only as `docker compose`
	ComposeStandalone             // 2 or later, only as docker-compose
)

const composeV1Path = "/usr/bin/docker-compose"

// HostSpec describes a host. The zero value is one with sshd and nothing else.
type HostSpec struct {
	Name string // made up if empty

	GPUs      int
	Minors    []int // the minor of each index; the index itself by default
	Model     string
	MemoryMiB int
	NoSMI     bool // no nvidia-smi
	// Slices has, by a GPU's index, the MIG profiles that it is split into, such as "3g.40gb".
	Slices map[int][]string
	// Linked are groups of NVIDIA's indexes that NVLink joins, or on a host with none of those, of AMD's that are one hive.
	Linked [][]int
	WSL    bool // the driver has /dev/dxg

	AMD                int  // GPUs of AMD's, besides NVIDIA's
	AMDPartitions      int  // of each of them; 1 by default
	IntegratedGraphics bool // AMD's, as the kernel's first GPU

	Docker               bool
	DockerKind           DockerKind // any but AnyDocker also sets Docker
	Compose              ComposeKind
	Buildx               bool
	DefaultRuntimeNvidia bool
	NoNvidiaRuntime      bool // the hook is there, but the runtime is not registered
	NoToolkit            bool // neither is there, as on a host without GPUs
	CDI                  bool // the toolkit's CDI file and hook are there; Docker 29 or Podman with the toolkit sets it

	Podman         bool // rootless, for every login
	PodmanAsDocker bool // docker is Podman's shim

	Apptainer bool // unprivileged, at ApptainerPath

	Shell string   // of the logins: bash (the default), fish, tcsh, zsh or dash
	RC    string   // the text of the file that this shell reads before a command from ssh
	SSHD  []string // lines of sshd_config, which win over the lab's
	Port  int

	SharedHome string // hosts with the same value have one /home
	Behind     *Host  // the only host that can reach this one
}

// rcFiles names the file that each shell reads before a command from ssh.
var rcFiles = map[string]string{"bash": ".bashrc", "zsh": ".zshenv", "tcsh": ".tcshrc", "fish": ".config/fish/config.fish", "dash": ""}

var warnOfNoComposeV1 = sync.OnceFunc(func() {
	fmt.Fprintln(os.Stderr, "lab: Compose 1.29 is not installed, so hosts that ask for it get a later one as docker-compose")
})

// complete fills in the defaults, and checks that such a host can be booted here.
func (s *HostSpec) complete(number int) error {
	s.Name = cmp.Or(s.Name, fmt.Sprint("host", number))
	s.Port = cmp.Or(s.Port, 22)
	s.Shell = cmp.Or(s.Shell, "bash")
	s.Model = cmp.Or(s.Model, "NVIDIA A100-SXM4-80GB")
	s.MemoryMiB = cmp.Or(s.MemoryMiB, 81920)
	s.GPUs = cmp.Or(s.GPUs, len(s.Minors))
	s.AMDPartitions = cmp.Or(s.AMDPartitions, 1)
	s.Docker = s.Docker || s.DockerKind != AnyDocker
	if s.Docker {
		s.DockerKind = cmp.Or(s.DockerKind, DefaultDocker())
	}
	s.NoToolkit = s.NoToolkit || s.GPUs == 0 || !s.Docker && !s.Podman
	s.CDI = s.CDI || (s.DockerKind.is29() || s.Podman) && !s.NoToolkit
	if s.Compose == ComposeV1 && !HasCompose(ComposeV1) && !inCI() {
		warnOfNoComposeV1() // newer distributions have no package for it
		s.Compose = ComposeStandalone
	}
	rcFile, knownShell := rcFiles[s.Shell]
	switch {
	case !knownShell:
		return fmt.Errorf("there is no shell %q in the lab", s.Shell)
	case s.RC != "" && rcFile == "":
		return fmt.Errorf("%s reads no file before a command from ssh", s.Shell)
	case s.Minors != nil && len(s.Minors) != s.GPUs:
		return fmt.Errorf("%d minors are given for %d GPUs", len(s.Minors), s.GPUs)
	case !s.Docker && (s.Compose != NoCompose || s.Buildx):
		return errors.New("a host with Compose or Buildx needs Docker")
	case s.DefaultRuntimeNvidia && (s.NoToolkit || s.NoNvidiaRuntime):
		return errors.New("the default runtime can be nvidia only with GPUs, Docker, the toolkit and that runtime")
	case s.PodmanAsDocker && (!s.Podman || s.Docker):
		return errors.New("docker can be Podman's shim only on a host with Podman and no Docker")
	case s.Podman && needPrograms("podman", "runc", "newuidmap", "slirp4netns", "catatonit") != nil:
		return notInstalledError("rootless Podman")
	case !HasCompose(s.Compose):
		return notInstalledError("that generation of Compose")
	case s.Buildx && dockerPlugin("docker-buildx") == "":
		return notInstalledError("Buildx")
	case s.DockerKind.is29() && !hasDocker29():
		return notInstalledError("Docker 29, which 'scripts/setup docker29' builds,")
	case s.Apptainer && !hasApptainer():
		return notInstalledError("Apptainer")
	case s.Docker:
		return needPrograms(s.Shell, "docker", "dockerd", "busybox", "python3")
	}
	return needPrograms(s.Shell)
}
