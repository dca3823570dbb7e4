//go:build linux

package exec_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab/user"
)

// yamlInventory says what inventory does.
const yamlInventory = `# the lab
---
all:
  vars: {ansible_user: anyone, packages: [a, b], motd: "{{ greeting }}"}
  hosts:
    solo:2201:
  children:
    work:
      vars:
        ansible_user: worker
      children:
        train:
          hosts:
            gpu[08:10]:
            dgx: &big
              ansible_host: 10.0.0.5
              ansible_user: ann
              ansible_port: 2222
          vars: {ansible_user: trainer}
        serve:
        empty:
serve:
  hosts:
    web-[a:b]:
    n[1:5:4]: {<<: {ansible_ssh_port: 23}}
    gpu08:
`

func TestAYAMLInventoryMeansWhatItsINIFormDoes(t *testing.T) {
	t.Parallel()
	u := user.New(t, "alice")
	u.Write("ini", inventory)
	for form, saved := range map[string]string{"plain": yamlInventory, "from Windows": "\ufeff" + strings.ReplaceAll(yamlInventory, "\n", "\r\n")} {
		u.Write("yaml", saved)
		for _, group := range []string{"all", "train", "serve", "work", "ungrouped"} {
			equal(t, form+": "+group, addresses(u, "--hostfile", "yaml", "on", group), addresses(u, "--hostfile", "ini", "on", group))
		}
	}
}

func TestSetsAndListsMayBeWrittenEitherWay(t *testing.T) {
	t.Parallel()
	u := user.New(t, "alice")
	u.Write("fleet.toml", `default = ["machines", "c1"]
groups.machines = "gpu1, gpu[2,3]"
hosts.gpu1.allow_gpus = "0, 2"
hosts.gpu2.allow_gpus = 5
deploy.outputs = "checkpoints"
`)
	equal(t, "hosts", addresses(u), "gpu1=alice@gpu1 gpu2=alice@gpu2 gpu3=alice@gpu3 c1=alice@c1")
	u.OK("hosts").Says(" 0,2 ", " 5 ")
	u.Write("s.toml", "gpus = 0\n[[task]]\nname = 'one'\ncommand = 'true'\noutputs = 'model.pt'\n")
	u.OK("on", "local", "batch", "s.toml", "--dry-run").Says("1 pending")
}

func TestAFileThatCannotBeReadIsRefusedWithItsRealCause(t *testing.T) {
	t.Parallel()
	commands := map[string][]string{
		"fleet.toml":   {"hosts"},
		"sweep.toml":   {"batch", "sweep.toml"},
		"compose.yaml": {"deploy", "train"},
		"start.yaml":   {"init", "--from", "start.yaml"},
		"hosts.yaml":   {"--hostfile", "hosts.yaml", "hosts"},
		"machine.json": {"batch", "--machine", "machine.json", "--tasks", "tasks.json"},
	}
	for _, c := range []struct{ file, text, want string }{
		{"compose.yaml", "services:\n\u00a0\u00a0train:\n\u00a0\u00a0\u00a0\u00a0image: a\n", "line 2: a no-break space"},
		{"compose.yaml", "services:\n  train:\n    image:\u00a0a\n    init: true\n", "line 3: a no-break space"},
		{"compose.yaml", "services:\n  train:\n    image: {{ image }}\n", "line 3: a template"},
		{"compose.yaml", "services:\n{% if a %}\n  train: {}\n", "line 2: a template"},
		{"compose.yaml", "services:\n  train:\n    image: a\n   init: true\n", "keys of one level line up"},
		{"compose.yaml", "services:\n<<<<<<< HEAD\n  train: {}\n=======\n", "line 2: git has left"},
		{"start.yaml", "host:\n-\u00a0gpu1\n", "line 2: a no-break space"},
		{"hosts.yaml", "all:\n  hosts:\n    a: {ansible_user: {{ who }}}\n", "line 3: a template"},
		{"hosts.yaml", "all:\n  hosts:\n    a: {ansible_host: !vault x}\n", "line 3: ansible_host is not plain text"},
		{"hosts.yaml", "all: &all\n  children:\n    again: *all\n", "nested more than"},
		{"hosts.yaml", "plugin: aws_ec2\n", "dynamic inventory"},
		{"hosts.yaml", "```yaml\nall:\n```\n", "Markdown fence"},
		{"fleet.toml", "\ndefault\u00a0= 'a'\n", "line 2: a no-break space"},
		{"fleet.toml", "default = “a”\n", "curly quote"},
		{"fleet.toml", "default = {{ hosts }}\n", "a template"},
		{"fleet.toml", "default: a\n", "read as TOML"},
		{"fleet.toml", "# caf\xe9\n", "not in UTF-8"},
		{"fleet.toml", "deploy.outputs = 'a, b'\n", `["a", "b"] for two items`},
		{"fleet.toml", "limits.cpu = '80'\n", "without quotes"},
		{"sweep.toml", "command = 'python3 train.py --lr\u00a00.1'\n", "begins with python3, a no-break space"},
		{"machine.json", " \n", "machine.json is empty"},
		{"machine.json", `{"api_version": "1.0", "train": [{"machine": {}}], "fp": {"machine": {}}}`, "DP-GEN's machine.json, with a machine for each step: fp, train"},
		{"machine.json", "{\n\"a\":\u00a01}", "json:2: this is not JSON: a no-break space"},
		{"machine.json", `{"a": 1， "b": 2}`, "full-width"},
		{"machine.json", `{"a": {{ b }}}`, "a template"},
		{"machine.json", `{"a": True}`, "Python's"},
		{"machine.json", `{"a": [1`, "ends before"},
		{"machine.json", "machine:\n  batch_type: Shell\n", "looks like YAML"},
	} {
		u := user.New(t, "alice")
		u.Write(c.file, c.text)
		u.Fleet(commands[c.file]...).Exits(2).Says(c.want).Omits("tabs")
	}
}
