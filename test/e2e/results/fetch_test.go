//go:build linux

package results_test

import (
	"os"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

// rewrite changes a result on the host, and leaves its size and time as they were.
func rewrite(t *testing.T, host *lab.Host, name, text string) {
	t.Helper()
	host.Run(t, "alice", `file=$(find ~/.fleet -type f -name `+name+`) && touch -r "$file" /tmp/time && echo `+text+` >"$file" && touch -r /tmp/time "$file"`)
}

func TestFetchEndsWithTheHostsLastContent(t *testing.T) {
	host := startHosts(t, 1)[0]
	alice := newProject(newUser(t, host), "project")
	alice.OK("run", "--", `echo 111 >out/loss; echo 111 >beside; echo same >'out/back\slash'`)
	alice.WithReleased().OK("fetch")
	equal(t, "files that came again after the released fleet's fetch", ask(alice, "fetch").Hosts[0].FilesFetched, "0")

	for _, text := range []string{"222", "333"} {
		rewrite(t, host, "loss", text)
		rewrite(t, host, "beside", text)
		equal(t, "files that a dry run would fetch", ask(alice, "fetch", "--dry-run").Hosts[0].FilesFetched, "2")
		equal(t, "files that came again", ask(alice, "fetch").Hosts[0].FilesFetched, "2")
		equal(t, "the lasting file", readOnly(t, alice, "results/*/out/loss*"), text+"\n")
		equal(t, "the file beside the code", readOnly(t, alice, "results/*/deploy-*/beside*"), text+"\n")
		host.Run(t, "root", "sleep 3") // so that the next fetch trusts the files' times
		equal(t, "unchanged files", ask(alice, "fetch").Hosts[0].FilesUnchanged, "3")
	}
}

func TestFetchKeepsLocalEdits(t *testing.T) {
	host := startHosts(t, 1)[0]
	alice := newProject(newUser(t, host), "project")
	id := ask(alice, "run", "-d", "--", "echo host >out/notes; echo printed").Hosts[0].Jobs[0].ID
	alice.OK("logs", "-f")
	alice.OK("fetch")
	notes, log := "results/"+host.Name+"/out/notes", "results/"+host.Name+"/fleet-logs/run_echo-"+id+".log"
	equal(t, "the log", alice.Read(log), "printed\n")
	alice.Write(notes, "mine\n")
	alice.Write(log, "annotated\n")
	alice.OK("fetch").Says("edited", "out/notes")
	equal(t, "the edited files", alice.Read(notes)+alice.Read(log), "mine\nannotated\n")

	rewrite(t, host, "notes", "news")
	alice.OK("fetch").Says("out/notes.local")
	equal(t, "the host's file and the edit", alice.Read(notes)+alice.Read(notes+".local"), "news\nmine\n")

	// After a clean the local file is the last copy, and a later job's file of that name is another result.
	alice.OK("clean", "--results")
	alice.OK("run", "--", "echo later >out/notes")
	alice.OK("fetch")
	equal(t, "all three", alice.Read(notes)+alice.Read(notes+".local")+alice.Read(notes+".local2"), "later\nmine\nnews\n")
}

func TestAFileMayBecomeAFolder(t *testing.T) {
	alice := newProject(newUser(t, startHosts(t, 1)...), "project")
	alice.OK("run", "--", "cd out; echo 1 >ckpt; mkdir best; echo 1 >best/x; ln -s best latest")
	alice.OK("fetch")
	alice.OK("run", "--", "cd out; rm -r ckpt best latest; mkdir ckpt latest; echo 2 | tee ckpt/x best latest/x")
	alice.OK("fetch").Says("renamed")
	for name, want := range map[string]string{"ckpt/x": "2", "best": "2", "latest/x": "2", "ckpt.local": "1", "best.local/x": "1"} {
		equal(t, name, readOnly(t, alice, "results/*/out/"+name), want+"\n")
	}
}

// awkward writes files that are closed to their owner, and links of several kinds, below the folder $1.
const awkward = `cd "$1" && mkdir ckpt closed && echo weights >ckpt/3.pt && echo secret >mode0 && echo inner >closed/inner
chmod 0 mode0 closed
ln -s ckpt/3.pt relative && ln -s "$PWD/ckpt/3.pt" absolute && ln -s ckpt/../ckpt/3.pt detour && ln -s /etc/passwd outside
`

func TestClosedFilesAndLinksComeHome(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true})[0]
	alice := newProject(newUser(t, host), "project")
	alice.Write("awkward.sh", awkward)
	const task = "command = 'sh awkward.sh $FLEET_OUT && mkdir kept && sh awkward.sh kept'\noutputs = ['kept']\n[matrix]\nn = [1]\n"
	alice.Write("bare.toml", task)
	alice.Write("image.toml", "image = 'lab/cuda'\n"+task)
	alice.OK("run", "--", "mkdir out/bare && sh awkward.sh out/bare")
	alice.OK("run", "--image", "lab/cuda", "--", "mkdir out/image && sh awkward.sh out/image")
	alice.OK("fetch").Says("outside")
	alice.OK("batch", "bare.toml")
	alice.OK("batch", "image.toml")

	fetched := "results/" + host.Name + "/out/"
	for _, dir := range []string{fetched + "bare", fetched + "image", "results/bare/n=1", "results/bare/n=1/kept", "results/image/n=1", "results/image/n=1/kept"} {
		equal(t, "the closed files in "+dir, alice.Read(dir+"/mode0")+alice.Read(dir+"/closed/inner"), "secret\ninner\n")
		for _, link := range []string{"relative", "absolute", "detour"} {
			target, err := os.Readlink(alice.Path(dir + "/" + link))
			equal(t, dir+"/"+link, []any{target, err}, "[ckpt/3.pt <nil>]")
		}
		if _, err := os.Lstat(alice.Path(dir + "/outside")); err == nil {
			t.Errorf("%s has a link that leads out of it", dir)
		}
	}
	equal(t, "files that were left open on the host", host.Run(t, "root", "find /home/alice/.fleet -name mode0 -perm /444"), "")
	alice.OK("clean", "--results")
	equal(t, "what is left on the host", onHost(t, host, "inner"), "")
}

func TestAFileThatCannotBeOpenedKeepsNoOtherAway(t *testing.T) {
	host := startHosts(t, 1)[0]
	alice := newProject(newUser(t, host), "project")
	alice.Write("b.toml", "command = 'echo fine >$FLEET_OUT/fine; until [ -e $FLEET_OUT/roots ]; do sleep 0.1; done'\n[matrix]\nn = [1]\n")
	alice.OK("batch", "b.toml", "--detach")
	host.Run(t, "root", `until fine=$(find /home/alice/.fleet -name fine | grep .); do sleep 0.1; done
		umask 077 && mkdir "${fine%/*}/locked" && echo x >"${fine%/*}/roots"`)
	alice.Fleet("batch", "b.toml").Exits(1).Says("not whole")
	equal(t, "the batch's other file", alice.Read("results/b/n=1/fine"), "fine\n")
	alice.Fleet("fetch").Exits(1).Says("permission denied")
	equal(t, "fetch's other file", readOnly(t, alice, "results/*/batch-b/*/fine"), "fine\n")
	alice.Fleet("get", "~/.fleet/*/v1/projects/*/*/outputs", "got").Exits(1).Says("--sudo")
	equal(t, "get's other file", readOnly(t, alice, "got/*/*/v1/projects/*/*/outputs/batch-b/*/fine"), "fine\n")
}
