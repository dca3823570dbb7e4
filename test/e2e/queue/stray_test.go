//go:build linux

package queue_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestAJobThatComputesOnAnothersCardIsStopped(t *testing.T) {
	t.Parallel()
	const why, cure = "it computed on a GPU that it was not given", "CUDA_VISIBLE_DEVICES"
	host := lab.Start(t, lab.HostSpec{GPUs: 5})[0]
	alice, bob := newUser(t, "alice", host), newUser(t, "bob", host)
	start(bob, "owner").Exits(0).Says("GPU 0")
	compute(t, host, "owner", 0, 9000)
	start(alice, "looker").Exits(0)
	compute(t, host, "looker", 0, 500)

	attached := alice.Start("run", "--name", "stray", "--retries", "2", "--", "trap 'exit 0' TERM; "+gated("stray"))
	compute(t, host, "stray", 0, 9000)
	alice.OK("run", "--detach", "--no-gpu", "--name", "cardless", "--", gated("cardless"))
	compute(t, host, "cardless", 0, 9000)
	alice.Write("sweep.toml", "retries = 2\ncommand = '"+gated("task")+"'\n")
	sweep := alice.Start("batch", "sweep.toml")
	compute(t, host, "task", 4, 9000) // which is free

	attached.Wait().Exits(125).Says(why, cure)
	sweep.Wait().Exits(1).Says(why, cure)
	mentions(t, awaitState(t, alice, "cardless", "failed").Note, why)
	alice.OK("ps").Says(why, cure)
	alice.OK("show", "stray").Says("failed", why, cure)
	equal(t, "the starts", strings.Join(starts(t, host), " "), "owner looker stray cardless task")
	equal(t, "the job that only looks", jobs(alice, "looker")[0].State, "running")
	equal(t, "the card's owner", jobs(bob, "owner")[0].State, "running")
}

func TestAContainerThatSeesEveryCardIsStoppedToo(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 3, Docker: true})[0]
	alice := newUser(t, "alice", host)
	alice.OK("rollout", "server", "--image", "lab/base", "--privileged", "--gpus", "1",
		"--", "sh", "-c", "trap exit TERM; sleep 600 & wait")
	host.Run(t, "root", "docker inspect -f '{{.State.Pid}}' server >/tmp/pid-server")
	compute(t, host, "server", 2, 9000)
	user.Eventually(t, "it ends", func() bool { return jobs(alice, "server")[0].State != "running" })
	mentions(t, awaitState(t, alice, "server", "failed").Note, "it computed on a GPU that it was not given")
}
