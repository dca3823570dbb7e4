//go:build linux

package deploy_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestResultsSurviveCleanAndComeHome(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost)
	alice, bob := newProject(t, "alice", host), newProject(t, "bob", host)
	configure(alice, "[deploy]\noutputs = ['ckpt']\n", host)
	alice.Write("docker/docker-compose.yml", plainService+"    volumes: ['../output:/output', '..:/work']\n")
	alice.Write("ckpt/local-only", "x")
	alice.Write("notes.txt", "before")
	alice.Write("code.py", "uploaded code")
	alice.Write(".env", "KEY="+secret)
	alice.OK("deploy", "train", "--script", "fit", "-n", "1")
	bob.OK("deploy", "train", "--script", "fit", "-n", "1")
	host.Run(t, "bob", "docker run --name by_hand lab/base true")
	equal(t, "outputs and .env are not uploaded", inside(t, host, "alice_train_fit_0", "ls /work/ckpt; ls /work/.env 2>/dev/null || :"), "")
	inside(t, host, "alice_train_fit_0", `umask 077; mkdir /output/run /work/logs; echo model >/output/run/model.pt; ln -s run/model.pt /output/latest
		ln -s /etc/passwd /output/escape; echo weights >/work/ckpt/w; echo log >/work/logs/l; printf 'after!' >/work/notes.txt`)

	alice.OK("clean", "--results")
	equal(t, "a running job's files", inside(t, host, "alice_train_fit_0", "cat /output/latest /work/code.py"), "model\nuploaded code")
	alice.OK("fetch", "--to", "../meanwhile").Says("fetched 4 files")
	equal(t, "their modes after a fetch", inside(t, host, "alice_train_fit_0", "stat -c %a /output/run /output/run/model.pt"), "700\n600")
	alice.OK("kill", "train")
	bob.OK("kill", "train")
	alice.OK("clean", "--older-than", "1h", "--results").Says("removed 0 ended jobs and 0 uploaded files")
	alice.OK("clean", "--dry-run").Says("would remove 1 ended job")
	alice.OK("fetch", "train", "--dry-run").Says("would fetch 4 files")
	if _, err := os.Stat(alice.Path("results")); err == nil {
		t.Error("a dry run made the results folder")
	}
	alice.OK("fetch", "train", "--to", "../early").Says("fetched 4 files", "1 log")
	logs, _ := filepath.Glob(alice.Path("../early/*/fleet-logs/train_fit-*.log"))
	if len(logs) != 1 || alice.Read(strings.Replace(logs[0], alice.Home, "..", 1)) != "up\n" {
		t.Errorf("the job's log was not fetched: %v", logs)
	}

	alice.OK("clean").Says("removed 1 ended job")
	equal(t, "containers", host.Run(t, "root", "docker ps -a --format '{{.Names}}' | sort"), "bob_train_fit_1\nby_hand")
	equal(t, "uploads", host.FilesHolding(t, "uploaded code"), "")

	alice.OK("fetch").Says("fetched 4 files", "escape")
	home := "results/" + host.Name + "/"
	written, _ := filepath.Glob(alice.Path(home + "deploy-*"))
	if len(written) != 1 {
		t.Fatalf("deploy folders: %v", written)
	}
	beside := home + filepath.Base(written[0])
	equal(t, "results", alice.Read(home+"output/latest")+alice.Read(home+"ckpt/w")+alice.Read(beside+"/logs/l")+alice.Read(beside+"/notes.txt"), "model\nweights\nlog\nafter!")
	if _, err := os.Lstat(alice.Path(home + "output/escape")); err == nil {
		t.Error("a link that leads out of the results was made")
	}
	alice.OK("fetch").Says("fetched 0 files")
	alice.Fleet("fetch", "other").Exits(1).Says("no job matches")

	alice.OnTerminal("clean", "--results").Await("[y/N]").Type("\n").Wait().Exits(1)
	alice.OK("fetch", "--to", "../again").Says("fetched 4 files")
	alice.OK("clean", "--results").Says("files that jobs wrote")
	equal(t, "files left", host.Run(t, "root", "find /home/alice/.fleet -type f ! -name lock ! -name tidying ! -name machine ! -name links ! -name 'ledger*' ! -path '*/images/*' ! -path '*/origins/*'"), "")

	alice.Fleet("clean", "--all-users").Exits(2).Says("bob_train_fit_1", "--yes")
	alice.OK("clean", "--all-users", "--yes")
	equal(t, "containers", host.Run(t, "root", "docker ps -a --format '{{.Names}}'"), "by_hand")
}

func TestHostsThatShareAHomeKeepApart(t *testing.T) {
	t.Parallel()
	spec := newHost
	spec.SharedHome = "nfs"
	first, second := borrow(t, spec), borrow(t, spec)
	alice := newProject(t, "alice", first, second)
	alice.OK("deploy", "train", "--script", "fit", "-n", "1")
	alice.OK("on", first.Name, "kill", "train")
	alice.OK("on", first.Name, "clean", "--results")
	equal(t, "the other host's script", inside(t, second, "alice_train_fit_0", "ls /scripts"), "fit.py")
}

func TestCleanLeavesResultsThatItDidNotLookAt(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost)
	at, reached, resume := pauseCompose(t, host)
	alice := newProject(t, "alice", host)
	alice.Write("docker/docker-compose.yml", plainService+"    volumes: ['../output:/output']\n")
	deployAndWrite := func(text string) {
		alice.OK("deploy", "train", "--script", "fit", "-n", "1")
		inside(t, host, "alice_train_fit_0", "echo "+text+" >/output/"+text)
	}
	deployAndWrite("first")
	alice.OK("kill", "train")

	asking := alice.OnTerminal("clean", "--results").Await("[y/N]")
	deployAndWrite("unasked")
	alice.OK("kill", "train")
	asking.Type("y\n").Wait().Exits(0).Says("removed 1 ended job")
	equal(t, "a result that came during the question is kept", host.FilesHolding(t, "unasked") != "", "true")

	at("rm")
	cleaning := alice.Start("clean", "--results", "--yes")
	reached()
	deployAndWrite("meanwhile")
	resume()
	cleaning.Wait().Exits(1).Says("clean again")
	equal(t, "the running job's result", inside(t, host, "alice_train_fit_0", "cat /output/meanwhile"), "meanwhile")
}
