//go:build linux

// Package helper_test checks how the helper gets to a host, and what it leaves there.
package helper_test

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

const exitRunFailed = 125

// A scene is alice and her host.
type scene struct {
	*user.User
	t    *testing.T
	host *lab.Host
}

func newScene(t *testing.T, spec lab.HostSpec) scene {
	t.Helper()
	t.Parallel()
	spec.GPUs = 2
	return sceneOn(t, lab.Start(t, spec)[0])
}

func sceneOn(t *testing.T, host *lab.Host) scene {
	s := scene{user.New(t, "alice"), t, host}
	s.configure("")
	return s
}

func (s scene) configure(keys string) {
	s.Write("fleet.toml", fmt.Sprintf("default = %q\n%s\n[limits]\ncpu = 100\nmemory = 100\n", s.host.Name, keys))
}

func (s scene) sh(script string) string {
	s.t.Helper()
	return s.host.Run(s.t, "alice", script)
}

func (s scene) runsAJob() {
	s.t.Helper()
	equal(s.t, "what a job prints", s.OK("run", "--", "echo", "ran").Stdout, "ran\n")
}

func (s scene) helperDir() string { return "/home/alice/.fleet/alice@" + s.host.Name + "/v1/helper" }

// helpers returns all that lies in the helper's folder, but for the notes of which were checked.
func (s scene) helpers() []string {
	return strings.Fields(s.sh("find " + s.helperDir() + " -mindepth 1 ! -name '.*' 2>/dev/null || :"))
}

// helper returns the one file in the helper's folder, which must have its digest for a name.
func (s scene) helper() string {
	s.t.Helper()
	files := s.helpers()
	if len(files) != 1 {
		s.t.Fatalf("the helper's folder holds %v", files)
	}
	equal(s.t, "the helper's digest", s.sh("sha256sum <"+files[0]), path.Base(files[0])+"  -")
	return files[0]
}

// largeFiles lists what could be a helper, wherever alice can write.
func (s scene) largeFiles() string {
	return s.host.Run(s.t, "root", "find /home /tmp /var/tmp /dev/shm /run -name proc-whole -prune -o -user alice -type f -size +200k -print")
}

func (s scene) awaitNoProcess() {
	s.t.Helper()
	user.Eventually(s.t, "alice has no process", func() bool {
		return s.host.Run(s.t, "root", "ps -o stat=,comm= -U alice | grep -v -e '^Z' -e sshd || :") == ""
	})
}

func TestTheHelperIsSentOnceAndAgainIfItHasChanged(t *testing.T) {
	s := newScene(t, lab.HostSpec{SSHD: []string{"MaxSessions 2"}, RC: "umask 0"})
	s.runsAJob()
	helper := s.helper()
	equal(t, "modes", s.sh("stat -c %a "+s.helperDir()+" "+helper), "700\n700")
	s.awaitNoProcess() // find fails on a file that the supervisor removes under it
	equal(t, "large files", s.largeFiles(), helper)
	sent := s.sh("stat -c '%i %z' " + helper)
	s.runsAJob()
	equal(t, "the file after a second job", s.sh("stat -c '%i %z' "+helper), sent)

	for _, damage := range []string{
		`touch -r $h /tmp/time && printf changed | dd of=$h bs=1 seek=900000 conv=notrunc && touch -r /tmp/time $h`,
		`truncate -s 100000 $h`,
		`printf '#!/bin/sh\ntouch /tmp/impostor\n' >$h`,
		`chmod 600 $h`,
	} {
		s.awaitNoProcess() // a program that runs cannot be written
		s.sh("h=" + helper + "; " + damage)
		s.runsAJob()
		equal(t, "the helper after "+damage, s.helper(), helper)
	}
	s.sh("test ! -e /tmp/impostor")
}

func TestACutOrDamagedUploadIsNeverRun(t *testing.T) {
	// The limit on a file's size kills sftp-server in the middle of the helper.
	s := newScene(t, lab.HostSpec{RC: "[ ! -e /tmp/cut ] || ulimit -f 300"})
	s.sh("touch /tmp/cut")
	s.Fleet("run", "--", "true").Exits(exitRunFailed)
	for _, file := range s.helpers() {
		if !strings.Contains(file, ".part") {
			t.Errorf("a cut upload has left %s", file)
		}
	}
	s.sh("rm /tmp/cut && touch -c -d yesterday " + s.helperDir() + "/*")

	s.host.Before(t, "gzip", `/usr/bin/gzip "$@" | head -c 2000000; exit 0`)
	s.Fleet("run", "--", "true").Exits(exitRunFailed).Says("what arrived is not what was sent")
	equal(t, "what both have left", s.helpers(), "[]")

	s.host.Run(t, "root", "rm -f /usr/local/bin/gzip /usr/bin/gzip /bin/gzip") // then it travels as it is
	s.runsAJob()
	s.helper()
}

func TestTwoClientsSendTheHelperAtOnce(t *testing.T) {
	first := newScene(t, lab.HostSpec{})
	second := first.In("other")
	second.Write("fleet.toml", first.Read("fleet.toml"))
	// Neither upload is unpacked until both have arrived.
	first.host.Before(t, "gzip", `touch /tmp/arrived.$$; until [ "$(ls /tmp/arrived.* | wc -l)" -ge 2 ]; do sleep 0.05; done`)
	for _, client := range []*user.Process{first.Start("run", "--", "echo", "ran"), second.Start("run", "--", "echo", "ran")} {
		equal(t, "what the job prints", client.Wait().Exits(0).Stdout, "ran\n")
	}
	first.helper()
}

func TestACleanDoesNotKeepTheHelperFromBeingSent(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	s := sceneOn(t, host)
	// This is the last step before the upload.
	host.Before(t, "find", `case $* in *.part*) ! mkdir ~/once 2>/dev/null || until [ -e ~/cleaned ]; do sleep 0.1; done ;; esac`)
	run := s.Start("run", "--", "true")
	user.Eventually(t, "the folder is made", func() bool { return host.Command("alice", "[ -d once ]").Run() == nil })
	s.OK("clean")
	host.Run(t, "alice", "touch cleaned")
	run.Wait().Exits(0)
}

func TestAHostThatCannotTakeTheHelperSaysWhy(t *testing.T) {
	s := newScene(t, lab.HostSpec{})
	refuses := func(texts ...string) {
		t.Helper()
		s.Fleet("run", "--", "true").Exits(exitRunFailed).Says(texts...)
		s.Fleet("doctor").Exits(1).Says("HELPER").Says(texts...)
		s.OK("exec", "--", "true")
		equal(t, "large files", s.largeFiles(), "")
	}

	s.host.Before(t, "uname", "echo Linux ppc64le; exit")
	refuses("ppc64le", "remote_dir")
	s.host.Run(t, "root", "rm /usr/local/bin/uname")

	free := s.host.FillDisk(t, "/home")
	s.Fleet("run", "--", "true").Exits(exitRunFailed).Says("is full", "remote_dir")
	free()
	equal(t, "what a full disk has left", s.helpers(), "[]")

	s.host.Run(t, "root", "mount -o remount,noexec /home")
	refuses("noexec", "remote_dir")
	s.configure(`remote_dir = "/tmp/mine"`)
	s.runsAJob()
	s.OK("doctor").Omits("HELPER")
}

func TestTheHelperGoesToAnotherOwnFolderWhereRemoteDirIsNoexec(t *testing.T) {
	s := newScene(t, lab.HostSpec{RC: "export XDG_RUNTIME_DIR=/run/user/alice"})
	s.host.Run(t, "root", "mount -o remount,noexec /tmp && mkdir -m 755 /run/user && install -d -o alice -m 700 /run/user/alice")
	s.configure(`remote_dir = "/tmp/mine"`)
	s.runsAJob()
	s.awaitNoProcess() // find fails on a file that the supervisor removes under it
	equal(t, "the helper's folder", path.Dir(s.largeFiles()), "/home/alice/.cache/fleet/helper@"+s.host.Name)
	s.OK("clean")

	s.host.Run(t, "root", "mount -o remount,noexec /home")
	s.runsAJob()
	s.awaitNoProcess()
	equal(t, "its folder with a noexec home", path.Dir(s.largeFiles()), "/run/user/alice/fleet-helper")
}

func TestAnotherHostServesWhereOneCannotTakeTheHelper(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 4}, lab.HostSpec{GPUs: 1}) // the first ranks higher
	hosts[0].Run(t, "root", "mount -o remount,noexec /home")
	s := sceneOn(t, hosts[1])
	both := hosts[0].Name + "," + hosts[1].Name
	equal(t, "the job's host", s.Fleet("on", both, "run", "--", "hostname").Says("noexec").Stdout, hosts[1].Name+"\n")
}

func TestLookingCopiesNothingAndNoProcessOutlastsTheLastJob(t *testing.T) {
	const residentLimitKiB = 12_000_000 / 1024
	s := newScene(t, lab.HostSpec{Docker: true, Compose: lab.ComposePlugin})
	listening := func() string { return s.host.Run(t, "root", "ss -Hlntu | sort") }
	before := listening()
	s.OK("run", "-d", "--name", "bare", "--", "echo up; exec sleep 1d")
	s.OK("run", "-d", "--name", "boxed", "--image", "lab/base", "--", "sleep", "1d")
	equal(t, "what listens", listening(), before)
	sizes := strings.Fields(s.host.Run(t, "root", "ps -o rss= -C fleet-helper"))
	t.Log("KiB resident:", sizes)
	for _, size := range sizes {
		if kib, err := strconv.Atoi(size); err != nil || kib >= residentLimitKiB {
			t.Errorf("a helper has %s KiB resident", size)
		}
	}

	s.sh("rm -r " + s.helperDir())
	s.Write("note", "text")
	for _, line := range []string{
		"availability", "ps", "logs bare", "fetch", "exec -- true", "put note /tmp/note", "get /tmp/note got", "keys status", "doctor",
		"run --no-gpu --dry-run -- true", "kill boxed", "stop bare", "clean",
	} {
		s.OK(strings.Fields(line)...)
		equal(t, "the helper after "+line, s.helpers(), "[]")
	}
	top := s.OnTerminal("top").Await(s.host.Name)
	top.Type("q").Wait()
	equal(t, "large files", s.largeFiles(), "")
	s.awaitNoProcess()
}

func TestCleanRemovesOnlyThisHostsHelpersThatNothingUses(t *testing.T) {
	t.Parallel()
	spec := lab.HostSpec{GPUs: 1, SharedHome: t.Name()}
	hosts := lab.Start(t, spec, spec)
	busy, idle := sceneOn(t, hosts[0]), sceneOn(t, hosts[1])
	busy.OK("run", "-d", "--", "sleep", "1d")
	idle.runsAJob()
	inUse := busy.helper()
	busy.sh("cp " + inUse + " " + busy.helperDir() + "/" + strings.Repeat("0", 64))

	idle.awaitNoProcess()
	idle.OK("clean")
	equal(t, "the idle host's helpers", idle.helpers(), "[]")
	equal(t, "the other's", len(busy.helpers()), "2")
	busy.OK("clean", "--dry-run")
	equal(t, "after a dry run there", len(busy.helpers()), "2")
	busy.OK("clean")
	equal(t, "after a clean there", busy.helper(), inUse)
}
