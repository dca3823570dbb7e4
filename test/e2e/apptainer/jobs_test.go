//go:build linux

package apptainer_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func (s site) runAndRerun(t *testing.T) {
	alice := s.newProject(t, "run")
	alice.Write("data.txt", "uploaded\n")
	alice.Write(".env", "TOKEN='hunter2 \"$x\"'\n")
	const script = `cat data.txt; echo "$PWD|$TOKEN|$OF_IMAGE|$CUDA_VISIBLE_DEVICES|$FLEET_GPUS|$(ls -A ~)|$(ls /etc/ssh 2>/dev/null)"
echo out >$FLEET_OUT/result; echo lasting >ckpt/shared; echo home >~/astray; exit 4`
	first := alice.Fleet(s.inImage(script, "--name", "first")...).Exits(4)
	equal(t, "stdout", first.Stdout, "uploaded\n/workspace|hunter2 \"$x\"|a $b|0|0||\n")
	alice.OK("show", "first").Says(s.image, "apptainer")
	alice.OK("fetch")
	equal(t, "the results", alice.Fetched("result")+alice.Fetched("shared")+alice.Fetched("astray"), "out\nlasting\nhome\n")

	alice.Write("data.txt", "edited\n")
	equal(t, "a rerun", alice.Fleet("rerun", "first").Exits(4).Stdout, first.Stdout)
	equal(t, "with no card", alice.OK(s.inImage(`echo "${CUDA_VISIBLE_DEVICES-unset}"`, "--no-gpu")...).Stdout, "\n")
	alice.Fleet("run", "--image", s.registry.Address+"/none").Exits(125).Says("cannot be pulled", "apptainer registry login")
}

func (s site) sweep(t *testing.T) {
	image := s.registry.Push(t, "entry:1", lab.ImageConfig{Entrypoint: []string{"sh", "/workspace/entry.sh"}})
	alice := s.newProject(t, "sweep")
	alice.Write("entry.sh", `echo "$* $FLEET_TASK $OWN" >$FLEET_OUT/seen; touch $FLEET_CHECKPOINT/c; echo $2 >made.txt`)
	const tasks = "outputs = ['made.txt']\n[args]\nnum = '{n}'\n[env]\nOWN = '$FLEET_OUT/{n}'\n[matrix]\nn = [1, 2]\n"
	alice.Write("b.toml", "image = '"+image+"'\n"+tasks)
	alice.OK("batch", "b.toml").Says("2 done")
	equal(t, "what a task saw", alice.Read("results/b/n=2/seen")+alice.Read("results/b/n=2/made.txt"), "--num 2 n=2 /fleet/out/2\n2\n")

	alice.Write("ports.toml", "image = '"+image+"'\nports = ['80:80']\n"+tasks)
	alice.Fleet("batch", "ports.toml").Says("Apptainer here, which cannot honour ports")
}

func (s site) stop(t *testing.T) {
	alice := s.newProject(t, "stop")
	const script = "trap 'sleep 1; echo saved >$FLEET_OUT/saved; exit 9' TERM; echo up; while :; do sleep 0.1; done"
	alice.OK(s.inImage(script, "--detach", "--name", "long")...)
	alice.AwaitLog("long", "up")
	alice.OK("stop", "long")
	alice.OK("ps", "--json", "long").Says(`"state":"stopped"`, `"exit_code":9`)
	alice.OK("fetch")
	equal(t, "what it saved", alice.Fetched("saved"), "saved\n")
}

func (s site) ranks(t *testing.T) {
	ran := s.newProject(t, "ranks").OK(s.inImage(`echo "$NODE_RANK/$NNODES $PWD ${MASTER_ADDR:+master}"`, "--nodes", "2")...)
	ran.Says("0/2 /workspace master", "1/2 /workspace master")
}

func (s site) movedTag(t *testing.T) {
	images := func() []string { return strings.Fields(s.host.Run(t, "alice", "ls .fleet/*/*/images/*.sif")) }
	alice := s.newProject(t, "tag")
	s.image = s.registry.Push(t, "moves:1", lab.ImageConfig{Env: []string{"V=old"}})
	equal(t, "at first", alice.OK(s.inImage("echo $V", "--name", "old")...).Stdout, "old\n")
	alice.OK(s.inImage("true")...)
	old := images()
	s.registry.Push(t, "moves:1", lab.ImageConfig{Env: []string{"V=new"}})
	equal(t, "after a push", alice.OK(s.inImage("echo $V")...).Stdout, "new\n")
	equal(t, "a rerun", alice.OK("rerun", "old").Stdout, "old\n")

	s.host.Run(t, "alice", "touch -d yesterday .fleet/*/*/images/*.sif")
	s.newProject(t, "other").OK("clean")
	equal(t, "images while jobs have them", len(images()), "2")
	alice.OK("clean")
	if left := images(); len(old) != 1 || len(left) != 1 || slices.Equal(left, old) {
		t.Errorf("clean has left %v, where the old image was %v", left, old)
	}

	s.host.Run(t, "root", "mv /etc/containers/registries.conf.d /etc/containers/away")
	defer s.host.Run(t, "root", "mv /etc/containers/away /etc/containers/registries.conf.d")
	equal(t, "with no registry", alice.OK(s.inImage("echo $V")...).Says("last copy of the image is used").Stdout, "new\n")
}

func (s site) file(t *testing.T) {
	alice := s.newProject(t, "file")
	s.host.Run(t, "alice", "apptainer --quiet pull mine.sif docker://"+s.image+"; echo text >text.sif")
	equal(t, "its folder", alice.OK("run", "--image", "~/mine.sif", "--", "pwd").Stdout, "/workspace\n")
	alice.Fleet("run", "--image", "~/text.sif", "--", "pwd").Exits(125).Says("not a SIF image")
	alice.Fleet("run", "--image", "mine.sif", "--", "pwd").Exits(2).Says("by its whole path")
	alice.Fleet("run", "--image", "docker://python", "--", "pwd").Exits(2).Says("leave out docker://")
}

func (s site) shell(t *testing.T) {
	alice := s.newProject(t, "shell")
	alice.Write(".env", "TOKEN=hunter2hunter2\n")
	window := alice.OpenWindow()
	window.Enter("fleet shell --image " + s.image + " --name mine").Await("started").Enter("echo note >/tmp/note; echo wr'itten'").Await("written")
	equal(t, "inside", alice.Fleet("shell", "mine", "--", "echo $PWD $TOKEN $(cat /tmp/note); exit 3").Exits(3).Stdout, "/workspace hunter2hunter2 note\n")
	equal(t, "command lines with the secret", s.host.Run(t, "root", "grep -ls 'hunter2hunte[r]' /proc/[0-9]*/cmdline || :"), "")
	window.Enter("sh -c 'echo sleep$((1)); exec sleep 7014'").Await("sleep1").Press("C-c").Enter("echo aw'ake'").Await("awake")
	window.Enter("exit").AwaitLast(user.Prompt)
	equal(t, "scratch folders", s.host.Run(t, "root", "ls -d /var/tmp/fleet-job-* 2>/dev/null || :"), "")
}
