//go:build linux

package claim

import (
	"net"
	"strconv"
	"testing"

	"github.com/fleet/fleet/internal/hostdir"
)

func TestAPortIsGivenOnlyIfNobodyHasIt(t *testing.T) {
	dirs := hostdir.Dirs{Shared: t.TempDir()}
	if err := MakeSharedDirs(dirs); err != nil {
		t.Fatal(err)
	}
	found := ReservePorts(dirs, 5)
	listening, ofJob, ofNotebook, reserved, free := found.Take(), found.Take(), found.Take(), found.Take(), found.Take()
	found.Close()

	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(listening))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	held, err := Publish(dirs, hostdir.Claim{Job: "a1", JobPort: ofJob, Port: ofNotebook})
	if err != nil {
		t.Fatal(err)
	}
	defer held.Release()
	defer reservePorts(dirs, 1, []int{reserved}).Close()

	ports := reservePorts(dirs, 2, []int{listening, ofJob, ofNotebook, reserved, free})
	defer ports.Close()
	if got := [2]int{ports.Take(), ports.Take()}; got != [2]int{free, 0} {
		t.Errorf("got %v, want %d and no other", got, free)
	}
}
