//go:build linux

// Package environment_test checks [environment] with real uv and micromamba, and [data] with every kind of job.
package environment_test

import (
	_ "embed"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

//go:embed testdata/packages.py
var packageBuilder string

// A project has a name of its own, so that tests can share hosts.
type project struct {
	*user.User
	t     *testing.T
	name  string
	hosts []*lab.Host
}

func newProject(t *testing.T, name, config string, hosts ...*lab.Host) project {
	t.Helper()
	p := project{User: user.New(t, "alice").In(name), t: t, name: name, hosts: hosts}
	p.configure(config)
	return p
}

// configure turns the load limits off, since all lab hosts show the load of the tests.
func (p project) configure(config string) {
	var names []string
	for _, host := range p.hosts {
		names = append(names, host.Name)
	}
	p.Write("fleet.toml", "default = '"+strings.Join(names, ",")+"'\n[limits]\ncpu = 100\nmemory = 100\n"+config)
}

// call runs a program of the client in the project.
func (p project) call(program string, args ...string) {
	p.t.Helper()
	cmd := lab.Command("alice", program, args...)
	cmd.Dir = p.Dir
	cmd.Env = append(cmd.Env, "HOME="+p.Home)
	if out, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

func (p project) buildPackage(kind, version string) {
	p.call("python3", "-c", packageBuilder, kind, version)
}

// count returns how many paths match a pattern in the project's folder on its first host.
func (p project) count(pattern string) string {
	return p.hosts[0].Run(p.t, "alice", "ls -d .fleet/*/v1/projects/alice/"+p.name+"/"+pattern+" 2>/dev/null | wc -l")
}

func (p project) awaitEnd() {
	user.Eventually(p.t, "no job is left", func() bool {
		listed := p.OK("ps", "--json").Stdout
		return !strings.Contains(listed, `"running"`) && !strings.Contains(listed, `"pending"`)
	})
}

// install puts a tool where its own installer does.
func install(t *testing.T, host *lab.Host, tool string) {
	t.Helper()
	host.Run(t, "alice", "mkdir -p .local/bin && ln -s "+lab.Installer(t, tool)+" .local/bin/")
}

const addModule = `mkdir -p /usr/share/modules/modulefiles/tool && chmod 755 /usr/share/modules/modulefiles/tool &&
printf '#%%Module\nsetenv TOOL loaded\n' >/usr/share/modules/modulefiles/tool/1 && chmod 644 /usr/share/modules/modulefiles/tool/1`
