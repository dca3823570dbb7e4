//go:build linux && docker29

package engines_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func wholeCards(kind lab.DockerKind, compose lab.ComposeKind) site {
	return site{spec: lab.HostSpec{Minors: []int{2, 0, 1}, DockerKind: kind, Compose: compose}, busy: 0, free: []int{1, 2}}
}

func TestOneLabOfEveryKind(t *testing.T) {
	sites := []site{
		wholeCards(lab.SystemDocker, lab.ComposeV1),
		wholeCards(lab.Docker29, lab.ComposePlugin),
		slicedCards(lab.Docker29),
		amdCards(lab.Docker29),
		podmanCards(),
	}
	alice, bob := startSites(t, sites)
	for range lab.Size(3, 20) {
		raceDeploys(t, alice, bob, sites)
	}
	raceSweeps(t, alice, bob, sites, lab.Size(24, 200))
}
