package kept

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/remote/internal/master"
	"github.com/fleet/fleet/remote/internal/sshconfig"
)

// longestFolder leaves a socket's name room within the 104 bytes that macOS allows.
const longestFolder = 80

// A folder has the user's sockets, and links to them.
type folder struct {
	Path string
	// Program tells this build of fleet from any other.
	Program string
}

func folderPath() string {
	shared := "fleet-" + strconv.Itoa(os.Getuid())
	path := filepath.Join(os.TempDir(), shared)
	if runtimeDir := os.Getenv("XDG_RUNTIME_DIR"); isOwnFolder(runtimeDir) { // after su it is another's
		path = filepath.Join(runtimeDir, "fleet")
	}
	if len(path) > longestFolder || !filepath.IsAbs(path) {
		return filepath.Join("/tmp", shared)
	}
	return path
}

func openFolder() (folder, error) {
	f := folder{Path: folderPath()}
	if err := os.Mkdir(f.Path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return f, err
	}
	if !f.isPrivate() {
		return f, fmt.Errorf("%s is not a folder that only you can open", f.Path)
	}
	program, err := os.Stat(ownProgram())
	if err != nil {
		return f, err
	}
	f.Program = fmt.Sprint(program.Size(), program.ModTime().UnixNano())
	return f, nil
}

func (f folder) isPrivate() bool {
	info, err := os.Lstat(f.Path)
	return err == nil && isOwnFolder(f.Path) && info.Mode().Perm() == 0o700
}

func (f folder) newSocket() string { return filepath.Join(f.Path, rand.Text()[:16]) }

func digest(text string, digits int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:digits]
}

// hostPrefix begins the names of all links to a host, whatever the login and the version of fleet.
func hostPrefix(host *sshconfig.Settings) string { return digest(host.Address(), 12) + "-" }

// link returns where the login with that description is found.
func (f folder) link(host *sshconfig.Settings, description string) string {
	return filepath.Join(f.Path, hostPrefix(host)+digest(f.Program+"\n"+description, 32))
}

// unlink removes a link, unless it has come to lead to another socket.
func unlink(link, socket string) {
	if target, _ := os.Readlink(link); target == socket {
		_ = os.Remove(link)
	}
}

// drop keeps a login from being used again. Commands that have it go on. It reports whether the login was there.
func drop(ctx context.Context, link, socket string) bool {
	unlink(link, socket)
	if master.Stop(ctx, socket) != nil {
		_ = os.Remove(socket) // its keeper has died, or hangs
		return false
	}
	return true
}

// links returns the names of the links to all kept logins.
func links() (names []string) {
	f := folder{Path: folderPath()}
	if !f.isPrivate() {
		return nil
	}
	entries, _ := os.ReadDir(f.Path)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			names = append(names, filepath.Join(f.Path, entry.Name()))
		}
	}
	return names
}

// Exist reports whether any login is kept.
func Exist() bool { return len(links()) > 0 }

// DropAll ends every kept login, and counts them. One that is in use ends with the last command that has it.
func DropAll(ctx context.Context) int { return dropWhere(ctx, func(string) bool { return true }) }

// Drop is DropAll for the logins to some hosts.
func Drop(ctx context.Context, hosts []*sshconfig.Settings) int {
	isWanted := map[string]bool{}
	for _, host := range hosts {
		isWanted[hostPrefix(host)] = true
	}
	return dropWhere(ctx, func(name string) bool { return isWanted[name[:strings.Index(name, "-")+1]] })
}

func dropWhere(ctx context.Context, isWanted func(name string) bool) int {
	var (
		dropped atomic.Int32
		group   errgroup.Group
	)
	group.SetLimit(32)
	for _, link := range links() {
		group.Go(func() error {
			socket, err := os.Readlink(link)
			if err == nil && isWanted(filepath.Base(link)) && drop(ctx, link, socket) {
				dropped.Add(1)
			}
			return nil
		})
	}
	_ = group.Wait()
	return int(dropped.Load())
}
