//go:build linux

package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
)

type user struct{ uid, gid int }

// numericUser reads a container's UID[:GID], if that is a number other than root's.
func numericUser(text string) (user, bool) {
	uid, gid, _ := strings.Cut(text, ":")
	u := user{job.Number(uid), job.Number(gid)}
	return u, u.uid > 0
}

// addAccount gives a user a name and a home in the container's own layer. The home has the path of
// the login's, so that a value such as ${HOME}/.cache means a folder that it can write.
func addAccount(ctx context.Context, details Details, u user, login, home string) error {
	homeMode := int64(0o755)
	if u.uid != os.Getuid() {
		login, homeMode = "", 0o777
	}
	var archive bytes.Buffer
	files := tar.NewWriter(&archive) // its writes go to memory, and do not fail
	passwd, isChanged := withAccount(readPasswd(ctx, details.ID), u, login, home)
	if isChanged && !isMounted(details, "/etc/passwd") {
		_ = files.WriteHeader(&tar.Header{Name: "etc/passwd", Mode: 0o644, Size: int64(len(passwd)), ModTime: time.Now()})
		_, _ = io.WriteString(files, passwd)
	}
	if home != "/" && !isMounted(details, home) {
		_ = files.WriteHeader(&tar.Header{
			Typeflag: tar.TypeDir, Name: strings.TrimPrefix(home, "/"), Mode: homeMode, Uid: os.Getuid(), Gid: os.Getgid(), ModTime: time.Now(),
		})
	}
	if archive.Len() == 0 {
		return nil
	}
	_ = files.Close()
	cmd := exec.CommandContext(ctx, "docker", "cp", "-", details.ID+":/")
	cmd.Stdin = &archive
	return cmd.Run()
}

// readPasswd returns "" for an image that has no such file.
func readPasswd(ctx context.Context, id string) string {
	archive, _ := exec.CommandContext(ctx, "docker", "cp", "-L", id+":/etc/passwd", "-").Output()
	files := tar.NewReader(bytes.NewReader(archive))
	if _, err := files.Next(); err != nil {
		return ""
	}
	passwd, _ := io.ReadAll(files)
	return string(passwd)
}

// withAccount returns the text of /etc/passwd with a line for u, unless it has one. name may be "".
func withAccount(passwd string, u user, name, home string) (_ string, isChanged bool) {
	const uidField = 2
	for line := range strings.Lines(passwd) {
		if fields := strings.Split(line, ":"); len(fields) > uidField && fields[uidField] == strconv.Itoa(u.uid) {
			return passwd, false
		}
	}
	known := cmp.Or(strings.TrimSpace(passwd), "root:x:0:0::/root:/bin/sh")
	return fmt.Sprintf("%s\n%s:x:%d:%d::%s:/bin/sh\n", known, cmp.Or(name, "user"+strconv.Itoa(u.uid)), u.uid, u.gid, home), true
}

// isMounted reports whether writing to that path of the container would change the host.
func isMounted(details Details, path string) bool {
	for _, mount := range details.Mounts {
		if strings.HasPrefix(path+"/", mount.Destination+"/") {
			return true
		}
	}
	return false
}
