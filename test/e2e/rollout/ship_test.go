//go:build linux

package rollout_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestOnlyTheLayersThatAHostLacksAreSent(t *testing.T) {
	hosts := borrow(t, 3)
	source, targets := hosts[0], hosts[1:]
	build(t, source, "bench:1", "lab/base", 5000)
	build(t, source, "bench:2", "bench:1", 10)
	u := newProject(t, "alice", "", targets...)
	ship := func(image string, more ...string) []hostResult {
		return hostsOf(u.OK(append([]string{"ship", image, "--from", source.Name, "--json"}, more...)...))
	}

	equal(t, "a dry run", fmt.Sprint(ship("bench:1", "--dry-run")[0].LayersSent, imageID(t, targets[0], "bench")), "1")
	first := ship("bench:1", "-x", targets[1].Name)[0]
	second := ship("bench:2")
	if first.BytesSent < 5e6 || second[0].BytesSent*100 >= first.BytesSent || second[1].BytesSent < first.BytesSent {
		t.Errorf("sent %d bytes, and then %d to that host and %d to another", first.BytesSent, second[0].BytesSent, second[1].BytesSent)
	}
	for _, host := range targets {
		equal(t, "the image", imageID(t, host, "bench:2"), imageID(t, source, "bench:2"))
	}
	targets[0].Run(t, "root", "docker run --rm bench:2 true")

	source.Run(t, "root", "docker tag bench:2 bench:latest")
	again, renamed := ship("bench:2")[0], ship("bench")[0]
	equal(t, "again, and under another name", []int64{again.BytesSent, renamed.BytesSent}, "[0 0]")
	equal(t, "that name", imageID(t, targets[0], "bench:latest"), again.ImageID)
	u.Fleet("ship", "bench:3", "--from", source.Name).Exits(1).Says(source.Name + " has no image bench:3")
}

func TestShipFromThisMachinesDocker(t *testing.T) {
	hosts := borrow(t, 2)
	build(t, hosts[0], "bench:1", "lab/base", 10)
	u := newProject(t, "alice", "", hosts[1])
	u.Env = []string{"DOCKER_HOST=ssh://" + hosts[0].Name}
	u.OK("ship", "bench:1").Says("verified", "shipped bench:1 to 1 host")
	equal(t, "the image", imageID(t, hosts[1], "bench:1"), imageID(t, hosts[0], "bench:1"))
}

func TestAnEngineThatRefusesAPartGetsTheWhole(t *testing.T) {
	hosts := borrow(t, 3)
	build(t, hosts[0], "bench:1", "lab/base", 10)
	// This one lists layers that it does not have, so its Docker really refuses.
	layers := hosts[0].Run(t, "root", `docker image inspect -f '{{join .RootFS.Layers " "}}' bench:1`)
	hosts[1].Before(t, "docker", `case $* in *RootFS*) echo image other `+layers+` ;; info*) exec echo engine x86_64 ;; esac`)
	// This one has the containerd store, and cannot tell how it keeps its layers.
	hosts[2].Before(t, "docker", `case $* in info*) exec echo 'engine aarch64 [[io.containerd.snapshotter.v1]]' ;; *save*) exit 1 ;; esac`)
	result := newProject(t, "alice", "", hosts[1:]...).OK("ship", "bench:1", "--from", hosts[0].Name, "--json")
	result.Says(hosts[1].Name+": Docker refused the image without", "so those were sent too").Omits(hosts[2].Name + ": Docker refused")
	for i, got := range hostsOf(result) {
		equal(t, "layers sent, and the image", fmt.Sprint(got.LayersSent, imageID(t, hosts[i+1], "bench:1")), "2"+imageID(t, hosts[0], "bench:1"))
	}
}

func TestALoadThatChangesNothingIsAFailure(t *testing.T) {
	hosts := borrow(t, 2)
	build(t, hosts[0], "bench:1", "lab/base", 10)
	u := newProject(t, "alice", "", hosts[1])
	hosts[1].Before(t, "docker", `[ "$2" != load ] || exec cat >/dev/null`)
	u.Fleet("ship", "bench:1", "--from", hosts[0].Name).Exits(1).Says("arrived as nothing")
	hosts[0].Before(t, "docker", `[ "$2" != save ] || { /usr/bin/docker "$@" | head -c 100000; echo disk fault >&2; exit 1; }`)
	u.Fleet("ship", "bench:1", "--from", hosts[0].Name).Exits(1).Says("cannot save bench:1", "disk fault")
}

func TestDeployBuildsOnOneHostForAll(t *testing.T) {
	hosts := borrow(t, 3)
	builder, targets := hosts[0], hosts[1:]
	u := newProject(t, "alice", "", targets...)
	u.Write("docker/compose.yaml", "services:\n  train:\n    build: .\n    init: true\n    command: sleep 1d\n")
	const dockerfile = "FROM lab/cuda\nRUN head -c 100 /dev/urandom >/unlike-any-other\n"
	u.Write("docker/Dockerfile", dockerfile)
	deploy := []string{"deploy", "train", "-n", "1", "--no-port", "--build-on", builder.Name}
	imagesRun := func(host *lab.Host) string {
		return host.Run(t, "root", "docker ps -q | xargs docker inspect -f '{{.Image}}' | sort -u")
	}

	u.OK(deploy...).Says("image built on "+builder.Name, "shipped")
	built := imageID(t, builder, "'localhost/fleet/*/*/train'")
	equal(t, "the images", imagesRun(targets[0])+imagesRun(targets[1]), built+built)
	equal(t, "on the builder", running(t, builder)+builder.Run(t, "root", "ls /home/alice/.fleet/*/v1/stage"), "")

	u.OK(append([]string{"on", names(hosts[:2])}, deploy...)...).Says("not built").Omits("shipped")
	equal(t, "the images with the builder among the hosts", imagesRun(builder)+imagesRun(targets[0]), built+built)

	u.Write("docker/Dockerfile", dockerfile+"RUN echo no compiler && false\n")
	u.Fleet(deploy...).Exits(1).Says("on "+builder.Name+", the build of train failed", "no compiler")
}

// shipAndMeasure returns the most memory that the client had, in bytes.
func shipAndMeasure(t testing.TB, source *lab.Host, targets []*lab.Host, meanwhile func()) int64 {
	var output strings.Builder
	cmd := user.New(t, "alice").Command("on", names(targets), "ship", "big:1", "--from", source.Name)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	peak := user.PeakMemory(cmd.Process)
	meanwhile()
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &output)
	}
	return <-peak
}

func TestAStalledHostHoldsUpNoOtherAndFillsNoMemory(t *testing.T) {
	hosts := borrow(t, 3)
	const kilobytes = 150_000
	build(t, hosts[0], "big:1", "lab/base", kilobytes)
	hosts[1].Before(t, "docker", `[ "$2" != load ] || `+pause)
	peak := shipAndMeasure(t, hosts[0], hosts[1:], func() {
		whilePaused(t, hosts[1], func() {
			user.Eventually(t, "the image on the other host", func() bool { return imageID(t, hosts[2], "big:1") != "" })
		})
	})
	equal(t, "the image", imageID(t, hosts[1], "big:1"), imageID(t, hosts[0], "big:1"))
	if peak == 0 || peak >= kilobytes*1000/2 && os.Getenv("FLEET_LAB_RACE") == "" {
		t.Errorf("the client grew to %d bytes; want some, and less than half the image", peak)
	}
}

func BenchmarkShipAGigabyteToFourHosts(b *testing.B) {
	spec := lab.HostSpec{Docker: true}
	hosts := lab.Start(b, spec, spec, spec, spec, spec)
	build(b, hosts[0], "big:1", "lab/base", 1_000_000)
	var peak int64
	for b.Loop() {
		peak = max(peak, shipAndMeasure(b, hosts[0], hosts[1:], func() {}))
		b.StopTimer()
		for _, host := range hosts[1:] {
			host.Run(b, "root", "docker rmi big:1")
		}
		b.StartTimer()
	}
	b.ReportMetric(float64(peak)/1e6, "client-MB")
	if peak > 200e6 {
		b.Errorf("the client grew to %d bytes", peak)
	}
}

func TestAnImageThatAColleagueUsesKeepsItsName(t *testing.T) {
	hosts := borrow(t, 2)
	source, target := hosts[0], hosts[1]
	for _, host := range hosts {
		build(t, host, "bench", "lab/base", 1)
	}
	theirs := imageID(t, target, "bench")
	target.Run(t, "bob", "docker create --name bob_train bench true")
	u := newProject(t, "alice", "", target)
	u.Fleet("ship", "bench", "--from", source.Name).Exits(1).Says("bob_train", "--all-users")
	u.Fleet("rollout", "tf", "--image", "bench", "--from", source.Name).Exits(1).Says("bob_train")
	equal(t, "the image of that name", imageID(t, target, "bench"), theirs)
	u.OK("ship", "bench", "--from", source.Name, "--all-users")
	equal(t, "the image with --all-users", imageID(t, target, "bench"), imageID(t, source, "bench"))
}
