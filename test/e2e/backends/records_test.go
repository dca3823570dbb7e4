//go:build linux

package backends_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestRecords(t *testing.T) {
	runOnEveryBackend(t, []suiteTest{
		{"run", aRunIsExplainedByItsFolderAndRunsAgain},
		{"sweep", aSweepIsAwaitedSortedAndItsBestTaskRunsAgain},
	})
}

// shell runs text in the user's project, with git at hand.
func shell(t *testing.T, u *user.User, text string) string {
	t.Helper()
	command := lab.Command(u.Login, "sh", "-ec", text)
	command.Dir = u.Dir
	command.Env = append(command.Env, "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@example.org")
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", text, err, out)
	}
	return strings.TrimSpace(string(out))
}

func checkNoSecretIsFetched(t *testing.T, u *user.User) {
	t.Helper()
	err := filepath.WalkDir(u.Path("results"), func(name string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(name); strings.Contains(string(content), "s3cret") { // a folder has no content
			t.Errorf("%s has a secret:\n%s", name, content)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func aRunIsExplainedByItsFolderAndRunsAgain(t *testing.T, b backend, u *user.User) {
	u.Write("src/train.sh", "echo committed\n")
	u.Write(".env", "TOKEN=old\nKEY=low\n")
	commit := shell(t, u, `git init -q -b trunk; git remote add origin https://a:s3cret@example.org/r; git add -A; git commit -qm 1
		git rev-parse HEAD`)
	const edited = `echo "edited ${#TOKEN} ${#KEY}" | tee "$FLEET_OUT/model"; until [ -e ~/end ]; do sleep 0.1; done; exit 7` + "\n"
	u.Write("src/train.sh", edited)
	u.Write(".env", "TOKEN=s3cret\nKEY=low\n")
	u.In("run/src").OK("run", "-d", "--name", "first", "-e", "KEY=s3cret-too", "--", "sh", "train.sh")
	u.Fleet("wait", "first", "--timeout", "1s").Exits(124).Says("first", "the jobs go on")
	waiter := u.Start("wait", "first")
	b.host.Run(t, "alice", "touch end")
	waiter.Wait().Exits(7)

	id := find(u, "first").ID
	facts := []string{commit + " on trunk", "1 file differed", "sh train.sh", "failed, exit code 7", "KEY, TOKEN", b.node.Name, ", GPU-", "driver 5"}
	u.OK("show", "first").Says(facts...)
	u.Write("src/train.sh", "echo today\n")
	u.Fleet("rerun", "first").Exits(2).Says("-e KEY=VALUE")
	u.Fleet("rerun", "first", "--name", "second", "-e", "KEY=abc").Exits(7).Says("edited 6 3", "today's .env: TOKEN")
	u.OK("show", "second").Says(facts...).Says("rerun of", id)
	u.Fleet("wait", "first", "second").Exits(1).Says("2 of 2 jobs")
	u.Fleet("wait", "first", "third").Exits(1).Says("no job matches third")

	u.OK("fetch")
	u.OK("clean", "--results")
	equal(t, "records on the host", b.host.Run(t, "alice", "find .fleet -path '*/records/*'"), "")
	checkNoSecretIsFetched(t, u)
	u.Fleet("rerun", id, "-e", "KEY=abc").Exits(125).Says("until clean", "git checkout "+commit)
	for _, fetched := range []string{"job-" + id, "fleet-records/" + id + ".json"} {
		fetched = u.Path(filepath.Join("results", b.host.Name, fetched))
		elsewhere := u.In("elsewhere")
		elsewhere.Write("file", "")
		elsewhere.OK("show", fetched).Says(facts...)
		u.Write("changes", elsewhere.OK("show", fetched, "--patch").Stdout)
		equal(t, "the code from the commit and the patch", shell(t, u, "git checkout -q src; git apply changes; cat src/train.sh")+"\n", edited)
	}
}

func aSweepIsAwaitedSortedAndItsBestTaskRunsAgain(t *testing.T, _ backend, u *user.User) {
	u.Write("train.sh", `echo "version 1 $1 $RATE ${#KEY} $FLEET_TASK in ${PWD##*/}"
		case $1 in
		0.1) echo '{"loss": 10, "val": {"tag": "=1+1"}}' ;;
		0.2) echo '{"loss": 9.5}' ;;
		0.3) echo '{"loss": NaN}' ;;
		*) echo '{"loss": ' ;;
		esac >"$FLEET_OUT/metrics.json"`)
	const sweep = "command = 'sh ../train.sh {lr}'\nworkdir = 'new'\nenv = {RATE = 'r{lr}', KEY = '%s'}\n[matrix]\nlr = [%s]\n"
	u.Write("sweep.toml", fmt.Sprintf(sweep, "s3cret", "0.4, 0.3, 0.2, 0.1"))
	u.OK("batch", "sweep.toml", "--detach")
	u.OK("wait", "sweep").Says("4 done")

	type row struct {
		ID, Name, State string
		Values, Metrics map[string]json.RawMessage
		MetricsError    string `json:"metrics_error"`
	}
	sorted := func(batch string) (text string, best row) {
		rows := user.Decode[struct{ Tasks []row }](u.OK("results", batch, "--sort", "loss", "--json")).Tasks
		for _, r := range rows {
			text += fmt.Sprintf("%s %s %s%s; ", r.Values["lr"], r.State, r.Metrics["loss"], r.MetricsError)
		}
		return text, rows[0]
	}
	const want = `0.2 done 9.5; 0.1 done 10; 0.3 done "NaN"; 0.4 done metrics.json is cut short; `
	onHost, best := sorted("sweep")
	equal(t, "the rows before any has come home", onHost, want)
	u.OK("show", "sweep/"+best.Name).Says("lr = 0.2", best.ID)
	u.Fleet("rerun", "sweep").Exits(2).Says("sweep/TASK")
	u.OK("batch", "sweep.toml")
	atHome, _ := sorted("results/sweep")
	equal(t, "the rows at home", atHome, want)
	u.OK("results", "sweep.toml", "--csv", "--sort", "-loss").Says("task,lr,state,loss,val.tag,job,note\nlr=0.1,0.1,done,10,'=1+1,")
	u.Fleet("results", "sweep", "--sort", "los").Exits(2).Says(`did you mean "loss"`)
	checkNoSecretIsFetched(t, u)

	u.Write("train.sh", "echo version 2")
	u.Write("sweep.toml", fmt.Sprintf(sweep, "s3cret", "5"))
	u.OK("rerun", "sweep/"+best.Name, "--name", "best").Says("version 1 0.2 r0.2 6 lr=0.2 in new")
	u.Write("sweep.toml", fmt.Sprintf(sweep, "other", "5"))
	u.Fleet("rerun", "best").Exits(2).Says("env in sweep.toml has changed", "-e KEY=VALUE -e RATE=VALUE")
}
