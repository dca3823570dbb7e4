//go:build linux

package exec_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

const filesBelow = `find . ! -type d ! -path './.ssh/*' | cut -c 3- | LC_ALL=C sort | xargs`

func TestPutPlacesFilesAsCpDoes(t *testing.T) {
	t.Parallel()
	u, _, hosts := startFamily(t, "alice", lab.HostSpec{})
	host := hosts[0]
	for _, name := range []string{"a.txt", "b.txt", ".hidden.txt", "dir/c", "other/a.txt"} {
		u.Write(name, name)
	}
	for args, want := range map[string]string{
		"a.txt":             "a.txt",
		"a.txt new/name":    "new/name",
		"a.txt new/":        "new/a.txt",
		"a.txt exists":      "exists/a.txt",
		"a.txt b.txt new":   "new/a.txt new/b.txt",
		"*.txt ~/new":       "new/a.txt new/b.txt",
		"dir new":           "new/c",
		"dir/ exists":       "exists/dir/c",
		"dir/. /home/alice": "c",
	} {
		host.Run(t, "alice", "rm -rf ./* && mkdir exists")
		u.OK(append([]string{"put"}, strings.Fields(args)...)...)
		equal(t, args, host.Run(t, "alice", filesBelow), want)
	}

	host.Run(t, "alice", "rm -rf ./*")
	plan := ask(u, "put", "--dry-run", "dir", "a.txt", "new")
	equal(t, "the plan", plan.Hosts[0].Files, "2")
	equal(t, "after a dry run", host.Run(t, "alice", "ls"), "")

	u.Fleet("put", "missing", "x").Exits(2).Says("there is no file missing")
	u.Fleet("put", "a.txt", "other/a.txt", "x").Exits(2).Says("would both become a.txt")
	u.Fleet("put", "a.txt", "").Exits(2)
	u.Fleet("put", "dir", "a.txt", "b.txt").Exits(2).Says("b.txt is a file here")
	u.Fleet("put", "a.txt", "b.txt").Exits(2).Says("b.txt is a file here", "'~/b.txt'")
	u.Fleet("put", "a.txt", host.Name+":/tmp/").Exits(2).Says("hosts come first")
	local(t, u, "chmod 666 b.txt")
	u.OK("put", "b.txt", ".ssh/")
	equal(t, "a mode that sshd takes", host.Run(t, "alice", "stat -c %a .ssh/b.txt"), "644")
	u.Fleet("put", "a.txt", u.Home+"/x").Exits(1).Says("quotes around ~")
	u.Fleet("put", "a.txt", "/etc/").Exits(1).Says("write to /etc: permission denied", "--sudo")
	host.Run(t, "alice", "mkfifo pipe; touch file")
	u.Fleet("put", "a.txt", "pipe").Exits(1).Says("is not a file")
	u.Fleet("put", "dir", "file").Exits(1).Says("is not a folder")
	equal(t, "after failures", host.Run(t, "alice", "ls -A | xargs"), ".ssh file pipe")

	host.Run(t, "root", "install -d -m 2770 -o root -g docker /srv/team")
	local(t, u, "chmod 555 dir")
	u.OK("put", "dir", "/srv/team")
	equal(t, "modes and groups", host.Run(t, "root", "stat -c %a:%G /srv/team /srv/team/dir/c | xargs; stat -c %a /srv/team/dir | tail -c 4"), "2770:docker 644:docker\n555")

	u.OK("on", "local", "put", "other", "here")
	u.OK("on", "local", "get", "here/*", "back")
	equal(t, "through this machine", u.Read("back/local/a.txt"), "other/a.txt")
}

func TestPutToHostsThatShareAHomeMakesOneCopy(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{SharedHome: "put"}, lab.HostSpec{SharedHome: "put"})
	u := user.New(t, "alice")
	u.Write("dir/c", "c")
	for _, host := range hosts { // neither unpacks until both have found the name free
		host.Run(t, "root", `cd /usr/local/bin && cat >tar <<'END' && chmod 755 tar
#!/bin/sh
case $* in *x*) touch ~/.ssh/at-$(hostname); until [ "$(ls ~/.ssh/at-* | wc -l)" = 2 ]; do sleep 0.05; done ;; esac
exec /bin/tar "$@"
END`)
	}
	u.OK("on", hosts[0].Name+","+hosts[1].Name, "put", "dir", "new")
	equal(t, "files", hosts[0].Run(t, "alice", filesBelow), "new/c")
}

func TestAnUnfinishedPutLeavesTheOldFile(t *testing.T) {
	t.Parallel()
	u, _, hosts := startFamily(t, "alice", lab.HostSpec{SSHD: []string{"Subsystem sftp /usr/local/bin/stalling-sftp"}})
	host := hosts[0]
	// It passes on the first megabyte, and nothing after that.
	host.Run(t, "root", `cd /usr/local/bin
		printf '#!/bin/sh\n{ stdbuf -o0 head -c 1000000; cat >/dev/null; } | /usr/lib/openssh/sftp-server\n' >stalling-sftp
		chmod 755 stalling-sftp; mkdir /srv/small && mount -t tmpfs -o size=100k,mode=777 tmpfs /srv/small`)
	host.Run(t, "alice", "echo old >model")
	local(t, u, "head -c 9000000 /dev/zero >model; head -c 300000 /dev/zero >small")
	local(t, u, "mkdir fits-only-packed; for n in $(seq 30); do head -c 9000 /dev/zero >fits-only-packed/$n; done")
	for range 2 { // with tar, and then without
		for _, signal := range []os.Signal{os.Interrupt, syscall.SIGKILL} {
			p := u.OnTerminal("put", "model").Await("of 9.0 MB")
			user.Eventually(t, "a part has arrived", func() bool { return host.Run(t, "alice", "find . -name model -size +100k") != "" })
			equal(t, "the draft's folder", host.Run(t, "alice", "stat -c %a .fleet-*"), "700")
			p.Signal(signal)
			p.Wait()
			awaitNothingLeft(t, host)
			equal(t, "what is left", host.Run(t, "alice", "ls -A | xargs; cat model"), ".ssh model\nold")
		}
		u.Fleet("put", "small", "/srv/small").Exits(1).Says("is full", "make room")
		u.Fleet("put", "fits-only-packed", "/srv/small").Exits(1).Says("is full", "make room")
		equal(t, "left on the full disk", host.Run(t, "root", "ls -A /srv/small"), "")
		host.Run(t, "root", "rm -f /usr/bin/tar")
	}
}

func TestGet(t *testing.T) {
	t.Parallel()
	u, gpu, hosts := startFamily(t, "alice", plainHosts(2)...)
	for _, host := range hosts {
		host.Run(t, "alice", `mkdir -p runs/a runs/b runs/.c; for run in a b .c; do hostname >runs/$run/log; done; touch 'odd[1]' runs/file`)
	}
	fetched := func(dir string) string { return strings.ReplaceAll(local(t, u, "cd "+dir+"; "+filesBelow), gpu, "gpu") }
	u.OK("get", "~/runs/*/log", "odd[1]", "out")
	equal(t, "files", fetched("out"), "gpu1/a/log gpu1/b/log gpu1/odd[1] gpu2/a/log gpu2/b/log gpu2/odd[1]")
	equal(t, "the second host's", u.Read("out/"+gpu+"2/a/log"), gpu+"2\n")

	hosts[0].Run(t, "alice", "cp -p runs/a/log was; tr f F <was >runs/a/log; touch -r was runs/a/log")
	u.OK("get", "runs/a", "out")
	equal(t, "a change that kept size and time", u.Read("out/"+gpu+"1/a/log"), "F"+gpu[1:]+"1\n")

	u.Fleet("get", "was", "one").Exits(1).Says(gpu + "2: /home/alice/was: file does not exist")
	equal(t, "from the host that has it", fetched("one"), "gpu1/was")
	u.Fleet("get", "runs/a/log", "runs/b/log", "clash").Exits(1).Says("would have one name")
	u.Fleet("get", "/etc/shadow", "closed").Exits(1).Says("permission denied", "--sudo")
	u.OK("get", "--dry-run", "runs", "dry").Says("would copy 8 files")
	local(t, u, "test ! -e dry")

}

func TestGetWritesNothingOutsideItsTarget(t *testing.T) {
	t.Parallel()
	u, gpu, hosts := startFamily(t, "alice", lab.HostSpec{})
	u.Write("precious/file", "mine")
	hosts[0].Run(t, "alice", "mkdir tree; ln -s ../../../precious tree/up; ln -s "+u.Path("precious")+" tree/absolute; ln -s . tree/here; ln -s here/here/../../../precious tree/sly")
	u.OK("get", "tree", "out").Says("links that lead elsewhere")
	equal(t, "links that were kept", local(t, u, "cd out/*/tree; ls"), "here")

	// What was a link is now a folder with a file, and the local link leads out.
	local(t, u, "ln -s ../../../precious out/"+gpu+"1/tree/up")
	hosts[0].Run(t, "alice", "cd tree; rm ./*; mkdir up sly; echo theirs | tee up/file sly/file")
	u.Fleet("get", "tree", "out").Exits(1)
	u.OK("get", "tree/up/../../../alice/tree/up/file", "out")
	equal(t, "the file outside", local(t, u, "ls precious; cat precious/file"), "file\nmine")
}
