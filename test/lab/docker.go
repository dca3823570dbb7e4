package lab

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed image.sh
var imageScript string

//go:embed buildx.sh
var buildxScript string

const imageArchive = binDir + "/images.tar"

var buildImages = sync.OnceValue(func() error {
	cmd := exec.Command("/bin/sh", "-c", imageScript, "image", imageArchive)
	cmd.Env = []string{"PATH=" + systemPath, "TMPDIR=" + tempDir}
	if _, err := output(cmd); err != nil {
		return fmt.Errorf("make the base image: %w", err)
	}
	return nil
})

func (h *Host) cgroup() string { return fmt.Sprintf("%s/%d", cgroupName, h.number) }

// installDocker leaves the host just those of the machine's Docker programs that its spec asks for.
func (h *Host) installDocker(files *tree) {
	files.remove(pluginDirs...)
	if h.spec.Compose != ComposeV1 {
		files.remove(composeV1Path)
	}
	if !h.spec.Docker {
		files.remove("/usr/bin/docker", "/usr/bin/dockerd", "/usr/sbin/dockerd")
		return
	}
	if h.spec.DockerKind.is29() {
		installDocker29(files)
	}
	switch h.spec.Compose {
	case ComposeV1:
		hastenComposeV1(files)
	case ComposePlugin:
		files.bind(dockerPlugin("docker-compose"), pluginDirs[0]+"/docker-compose")
	case ComposeStandalone:
		files.bind(dockerPlugin("docker-compose"), composeV1Path)
	}
	if h.spec.Buildx {
		files.bind(dockerPlugin("docker-buildx"), "/usr/libexec/docker/buildx")
		files.write(pluginDirs[0]+"/docker-buildx", buildxScript, 0o755, 0)
	}
	if lacksCapabilities() {
		linkDriver(files, "/usr/local/sbin/runc")
	}
	for _, dir := range []string{"/etc/docker", "/var/lib/docker"} {
		files.mount("tmpfs", dir, "mode=755")
	}
	settings := []string{
		fmt.Sprintf(`"cgroup-parent": "/%s/docker"`, h.cgroup()),
		`"exec-opts": ["native.cgroupdriver=cgroupfs"]`,
		`"shutdown-timeout": 1`,
		`"insecure-registries": ["10.77.0.0/16"]`,
	}
	if h.spec.DockerKind != Docker29 {
		settings = append(settings, `"storage-driver": "overlay2"`)
	}
	if !h.spec.NoToolkit && !h.spec.NoNvidiaRuntime {
		settings = append(settings, `"runtimes": {"nvidia": {"path": "/usr/bin/nvidia-container-runtime"}}`)
	}
	if h.spec.DefaultRuntimeNvidia {
		settings = append(settings, `"default-runtime": "nvidia"`)
	}
	files.write("/etc/docker/daemon.json", "{\n"+strings.Join(settings, ",\n")+"\n}\n", 0o644, 0)
}

// hastenComposeV1 halves the time that Compose 1 takes to start, by taking away two libraries that it imports
// if they are there: an ssh client, and setuptools' copy of distutils where Python has its own.
func hastenComposeV1(files *tree) {
	const packages = "/usr/lib/python3/dist-packages/"
	files.remove(packages + "paramiko")
	if own, _ := filepath.Glob("/usr/lib/python3.*/distutils/spawn.py"); own != nil {
		files.remove(packages + "distutils-precedence.pth")
	}
}

// goSettings take a quarter off the CPU time of Docker's programs, most of which end within milliseconds.
var goSettings = []string{"GOGC=400", "GOMAXPROCS=1"}

// lacksCapabilities reports whether root here has fewer capabilities than a privileged container asks for.
func lacksCapabilities() bool {
	status, _ := os.ReadFile("/proc/self/status")
	return !strings.Contains(string(status), "CapBnd:\t000001ffffffffff")
}

func (h *Host) bootDocker() error {
	go func() { _ = buildImages() }() // while dockerd starts; the error is read below
	if err := h.startDocker(); err != nil {
		return err
	}
	if err := buildImages(); err != nil {
		return err
	}
	_, err := h.run("root", "docker load --quiet --input "+imageArchive)
	return err
}

//go:embed dockerd.sh
var dockerdScript string

func (h *Host) startDocker() error {
	_, err := h.run("root", dockerdScript)
	return err
}

// dockerPID is 0 unless dockerd runs.
func (h *Host) dockerPID() int {
	text, _ := os.ReadFile(h.Path("/run/docker.pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if h.startTime(pid) == "" {
		return 0
	}
	return pid
}

// StartDocker starts dockerd unless it runs, and waits until it answers.
func (h *Host) StartDocker(t T) {
	t.Helper()
	if h.dockerPID() == 0 {
		must(t, h.startDocker())
	}
}

// StopDocker shuts dockerd down, which stops its containers, and makes that look an hour ago.
func (h *Host) StopDocker(t T) {
	t.Helper()
	h.InterruptDocker(t)
	h.Run(t, "root", "touch -c -d '1 hour ago' /run/docker")
}

// InterruptDocker shuts dockerd down, as in the first half of a restart.
func (h *Host) InterruptDocker(t T) {
	t.Helper()
	h.ThawDocker(t)
	if pid := h.dockerPID(); pid != 0 {
		h.kill(t, "TERM", pid)
		// A mark that came late would be taken for the next dockerd's.
		must(t, eventually(bootLimit, func() error {
			_, err := os.Stat(h.Path("/run/docker.ended"))
			return err
		}))
	}
}

// FreezeDocker makes dockerd take connections and never answer.
func (h *Host) FreezeDocker(t T) {
	t.Helper()
	pid := h.dockerPID()
	if pid == 0 {
		t.Fatalf("Docker does not run on %s", h.Name)
	}
	h.Run(t, "root", fmt.Sprint("kill -STOP ", pid))
}

// ThawDocker undoes FreezeDocker.
func (h *Host) ThawDocker(t T) {
	t.Helper()
	if pid := h.dockerPID(); pid != 0 {
		h.Run(t, "root", fmt.Sprint("kill -CONT ", pid))
	}
}

// ContainerGPUs lists the indexes of the cards whose nodes a running or paused container really has.
func (h *Host) ContainerGPUs(t T, container string) []int {
	t.Helper()
	quoted := "'" + strings.ReplaceAll(container, "'", `'\''`) + "'"
	nodes := strings.Fields(h.Run(t, "root", `ls "/proc/$(docker container inspect --format '{{.State.Pid}}' `+quoted+`)/root/dev"`))
	var indexes []int
	for _, device := range h.newDriver().Devices {
		if slices.Contains(nodes, device.Node()) {
			indexes = append(indexes, device.Index)
		}
	}
	return indexes
}
