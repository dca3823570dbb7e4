package keymgmt

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/keys"
	"github.com/fleet/fleet/remote"
)

//go:embed mesh.sh
var meshScript string

// meshChecks is how many hosts each one logs in to, which keeps the logins
// that reach one sshd at a time below its default MaxStartups.
const meshChecks = 8

// MeshOptions steer Mesh.
type MeshOptions struct {
	// Remove takes the hosts out of every mesh, and deletes their keys for it.
	Remove bool
	DryRun bool
}

// Meshed tells what Mesh did on a host.
type Meshed struct {
	Address string   // at which the others reach it
	Names   []string // by which they do
	Changed bool
	Reached int // hosts of the mesh that it logged in to, itself among them
}

// Mesh lets each host log in to every other, and to itself, with plain ssh.
// Each makes a keypair of its own, and only public keys travel.
func Mesh(ctx context.Context, pool *hosts.Pool, options MeshOptions) ([]hosts.Result[Meshed], error) {
	if slices.ContainsFunc(pool.Hosts, func(h *hosts.Host) bool { return h.Target.IsLocal() }) {
		return nil, hint.Usage(errors.New("the hosts of a mesh are reached by SSH, and 'local' is not"),
			"name hosts, this one by its host name: fleet on gpu1,gpu2 keys mesh")
	}
	if options.Remove {
		return unmesh(ctx, pool, options.DryRun), nil
	}
	members := make([]*member, len(pool.Hosts))
	results := make([]hosts.Result[Meshed], len(pool.Hosts))
	// round runs work on the hosts where nothing has failed yet.
	round := func(step string, work func(i int, h *hosts.Host, meshed *Meshed) error) {
		pool.ForEach(pool.Hosts, func(i int, h *hosts.Host) error {
			if results[i].Err != nil {
				return nil
			}
			meshed := results[i].Value
			_, err := h.Dial(ctx)
			if err == nil {
				h.Step(step, "")
				err = work(i, h, &meshed)
			}
			results[i] = hosts.ResultOf(ctx, h, meshed, err)
			return err
		})
	}

	round("key", func(i int, h *hosts.Host, _ *Meshed) (err error) {
		members[i], err = joinMesh(ctx, h, options.DryRun)
		return err
	})
	for _, i := range addressClashes(members) {
		results[i] = hosts.ResultOf(ctx, pool.Hosts[i], Meshed{}, hint.With(fmt.Errorf("another host has its address %s too", members[i].address),
			"hosts behind different NATs, or in containers, cannot be in one mesh; leave it out with 'excluding'"))
		members[i] = nil
	}
	m := newMesh(members)
	keyless := slices.ContainsFunc(m, func(host *member) bool { return host.key == "" })
	round("install", func(i int, h *hosts.Host, meshed *Meshed) (err error) {
		meshed.Address, meshed.Names = members[i].address, members[i].names
		meshed.Changed, err = installMesh(ctx, h, m, options.DryRun)
		meshed.Changed = meshed.Changed || keyless
		return err
	})
	if options.DryRun {
		return results, nil
	}
	var ready []string
	for _, host := range m {
		if results[slices.Index(members, host)].Err == nil {
			ready = append(ready, host.name())
		}
	}
	round("prove", func(i int, h *hosts.Host, meshed *Meshed) (err error) {
		var peers []string
		for n := range min(len(ready), meshChecks) {
			peers = append(peers, ready[(i+n)%len(ready)])
		}
		meshed.Reached, err = reachPeers(ctx, h, peers)
		return err
	})
	return results, nil
}

// unmesh leaves a host as it is if its home also serves a member that is to stay.
func unmesh(ctx context.Context, pool *hosts.Pool, dryRun bool) []hosts.Result[Meshed] {
	homes := hosts.Collect(ctx, pool, func(_ int, h *hosts.Host) (hosts.Facts, error) {
		conn, err := h.Dial(ctx)
		if err != nil {
			return nil, err
		}
		return hosts.AskFacts(ctx, conn, meshCommand("listing the mesh", listMeshFiles))
	})
	leaving := map[string]bool{}
	for _, home := range homes {
		leaving[home.Value.First("name")] = true
	}
	return hosts.Collect(ctx, pool, func(i int, h *hosts.Host) (Meshed, error) {
		if homes[i].Err != nil {
			return Meshed{}, homes[i].Err
		}
		if staying := lists.Filter(usersOf(homes[i].Value), func(name string) bool { return !leaving[name] }); len(staying) > 0 {
			return Meshed{}, hint.With(fmt.Errorf("it shares its home, and so its place in the mesh, with %s", joinNames(staying)),
				"name those too; for a host that is gone, remove ~/.ssh/%s/used-by.NAME there", meshFolder)
		}
		if _, err := h.Dial(ctx); err != nil {
			return Meshed{}, err
		}
		meshed, err := leaveMesh(ctx, h, dryRun)
		meshed.Changed = meshed.Changed || len(homes[i].Value.All("file")) > 0
		return meshed, err
	})
}

func meshCommand(name, text string, vars ...sh.Var) sh.Script {
	return sh.Script{Name: name, Text: text, Vars: append(vars, sh.Var{Name: "folder", Value: meshFolder})}
}

// listMeshFiles tells the host's name, and each "file" in the folder of its mesh.
const listMeshFiles = `echo "name $(uname -n)"; ls -a "$HOME/.ssh/$folder" 2>/dev/null | sed 's/^/file /'`

// usersOf returns the hosts that have joined a mesh from one home.
func usersOf(home hosts.Facts) (names []string) {
	for _, file := range home.All("file") {
		if name, isMark := strings.CutPrefix(file, "used-by."); isMark {
			names = append(names, name)
		}
	}
	return names
}

func joinMesh(ctx context.Context, h *hosts.Host, dryRun bool) (*member, error) {
	conn, err := h.Dial(ctx)
	if err != nil {
		return nil, err
	}
	found, err := hosts.AskFacts(ctx, conn, meshCommand("joining the mesh", meshScript, sh.Flag("joins", !dryRun)))
	exit, failed := errors.AsType[*remote.ExitError](err)
	switch {
	case failed && exit.Code == 127:
		return nil, hint.With(errors.New("it has no ssh or no ssh-keygen"), "install OpenSSH's client there (openssh-client)")
	case failed:
		return nil, hint.With(fmt.Errorf("its key for the mesh cannot be made or read: %w", err),
			"make room in the login's home, or start afresh with 'fleet keys mesh --remove'")
	case err != nil:
		return nil, err
	}
	return newMember(h.Target.Host, found, conn.HostKey())
}

type sshFileEdit struct {
	file   sshFile
	change func(string) string
}

func editSSHFiles(
	ctx context.Context, h *hosts.Host, dryRun bool, authorize func(keys.Authorized) keys.Authorized, edits ...sshFileEdit,
) (bool, error) {
	changed, err := editAuthorized(ctx, h.Conn, dryRun, authorize)
	for _, edit := range edits {
		if err != nil {
			break
		}
		var also bool
		also, err = edit.file.edit(ctx, h.Conn, dryRun, edit.change)
		changed = changed || also
	}
	return changed, err
}

func installMesh(ctx context.Context, h *hosts.Host, m mesh, dryRun bool) (bool, error) {
	return editSSHFiles(ctx, h, dryRun, m.authorize,
		sshFileEdit{meshKnownHosts, m.knownHosts}, sshFileEdit{meshConfig, m.config}, sshFileEdit{sshConfig, withMeshInclude})
}

func leaveMesh(ctx context.Context, h *hosts.Host, dryRun bool) (Meshed, error) {
	h.Step("remove", "")
	changed, err := editSSHFiles(ctx, h, dryRun, func(lines keys.Authorized) keys.Authorized {
		return lines.Without(func(line keys.Line) bool { return strings.HasPrefix(line.Comment, meshPrefix) })
	}, sshFileEdit{sshConfig, withoutMeshInclude})
	if err == nil && !dryRun {
		// A host with the same home may be removing it too.
		_, err = h.Conn.Run(ctx, meshCommand("leaving the mesh", `rm -rf "$HOME/.ssh/$folder" || [ ! -e "$HOME/.ssh/$folder" ]`))
	}
	return Meshed{Changed: changed}, err
}

// reachPeers has the host log in to peers, as MPI would.
func reachPeers(ctx context.Context, h *hosts.Host, peers []string) (reached int, err error) {
	timeout := h.Pool.Options.SSH.Timeout.Truncate(time.Second) + time.Second
	connectTimeout := "ConnectTimeout=" + strconv.Itoa(int(timeout.Seconds()))
	var missed []string
	var output string // of the first that failed
	for _, peer := range peers {
		answer, err := hosts.Try(ctx, h.Conn, timeout+time.Minute,
			"ssh", "-n", "-T", "-o", "BatchMode=yes", "-o", "ControlPath=none", "-o", connectTimeout, "--", peer, "true")
		if err != nil {
			return 0, err
		}
		if answer.ExitCode != 0 {
			missed = append(missed, peer)
			output = cmp.Or(output, answer.LastLine())
		}
	}
	if len(missed) == 0 {
		return len(peers), nil
	}
	cause := "a firewall or sshd's rules may keep the hosts apart"
	if strings.Contains(output, "Host key verification failed") {
		cause = "from there, that address leads to a server with another host key than the one that you reach"
	}
	return len(peers) - len(missed), hint.With(fmt.Errorf("it cannot log in to %s:\n%s", joinNames(missed), output),
		"%s; see how far this gets there: ssh -v %s", cause, missed[0])
}
