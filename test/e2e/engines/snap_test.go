//go:build linux

package engines_test

import (
	"testing"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/test/lab"
)

// becomeSnap puts a wrapper where the snap's command lies. It refuses a home's dot folders, and a card that its CDI file does not name.
const becomeSnap = `set -e; umask 022
mkdir -p /snap/bin "$(dirname $file)"
grep -v GPU- ` + lab.CDIPath + ` >$file
mv /usr/bin/docker /usr/bin/confined
cat >/snap/bin/docker <<END
#!/bin/sh
case "\$1 \$PWD \$*" in
compose*"\$HOME/."* | build*"\$HOME/."*) echo "open \$PWD: permission denied" >&2; exit 1 ;;
start*) grep -q GPU- $file || { echo 'unresolvable CDI devices nvidia.com/gpu=GPU-1' >&2; exit 1; } ;;
esac
exec /usr/bin/confined "\$@"
END
chmod 755 /snap/bin/docker`

func TestDockersSnapGetsItsCures(t *testing.T) {
	t.Parallel()
	spec := lab.HostSpec{GPUs: 1, Docker: true, CDI: true, Compose: lab.ComposePlugin, DefaultRuntimeNvidia: true}
	host := lab.Start(t, spec)[0]
	host.Run(t, "root", "file="+container.SnapCDIFile+"\n"+becomeSnap)
	alice := newProject(t, host)
	const moveFolder, useUUIDs = `remote_dir = "~/fleet"`, "device-name-strategy=uuid"

	alice.Fleet("doctor").Exits(1).Says(moveFolder)
	alice.Fleet(deploy...).Exits(1).Says("may not read /home/alice/.fleet", moveFolder)
	alice.Write("fleet.toml", moveFolder+"\n"+alice.Read("fleet.toml"))
	alice.Fleet("doctor").Exits(1).Says(useUUIDs)
	alice.Fleet("rollout", "tf").Exits(1).Says(useUUIDs)
	alice.Fleet("run", "--image", "lab/cuda", "--", "true").Exits(125).Says("cannot give a container a GPU", useUUIDs)

	host.Run(t, "root", "cp "+lab.CDIPath+" "+container.SnapCDIFile)
	alice.OK("doctor").Omits("snap")
	alice.OK(deploy...)
}
