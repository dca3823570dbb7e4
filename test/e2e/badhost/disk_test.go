//go:build linux

package badhost_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func onEachDisk(t *testing.T, test func(t *testing.T, disk string)) {
	t.Parallel()
	for _, disk := range []string{"/home", "/var/tmp"} {
		t.Run(disk, func(t *testing.T) {
			t.Parallel()
			test(t, disk)
		})
	}
}

func TestWorkGoesPastAFullDisk(t *testing.T) {
	onEachDisk(t, func(t *testing.T, disk string) {
		u, bad, good := startPair(t, larger, smaller)
		bad.FillDisk(t, disk)
		for _, flag := range []string{"--detach", "--no-upload", "--nodes=1"} {
			result := u.Fleet("--json", "run", "-d", flag, "--", "true").Exits(1).Says("the disk that holds "+disk, "is full")
			equal(t, "run "+flag, statuses(result), "failed ok")
		}
		addBatch(u, "", "true")
		equal(t, "tasks", tasks(u.Fleet("--json", "batch", "b.toml").Exits(1).Says("the disk that holds "+disk)), eachDoneOnce)
		equal(t, "starts on the good host", starts(good), "123456")
	})
}

const gated = "until [ -e /tmp/go ]; do sleep 0.1; done"

func letGo(t *testing.T, hosts ...*lab.Host) {
	for _, host := range hosts {
		host.Run(t, "root", "touch /tmp/go")
	}
}

func TestOthersTakeOverWhenADiskFillsMidway(t *testing.T) {
	onEachDisk(t, func(t *testing.T, disk string) {
		u, bad, good := startPair(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
		addBatch(u, "", gated)
		client := u.Start("--json", "batch", "b.toml")
		awaitStarts(t, 2, bad, good)
		bad.FillDisk(t, disk)
		letGo(t, bad, good)
		equal(t, "tasks", tasks(client.Wait().Exits(1).Says("the disk that holds "+disk)), eachDoneOnce)
		equal(t, "starts", starts(bad, good), "123456")
		equal(t, "starts on the full host", len(starts(bad)), "1")
	})
}

func TestAFailureOnAFullDiskCostsNoRetry(t *testing.T) {
	t.Parallel()
	u, bad, good := startPair(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	// Task 1 begins on the bad host, and also fails once on the good one.
	addBatch(u, "retries = 1\n", gated+`; echo result >"$FLEET_OUT/r" && { [ {n} != 1 ] || ! mkdir /tmp/once; }`)
	client := u.Start("--json", "batch", "b.toml")
	awaitStarts(t, 2, bad, good)
	equal(t, "starts on the bad host", starts(bad), "1")
	bad.FillDisk(t, "/home")
	letGo(t, bad, good)
	equal(t, "tasks", tasks(client.Wait().Exits(1)), "d1 d1 d1 d1 d1 d3")
}

func TestWithNoRoomAnywhereTheClientEndsAndAResumeGoesOn(t *testing.T) {
	t.Parallel()
	u, bad, _ := startPair(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{})
	addBatch(u, "", gated)
	client := u.Start("--json", "batch", "b.toml")
	awaitStarts(t, 1, bad)
	free := bad.FillDisk(t, "/home")
	letGo(t, bad)
	equal(t, "tasks", tasks(client.Wait().Exits(1).Says("the disk that holds /home")), "d1 p0 p0 p0 p0 p0")
	free()
	equal(t, "tasks", tasks(u.OK("--json", "batch", "b.toml")), eachDoneOnce)
	equal(t, "starts", starts(bad), "123456")
}

func TestATaskWhoseCopyDoesNotFitWaitsAgain(t *testing.T) {
	t.Parallel()
	u, bad, good := startPair(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	u.Write("large", strings.Repeat("x", 2<<20))
	// A batch that ends at once shows where the copies go.
	u.Write("b.toml", "command = 'true'")
	u.OK("batch", "b.toml")
	bad.Run(t, "root", "mount -t tmpfs -o size=1m,mode=777 none /home/alice/.fleet/*/v1/projects/*/*/batches/b/work")
	addBatch(u, "", "true")
	equal(t, "tasks", tasks(u.Fleet("--json", "batch", "b.toml").Says("is full")), eachDoneOnce)
	equal(t, "starts on the good host", starts(good), "123456")
}
