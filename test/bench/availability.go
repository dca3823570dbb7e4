package main

import (
	"errors"
	"fmt"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/test/lab"
)

func init() { register("availability", 20, measureAvailability) }

// bareLook asks only what no tool can do without: the cards, their processes and the containers, side by side.
const bareLook = `nvidia-smi --query-gpu=index,uuid,name,memory.total,memory.used,utilization.gpu --format=csv,noheader &
nvidia-smi --query-compute-apps=gpu_uuid,pid,used_memory --format=csv,noheader &
docker inspect --format '{{.Name}} {{json .HostConfig.DeviceRequests}}' $(docker ps -q); wait`

// A busy host has a container on each card but its first and last.
const (
	cardsOfBusy      = 8
	containersOfBusy = 6
	freeOfBusy       = " 0,7 "
)

func (b *bench) busyHosts(count int, roundTrip time.Duration) []*lab.Host {
	hosts := b.boot(count, lab.HostSpec{GPUs: cardsOfBusy, Docker: true}, roundTrip)
	var starting errgroup.Group
	for _, host := range hosts {
		starting.Go(host.Command("bob", fmt.Sprintf(`for card in $(seq %d); do
			docker run -d --network none --name "bob_train_$card" --gpus "device=$card" lab/base sleep 1d || exit
		done`, containersOfBusy)).Run)
	}
	b.must(starting.Wait())
	return hosts
}

func measureAvailability(b *bench) {
	const work, count = "`availability`, 8 hosts of 8 cards and 6 containers, 40 ms", 8
	hosts := b.busyHosts(count, roundTrip)
	ranOnce := b.oneCommandEach(hosts)
	saw := func(text string, times int) func(string) error {
		return func(stdout string) error {
			return errors.Join(ranOnce(stdout), expectCount("bob_train_", count*containersOfBusy)(stdout), expectCount(text, times)(stdout))
		}
	}
	times := b.race(work, 15,
		contender{name: "fleet", command: func() *exec.Cmd { return fleetOn(names(hosts), "availability") }, check: saw(freeOfBusy, count)},
		contender{name: "the floor", command: func() *exec.Cmd { return floorOn(names(hosts), bareLook) }, check: saw("A100", count*cardsOfBusy)},
	)
	b.atMost(work, times[0], times[1], 1.3)
}
