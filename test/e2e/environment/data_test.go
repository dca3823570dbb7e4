//go:build linux

package environment_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

const (
	dataTable = "[data]\ndata = '/scratch/image net'\n'sets/own' = '~/own'\n"
	// The files have the names of the project's own, and of Python's bytecode, which fleet removes from its copies.
	makeData = `umask 022 && mkdir -p '/scratch/image net/__pycache__' && cd '/scratch/image net' &&
		echo host-pixels | tee a.txt train.sh >__pycache__/a.pyc && chown -R alice .`
	makeOwnData = "mkdir -p own && chmod 755 own && echo own-pixels >own/b.txt && chmod 644 own/b.txt"
	listData    = `find /scratch /home/alice/own -printf '%p %y %m %u %s %T@ %C@\n' | sort`
	countPixels = `echo read $(cat data/a.txt sets/own/b.txt | grep -c -e host-pixels -e own-pixels) | tee out.txt`
	// greedyBatch has outputs that match the data folders, and all that is in them.
	greedyBatch = "command = '" + countPixels + "'\noutputs = ['*', '**/*.txt', 'data/a.txt', 'sets/own']\ninputs = ['data/*', 'sets/own/b.txt']\n"
)

func newDataProject(t *testing.T, config string, hosts ...*lab.Host) project {
	p := newProject(t, "data", dataTable+config, hosts...)
	p.Write("data/a.txt", "laptop-pixels\n")
	p.Write("train.sh", "")
	return p
}

// checkDataStaysPut fetches and cleans all there is, and then looks for data that has moved or changed.
func (p project) checkDataStaysPut(owner *lab.Host, before string) {
	t := p.t
	t.Helper()
	equal(t, "uploads of the local folder", p.hosts[0].FilesHolding(t, "laptop-pixels"), "")
	p.OK("fetch")
	equal(t, "copies on the host", p.hosts[0].Run(t, "root", "grep -rlx -D skip -e host-pixels -e own-pixels /home/alice/.fleet || :"), "")
	err := filepath.WalkDir(p.Path("results"), func(name string, entry fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(name); err == nil && strings.HasSuffix(string(text), "-pixels\n") {
			t.Errorf("%s was fetched", name)
		}
		return err
	})
	equal(t, "reading the results", err, "<nil>")
	p.OK("clean", "--results", "--yes")
	equal(t, "uploads that are left", p.count("deploys/*"), "0")
	equal(t, "the data", owner.Run(t, "root", listData), before)
}

const composeFile = `services:
  plain:
    image: lab/base
    working_dir: /srv
    network_mode: none
  mounts:
    image: lab/base
    working_dir: /app
    network_mode: none
    volumes: [".:/app:ro", "./data:/elsewhere", "./alias:/linked"]
`

func TestData(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true, Compose: lab.ComposePlugin}, lab.HostSpec{GPUs: 4, Docker: true})
	host, lacking := hosts[0], hosts[1]
	host.Run(t, "root", makeData)
	host.Run(t, "alice", makeOwnData)
	before := host.Run(t, "root", listData)
	p := newDataProject(t, "[rollout.serve]\nimage = 'lab/base'\nnetwork = 'none'\n", host, lacking)
	p.Write("compose.yaml", composeFile)
	equal(t, "making a link", os.Symlink("data", p.Path("alias")), "<nil>")
	const reason = "lacks the data folder /scratch/image net"

	p.OK("run", "--dry-run", "--", "true").Says("train.sh").Omits("a.txt")
	p.OK("run", "--json", "--detach", "--", "true").Says(reason)
	p.OK("run", "-v", "--wait", "--", countPixels).Says("read 2", lacking.Name+": "+reason)
	p.OK("run", "--image", "lab/base", "--", countPixels).Says("read 2")
	p.OK("run", "--service", "plain", "--", countPixels).Says("read 2")
	p.OK("run", "--service", "mounts", "--", "cat data/a.txt sets/own/b.txt /elsewhere/a.txt /linked/a.txt | wc -l").Says("4\n")
	for name, keys := range map[string]string{"bare": "", "image": "image = 'lab/base'", "service": "service = 'plain'"} {
		p.Write(name+".toml", greedyBatch+keys)
		p.OK("batch", name+".toml").Says(reason)
		equal(t, "the output of "+name, p.Read("results/"+name+"/"+name+"/out.txt"), "read 2\n")
	}
	p.OK("on", lacking.Name+","+host.Name, "rollout", "serve", "--", "sleep", "3600").Says(reason)
	equal(t, "its place", host.Run(t, "root", "docker exec serve sh -c 'echo $FLEET_RANK $FLEET_HEAD $FLEET_HOSTS'"), "0 "+host.Name+" "+host.Name)
	equal(t, "in the rollout", host.Run(t, "root", "docker exec serve cat data/a.txt sets/own/b.txt"), "host-pixels\nown-pixels")
	p.OK("rollout", "serve", "--stop", "--stop-timeout", "1")

	p.Write("new.toml", greedyBatch)
	for _, command := range [][]string{{"batch", "new.toml"}, {"rollout", "serve"}, {"deploy", "plain"}} {
		p.Fleet(append([]string{"on", lacking.Name}, command...)...).Exits(1).Says(reason, "no host has the folders of [data]")
	}
	p.Fleet("on", lacking.Name, "run", "--queue", "--", "true").Exits(1).Says(reason, "correct [data]")
	p.checkDataStaysPut(host, before)
}

func TestOnSlurm(t *testing.T) {
	t.Parallel()
	cluster := lab.StartCluster(t, lab.ClusterSpec{Nodes: 1, GPUs: 2})
	login, node := cluster.Login, cluster.Nodes[0]
	install(t, login, "uv")
	login.Run(t, "alice", makeOwnData)
	p := newDataProject(t, "[environment]\nfrom = 'requirements.txt'\n[hosts."+login.Name+"]\nscheduler = 'slurm'\n", login)
	p.buildPackage("wheel", "1.0")
	p.Write("requirements.txt", "--no-index\n./wheels/greeting-1.0-py3-none-any.whl\n")
	p.Fleet("run", "--", "greet").Exits(125).Says("the node " + node.Name + " lacks the data folder /scratch/image net").Omits("greeting 1.0")

	// Only the node has this folder.
	node.Run(t, "root", makeData)
	before := node.Run(t, "root", listData)
	p.OK("run", "--", "greet && "+countPixels).Says("greeting 1.0\nread 2\n", "the login node lacks").Omits("install")
	p.Write("b.toml", strings.Replace(greedyBatch, "echo read", "echo $(greet) read", 1))
	p.OK("batch", "b.toml")
	equal(t, "the task's output", p.Read("results/b/b/out.txt"), "greeting 1.0 read 2\n")
	p.checkDataStaysPut(node, before)
	equal(t, "environments that are left", p.count("environments/*"), "0")
}
