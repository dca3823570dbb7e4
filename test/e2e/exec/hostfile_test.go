//go:build linux

package exec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab/user"
)

const inventory = `; the lab
solo:2201
[train]
gpu[08:10]
dgx ansible_host=10.0.0.5 ansible_user=ann ansible_port=2222 note="a b # c"  # the big one
[serve]
web-[a:b]
n[1:5:4] ansible_ssh_port = 23
gpu08
[empty]
[work:children]
train
serve
empty
[train:vars]
ansible_user = trainer
[work:vars]
Ansible_User=worker
motd=two words
[all:vars]
ansible_user='anyone'
`

func addresses(u *user.User, args ...string) string {
	var all []string
	for _, host := range ask(u, append(args, "hosts")...).Hosts {
		all = append(all, strings.TrimSuffix(fmt.Sprintf("%s=%s@%s:%d", host.Host, host.User, host.Hostname, host.Port), ":22"))
	}
	return strings.Join(all, " ")
}

func TestHostFilesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	u := user.New(t, "alice")
	for text, want := range map[string]string{
		"# ours\na # first\nbob@b:2222\nc[1-2], d\n[::1]:23\na\n":                  "a=alice@a bob@b:2222=bob@b:2222 c1=alice@c1 c2=alice@c2 d=alice@d [::1]:23=alice@::1:23",
		"w10 slots=8 max_slots=8\nw2 8\nw3:4\nw4 slots = 2 port=80\nw5:22\nw6#x\n": "w10=alice@w10 w2=alice@w2 w3=alice@w3 w4:80=alice@w4:80 w5:22=alice@w5 w6=alice@w6",
		inventory: "solo=anyone@solo:2201 gpu08=trainer@gpu08 gpu09=trainer@gpu09 gpu10=trainer@gpu10 dgx=ann@10.0.0.5:2222 " +
			"web-a=worker@web-a web-b=worker@web-b n1=worker@n1:23 n5=worker@n5:23",
	} {
		utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
		for form, saved := range map[string]string{
			"plain":            text,
			"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
			"BOM":              "\ufeff" + text,
			"UTF-16":           utf16,
			"blank lines":      "\n" + strings.ReplaceAll(text, "\n", "\n\n \n"),
			"stray spaces":     " " + strings.ReplaceAll(text, "\n", " \t\u00a0\n  "),
			"no final newline": strings.TrimSuffix(text, "\n"),
		} {
			u.Write("hosts", saved)
			equal(t, form, addresses(u, "--hostfile", "hosts"), want)
		}
	}
}

func TestChoosingFromHostFiles(t *testing.T) {
	t.Parallel()
	u, gpu, hosts := startFamily(t, "alice", plainHosts(1)...)
	u.Write("inventory", inventory)
	u.Write("list", "a\nb\n")
	equal(t, "a group", addresses(u, "--hostfile", "inventory", "on", "train", "excluding", "gpu[08-10]"), "dgx=ann@10.0.0.5:2222")
	equal(t, "children", addresses(u, "--hostfile", "inventory", "on", "work", "excluding", "train,n[1,5],web-b"), "web-a=worker@web-a")
	equal(t, "another login", addresses(u, "--hostfile", "inventory", "on", "root@dgx"), "root@dgx=root@10.0.0.5:2222")
	equal(t, "a list adds", addresses(u, "--hostfile", "list", "on", "c1", "excluding", "a"), "c1=alice@c1 b=alice@b")
	u.Fleet("--hostfile", "inventory", "on", "empty", "hosts").Exits(2).Says("has no hosts")

	u.Write("real", "box ansible_host="+hosts[0].Addr+"\nme ansible_connection=local ansible_ssh_private_key_file=k\n")
	u.OK("--hostfile", "real", "exec", "--", "echo $SSH_CONNECTION | wc -w").Says("box: 4", "me: 0", "private_key_file is not read").Omits(gpu)

	for text, want := range map[string]string{
		"":                                 "names no host",
		"a\n-oProxyCommand=x\n":            "line 2",
		"a\n\n-b\n":                        "line 3: \"-b\" is not a host: it starts with a dash",
		"a[1-999999999]\n":                 "more than 100000 hosts",
		"a[1-60000]\nb[1-60000]\n":         "more than 100000 hosts",
		"[g]\na[1:999999999:2]\n":          "more than 100000 hosts",
		"gpu1 alice\n":                     `"alice" after gpu1`,
		"all:\n  a:\n":                     "line 2: the group all has the key a",
		"a ansible_host=-x\n":              "starts with a dash",
		"a ansible_user='{{ who }}'\n":     "template",
		"[g]\na\n[g:children]\nmissing\n":  "has no section",
		"[g:children]\nh\n[h:children]\ng": "contains itself",
	} {
		u.Write("bad", text)
		u.Fleet("--hostfile", "bad", "hosts").Exits(2).Says(want)
	}
	u.Fleet("--hostfile", "missing", "hosts").Exits(2).Says("missing")
}
