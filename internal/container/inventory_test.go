package container

import (
	"fmt"
	"strings"
	"testing"
)

var someID = strings.Repeat("ab", 32)

// kernelShows returns what list_keepers prints of process 7, whose child has those mounts.
func kernelShows(program, uid, args string, mounts ...string) string {
	text := fmt.Sprintf("/proc/7/user:ann\n/proc/7/status:Name:\t%s\n/proc/7/status:Uid:\t%s\n/proc/7/status:NSpid:\t7\n"+
		"/proc/7/cmdline:%[1]s %[3]s\n/proc/7/task/9/children:8 \n/proc/8/root/dev/nvidia[0-9]*:\n", program, uid, args)
	for _, mount := range mounts {
		text += "/proc/8/mountinfo:1 2 0:5 " + mount + "\n"
	}
	return text
}

func TestWhatDaemonsLeaveInDoubt(t *testing.T) {
	const (
		system   = "daemon /var/run/docker.sock\n"
		rootless = "daemon /run/user/5/docker.sock\n"
		ok       = "state ok\n"
		gone     = "Cannot connect to the Docker daemon\nchanged 1000 1\nstate failed\n"
		justGone = "Cannot connect to the Docker daemon\nchanged 1000 990\nstate failed\n"
		denied   = "permission denied\nSee the docs\nstate failed\n"
		second   = "/proc/3/status:Name:\tdockerd\n/proc/3/status:Uid:\t0\n"
	)
	shim := func(uid, address string) string {
		return kernelShows("containerd-shim", uid, "-namespace moby -id "+someID+" -address "+address)
	}
	systems, private := shim("0", "/run/containerd/containerd.sock"), shim("0", "/srv/containerd.sock")
	for name, c := range map[string]struct{ text, want string }{
		"off for good":              {system + gone, "down false "},
		"just stopped":              {system + justGone, "down false Docker has just stopped"},
		"that, beside one's own":    {rootless + ok + system + justGone, "ok false Docker has just stopped"},
		"starting":                  {rootless + ok + system + "process dockerd\n" + gone, "ok false " + noAnswer},
		"listening elsewhere":       {"daemon tcp://localhost:2375\n" + ok + system + "process dockerd\n" + gone, "ok false "},
		"orphans":                   {system + gone + systems + second, "failed false " + noAnswer},
		"orphans at another place":  {system + gone + private, "failed false " + noAnswer},
		"a second daemon's":         {system + gone + private + second, "down false "},
		"a rootless daemon's":       {system + gone + shim("5", "/run/containerd/containerd.sock"), "down false "},
		"a Docker within a Docker":  {system + gone + systems + "/proc/7/status:NSpid:\t7\t2\n", "down false "},
		"the system's is closed":    {rootless + ok + system + denied, "ok true "},
		"a context's is closed":     {system + ok + "daemon /srv/docker.sock\n" + denied, "ok false "},
		"the second hangs":          {rootless + ok + system, "ok false " + noAnswer},
		"a remote one":              {"state remote\n" + system + ok, "remote false "},
		"a container ends just now": {system + "Error: No such container: x\nWARNING: y\n" + ok, "ok false "},
		"inspect fails":             {system + "template: bad\n" + ok, "failed false " + noAnswer},
		"the kernel's list hangs":   {"listing\n" + system + ok, "ok false its containers were not listed"},
	} {
		inventory := ParseInventory(strings.Split(c.text, "\n"))
		got := fmt.Sprint(inventory.Access, " ", inventory.IsDenied, " ", inventory.Doubt)
		if !strings.HasPrefix(got, c.want) || strings.HasSuffix(c.want, " ") && got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatTheKernelShowsOfAContainer(t *testing.T) {
	const (
		node    = "/nvidia2 /dev/nvidia0 rw - devtmpfs udev rw"
		driver  = "/usr/lib/libcuda.so.5 /usr/lib/libcuda.so.5 ro - ext4 /dev/sda1 rw"
		openSys = "/ /sys rw shared:1 - sysfs sysfs rw"
	)
	for want, mounts := range map[string][]string{
		"{[] [] [/dev/nvidia2] [] false} false":        {node, driver},
		"{[] [] [/dev/dri/renderD129] [] false} false": {"/dri/renderD129 /dev/dri/renderD129 rw - devtmpfs udev rw"},
		"{[0000:3b:00.0] [] [] [] false} false":        {"/x /proc/driver/nvidia/gpus/0000:3b:00.0 ro - proc proc rw", driver},
		"{[] [] [/dev/nvidia2] [/dev/nvidia-caps/nvidia-cap9] false} false": {
			"/ /dev rw - tmpfs tmpfs rw", node, "/nvidia-caps/nvidia-cap9 /x rw - devtmpfs udev rw",
			"/x /proc/driver/nvidia/gpus/0000:3b:00.0 ro - proc proc rw",
		},
		"{[all] [] [/dev/dri] [] false} false": {"/ /dev rw - devtmpfs udev rw"},
		"{[] [] [] [] false} true":             {driver, "/ /dev rw - tmpfs tmpfs rw"},
		"{[] [] [] [] false} false":            {node, openSys, "/ /dev rw - devtmpfs udev rw"},
		"{[] [] [/dev/nvidia2 /dev/dri/renderD128] [] false} false": {
			node, openSys, "/sys /proc/sys ro - proc proc rw", "/dri/renderD128 /x rw - devtmpfs udev rw", "/nvidia1 /y rw - ext4 /dev/sda1 rw",
		},
	} {
		text := kernelShows("conmon", "5", "-c "+someID+" -n train", mounts...)
		inventory := ParseInventory(strings.Split(text, "\n"))
		c := inventory.Others[0]
		if got := fmt.Sprint(c.Grant(), c.HasHiddenCards()); got != want || c.Name != "train" || inventory.UserOf(c) != "ann" {
			t.Errorf("%s of %s with %q: got %s, want %s", c.Name, inventory.UserOf(c), mounts, got, want)
		}
	}
}
