package lab

import (
	"os"
	"path/filepath"
)

// DockerKind is which Docker a host has.
type DockerKind int

// The kinds of Docker.
const (
	AnyDocker       DockerKind = iota // SystemDocker, or Docker29 with FLEET_LAB_DOCKER=29
	SystemDocker                      // the machine's own, with overlay2 and the toolkit's hook
	Docker29                          // as newly installed: the containerd image store, and cards through CDI
	Docker29Classic                   // as upgraded: overlay2, and cards through CDI
)

// DefaultDocker returns what AnyDocker stands for.
func DefaultDocker() DockerKind {
	if os.Getenv("FLEET_LAB_DOCKER") == "29" {
		return Docker29
	}
	return SystemDocker
}

func (k DockerKind) is29() bool { return k == Docker29 || k == Docker29Classic }

// docker29Program returns where 'scripts/setup docker29' puts a program.
func docker29Program(name string) string {
	return filepath.Join(filepath.Dir(toolsDir()), "docker29", "bin", name)
}

func hasDocker29() bool {
	_, err := os.Stat(docker29Program("dockerd"))
	return err == nil
}

// installDocker29 links its programs in the place of the machine's. containerd stays the machine's.
func installDocker29(files *tree) {
	for _, name := range []string{"docker", "dockerd", "docker-proxy", "runc"} {
		files.remove("/usr/bin/"+name, "/usr/sbin/"+name)
		files.link("/usr/bin/"+name, docker29Program(name))
	}
}
