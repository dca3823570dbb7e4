//go:build linux
package run_test
import ("testing";"github.com/fleet/fleet/test/lab")
func TestDbg(t *testing.T) {
 t.Parallel()
 h := lab.Start(t, lab.HostSpec{GPUs: 2, Docker: true})[0]
 alice := newProject(t, "alice", h)
 t.Log(h.Run(t,"alice",`docker run --name alice_big_x_0 --network none -m 16m --memory-swap 16m lab/base python3 -c 'a=b"x"*80_000_000' 2>&1; echo $?`))
 t.Log(alice.OK("ps"))
}
