//go:build linux

package hostdir

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestWhoseVarTmpItIs(t *testing.T) {
	const (
		root      = "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
		disk      = root + "21 20 8:2 / /var/tmp rw - ext4 /dev/sda2 rw\n"
		instance  = disk + "22 21 8:2 /tmp-inst/ann /var/tmp rw - ext4 /dev/sda2 rw\n"
		container = "30 1 0:50 / / rw - overlay overlay rw\n31 30 0:51 / /var/tmp rw - tmpfs tmpfs rw\n"
		listed    = "/var/tmp /var/tmp/tmp-inst/ level root\n"
	)
	for name, c := range map[string]struct{ own, first, conf, want string }{
		"a plain host":                    {root, root, "#" + listed + "\n/var/tmp2 /x user\n$HOME /y user\n", ""},
		"a disk of its own":               {disk, disk, "", ""},
		"that under hidepid":              {disk, "", "", ""},
		"/var bound to itself":            {root + "21 20 8:1 /var /var ro - ext4 /dev/sda1 rw\n", root, "", ""},
		"a container with host's pids":    {container, root, "", ""},
		"an instance":                     {instance, disk, listed, "<some /var/tmp> <own /var/tmp>"},
		"an exempt login":                 {disk, disk, listed, "<some /var/tmp>"},
		"all of /var, in quotes":          {root, root, `"/var/" /x user`, "<some /var/tmp>"},
		"an instance with no file":        {instance, disk, "", "<own /var/tmp>"},
		"that under hidepid, by its name": {instance, "", "", "<own /var/tmp>"},
	} {
		args := []string{"-v", "login=ann", "-v", "dirs=/ /var/tmp /dev/shm", privateProgram}
		for i, text := range []string{c.own, c.first, c.conf} {
			file := filepath.Join(t.TempDir(), strconv.Itoa(i))
			args = append(args, file)
			if text == "" {
				continue
			}
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		output, err := exec.Command("awk", args...).CombinedOutput()
		if got := strings.Join(strings.Fields(string(output)), " "); err != nil || got != c.want {
			t.Errorf("%s: got %q, want %q (%v)", name, got, c.want, err)
		}
	}
}
