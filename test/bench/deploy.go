package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/test/lab"
)

func init() { register("deploy", 30, measureDeploy) }

const deployedService = `services:
  train:
    build: .
    env_file: .env
    init: true
`

// bareService is the same with what fleet would add: the script, and one card.
const bareService = deployedService + `    volumes: ['../scripts:/scripts']
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ['${CARD:-0}'], capabilities: [gpu]}]}}}
`

// bareRuns finds the project, its image and its network on the host.
const bareRuns = `cd bare/docker; for card in 0 1 2 3; do
	CARD=$card docker compose run -d -T --no-deps --name bare_$card train python3 /scripts/fit.py &
done; wait`

func measureDeploy(b *bench) {
	const work, count, cards = "`deploy` of an unchanged project, 4 hosts of 4 cards", 4, 4
	hosts := b.boot(count, lab.HostSpec{GPUs: cards, Docker: true, Compose: lab.ComposePlugin}, 0)
	onAll := func(script string) {
		var group errgroup.Group
		for _, host := range hosts {
			group.Go(host.Command(login, script).Run)
		}
		b.must(group.Wait())
	}
	p := b.project()
	p.write("docker/Dockerfile", []byte("FROM lab/cuda\n"))
	p.write("docker/.env", []byte("EXPERIMENT=bench\n"))
	p.write("scripts/fit.py", []byte("import time\ntime.sleep(3600)\n"))
	p.write("docker/compose.yaml", []byte(bareService))
	b.must(p.fleet(hosts, "put", "docker", "scripts", "bare/").Run())
	onAll("cd bare/docker && docker compose build && docker compose up --no-start")
	p.write("docker/compose.yaml", []byte(deployedService))

	// The claims go a moment after the containers.
	const vacate = `docker ps -aq | xargs -r docker rm -f && while [ -n "$(ls /var/tmp/fleet/claims 2>/dev/null)" ]; do sleep 0.05; done`
	oneEachCard := func(string) error {
		for _, host := range hosts {
			var held []int
			for container := range strings.FieldsSeq(host.Run(b, login, "docker ps -q")) {
				held = append(held, host.ContainerGPUs(b, container)...)
			}
			slices.Sort(held)
			if !slices.Equal(held, []int{0, 1, 2, 3}) {
				return fmt.Errorf("the containers on %s have the cards %v", host.Name, held)
			}
		}
		onAll(vacate)
		return nil
	}
	onAll(vacate)
	deploys := 0
	times := b.race(work, 5,
		contender{name: "fleet", command: func() *exec.Cmd {
			deploys++
			return p.fleet(hosts, "deploy", "train", "--script", "fit", "--json")
		}, check: func(stdout string) error {
			var said struct{ Hosts []struct{ Built bool } }
			err := json.Unmarshal([]byte(stdout), &said)
			if deploys > 1 && slices.ContainsFunc(said.Hosts, func(h struct{ Built bool }) bool { return h.Built }) {
				err = errors.New("it built again")
			}
			return errors.Join(err, oneEachCard(stdout))
		}},
		contender{name: "bare `compose run`", command: func() *exec.Cmd { return floorOn(names(hosts), bareRuns) }, check: oneEachCard},
	)
	unwatched := timing{"fleet", []time.Duration{times[0].median() - time.Second}}
	b.atMost(work+", less the second in which a container may die", unwatched, times[1], 1.15)
}
