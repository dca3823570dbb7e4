//go:build linux

package lab_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestRegistryServesOtherHosts(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{}, lab.HostSpec{Docker: true})
	open := hosts[0].StartRegistry(t, lab.RegistryOptions{})
	private := hosts[0].StartRegistry(t, lab.RegistryOptions{User: "team", Password: "word"})
	push := func(to *lab.Registry) string {
		image := to.Address + "/base"
		return result(hosts[1].Command("alice", "docker tag lab/base "+image+" && docker push "+image))
	}
	contains(t, push(private), "no basic auth credentials")
	hosts[1].Run(t, "alice", "echo word | docker login -u team --password-stdin "+private.Address)
	contains(t, push(private), "digest: sha256:")

	contains(t, push(open), "digest: sha256:")
	open.Stop(t)
	contains(t, push(open), "connection refused")
	open.Start(t)
	contains(t, push(open), "already exists")
}
