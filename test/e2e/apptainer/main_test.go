//go:build linux

// Package apptainer_test has the tests of jobs in an image on hosts and clusters that have only Apptainer.
package apptainer_test

import (
	"fmt"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

// A site is a host or a cluster, with two cards on each node, and a registry.
type site struct {
	host      *lab.Host
	scheduler string // as fleet.toml names it
	registry  *lab.Registry
	image     string
}

func newSite(t *testing.T, host *lab.Host, scheduler string) site {
	t.Helper()
	registry := host.StartRegistry(t, lab.RegistryOptions{})
	registry.AllowOn(t, host)
	return site{host, scheduler, registry, registry.Push(t, "base:1", lab.ImageConfig{Env: []string{"OF_IMAGE=a $b"}})}
}

func (s site) newProject(t *testing.T, name string) *user.User {
	t.Helper()
	u := user.New(t, "alice").In(name)
	const settings = "default = %q\n[limits]\ncpu = 100\nmemory = 100\n[deploy]\noutputs = ['ckpt']\n[hosts.%[1]s]\nscheduler = %q\n"
	u.Write("fleet.toml", fmt.Sprintf(settings, s.host.Name, s.scheduler))
	return u
}

// inImage returns the arguments that run a script in the site's image.
func (s site) inImage(script string, flags ...string) []string {
	return append(append([]string{"run", "--image", s.image}, flags...), "--", script)
}

type siteTest struct {
	name string
	run  func(site, *testing.T)
}

func (s site) runAll(t *testing.T, tests ...siteTest) {
	for _, test := range append(tests, siteTest{"run and rerun", site.runAndRerun}, siteTest{"a sweep", site.sweep}, siteTest{"stop", site.stop}) {
		t.Run(test.name, func(t *testing.T) { test.run(s, t) })
	}
}

func TestOnAHost(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2, Apptainer: true})[0]
	newSite(t, host, "").runAll(t, siteTest{"a tag that moves", site.movedTag}, siteTest{"a file", site.file}, siteTest{"a shell", site.shell})
}

func TestOnACluster(t *testing.T) {
	t.Parallel()
	cluster := lab.StartCluster(t, lab.ClusterSpec{Nodes: 2, GPUs: 2, Apptainer: true})
	newSite(t, cluster.Login, "slurm").runAll(t, siteTest{"ranks", site.ranks})
}
