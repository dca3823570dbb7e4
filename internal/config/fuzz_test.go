package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostset"
	"github.com/fleet/fleet/internal/tomlfile"
	"github.com/fleet/fleet/remote"
)

func written(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// refused reports whether there is an error, which must be one of usage with a next step.
func refused(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && (!hint.IsUsage(err) || hint.Of(err) == "") {
		t.Fatalf("not a usage error with a next step: %v", err)
	}
	return err != nil
}

// checkTargets holds for every selection: names reach ssh's command line and a ProxyCommand's shell.
func checkTargets(t *testing.T, targets []remote.Target) {
	t.Helper()
	if len(targets) == 0 || len(targets) > hostset.MaxHosts {
		t.Fatalf("%d hosts", len(targets))
	}
	seen := map[string]bool{}
	for _, target := range targets {
		if seen[target.Name] || target.Host == "" || target.Host[0] == '-' || strings.HasPrefix(target.User, "-") ||
			strings.ContainsAny(target.Host+target.User, " \t\n\x00'\"`$;&|<>()*?!#~/") || target.Port < 0 || target.Port > 65535 {
			t.Fatalf("%+v is unsafe, or named twice", target)
		}
		seen[target.Name] = true
	}
}

func FuzzHostSet(f *testing.F) {
	f.Add("gpu[01-08,12], alice@dgx:2222", "gpu03")
	f.Add("outer,r[1-2]n[1:3].lab", "inner")
	f.Add("[::1]:22,ann@[fe80::1%eth0],GPU1,gpu1", "::1")
	f.Fuzz(func(t *testing.T, set, excluded string) {
		cfg := &config.Config{Groups: map[string][]string{"outer": {"inner", "o1"}, "inner": {"i[1-3]"}, "loop": {"o1,pool"}, "pool": {"loop"}}}
		targets, err := cfg.Select([]string{set}, nil)
		if refused(t, err) {
			return
		}
		checkTargets(t, targets)
		var names []string
		for _, target := range targets {
			names = append(names, target.Name)
		}
		if again, err := new(config.Config).Select(names, nil); !slices.Equal(again, targets) {
			t.Fatalf("%q names %v, and those name %v (%v)", set, targets, again, err)
		}
		rest, err := cfg.Select([]string{set}, []string{excluded})
		if !refused(t, err) && (len(rest) >= len(targets) || !slices.Contains(targets, rest[0])) {
			t.Fatalf("%q less %q is %v", set, excluded, rest)
		}
	})
}

func FuzzHostFile(f *testing.F) {
	f.Add("gpu1 slots=8 # first\nann@gpu[2-3] port = 2222\nnode:4\na, b ,c\n")
	f.Add("all:\n  hosts: {solo: &v {ansible_port: 23}}\n  children:\n    a:\n      hosts:\n        n[1:3]: {<<: *v}\n      vars: {ansible_user: ann}\n")
	f.Add("solo\n[a]\nn[a:c] ansible_host=10.0.0.1 ansible_user='ann'\n[b]\nm[01:09:4]:2222\n[p:children]\na\nb\n[p:vars]\nansible_port=22\n")
	f.Fuzz(func(t *testing.T, text string) {
		read := func(text string) ([]remote.Target, error) {
			file, err := hostset.ReadFile(written(t, text))
			if err != nil {
				return nil, err
			}
			return new(config.Config).SelectWith([]*hostset.File{file}, nil, nil)
		}
		targets, err := read("\n" + text)
		if refused(t, err) {
			return
		}
		checkTargets(t, targets)
		fromWindows := "\ufeff# a remark\r\n" + strings.ReplaceAll(text, "\n", "\r\n")
		if again, err := read(fromWindows); !slices.Equal(again, targets) && strings.ToValidUTF8(text, "") == text {
			t.Fatalf("%v became %v (%v)", targets, again, err)
		}
	})
}

func FuzzFabricrc(f *testing.F) {
	f.Add("user = ann\nmachines = gpu1, gpu[2-3]\n# old = x\nkey_filename = ~/.ssh/id\nsudo_password = gpu9")
	f.Fuzz(func(t *testing.T, text string) {
		cfg, err := load(t, ".fabricrc", "\n"+text+"\npassword = hunter2\nuser = last\n")
		if refused(t, err) {
			return
		}
		if cfg.DefaultUser() != "last" {
			t.Fatalf("the login is %q", cfg.DefaultUser())
		}
		for _, group := range cfg.GroupNames() {
			if strings.Contains(strings.ToLower(group), "passw") || group == "user" || strings.HasPrefix(group, "#") {
				t.Fatalf("%q is a group", group)
			}
			if targets, err := cfg.Select([]string{group}, nil); !refused(t, err) {
				checkTargets(t, targets)
			}
		}
	})
}

func FuzzConfig(f *testing.F) {
	f.Add("default = 'm'\n[groups]\nm = ['gpu[1-4]']\n[hosts.'gpu[1-2]']\nallow_gpus = [0]\n[limits]\ncpu = 80.5\n[deploy]\nbuild_ssh_key = false\n")
	f.Add("[rollout.tf]\nimage = 'a:1'\ngpus = 'all'\ngpu_ids = [1]\nready_timeout = '2m'\nenv = { A = 1 }\nvolumes = ['/a:/b']\ndocker_args = ['-it', '--ipc=host']\n")
	f.Add("limits.cpu = nan")
	f.Fuzz(func(t *testing.T, text string) {
		cfg, err := load(t, "vision/fleet.toml", text)
		if refused(t, err) {
			return
		}
		if limit := cfg.Limits.Load(); !(limit.CPU > 0 && limit.CPU <= 100 && limit.Memory > 0 && limit.Memory <= 100) {
			t.Fatalf("the limits are %+v", limit)
		}
		if targets, err := cfg.Select(nil, nil); !refused(t, err) {
			checkTargets(t, targets)
		}
	})
}

// anyTOML is a document of any keys.
type anyTOML struct {
	levels int
	hasNUL bool
}

func (d *anyTOML) UnmarshalTOML(value any) error {
	d.visit(value, 0)
	return nil
}

func (d *anyTOML) visit(value any, level int) {
	d.levels = max(d.levels, level)
	switch value := value.(type) {
	case string:
		d.hasNUL = d.hasNUL || strings.Contains(value, "\x00")
	case map[string]any:
		for key, item := range value {
			d.visit(key, level)
			d.visit(item, level+1)
		}
	case []map[string]any:
		for _, item := range value {
			d.visit(item, level+1)
		}
	case []any:
		for _, item := range value {
			d.visit(item, level+1)
		}
	}
}

// The check of a file's shape must see strings and comments where the library does.
func FuzzTOMLShape(f *testing.F) {
	brackets := strings.Repeat("[", 20)
	f.Add("a = \"\\\"" + brackets + "\" # " + brackets + "\nb = '''\n" + brackets +
		"''''\n[[t.'u.v']]\nc = [{ d = 1.5 }, \"\"\"\\\\u0000\"\"\"\"\"]\n")
	f.Add(`a = ['\u0000', "\U00000000"]`)
	f.Fuzz(func(t *testing.T, text string) {
		var plain anyTOML
		if _, err := toml.Decode(text, &plain); err != nil || len(text) > 1000 || strings.ContainsAny(text, "\r\ufeff\ufffd") {
			return
		}
		err := tomlfile.Read(written(t, text), new(anyTOML))
		if plain.hasNUL && err == nil || !plain.hasNUL && plain.levels < 16 && err != nil {
			t.Fatalf("%+v: %v", plain, err)
		}
		deep := "\n[last-of-all]\nz = " + brackets + strings.Repeat("]", 20)
		if tomlfile.Read(written(t, text+deep), new(anyTOML)) == nil {
			t.Fatal("the brackets after it are not seen")
		}
	})
}

func numbered(count int, format string) string {
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, format, n, n+1)
	}
	return text.String()
}

func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if !refused(t, err) || !strings.Contains(err.Error(), words) || len(err.Error()) > 1500 {
		t.Errorf("got %.300v, want a short refusal with %q", err, words)
	}
}

func TestLimitsOfASet(t *testing.T) {
	long := strings.Repeat("0", 1<<20)
	for set, words := range map[string]string{
		"n[0-100000]":                           "more than 100000 hosts",
		"n[0-9223372036854775807]":              "more than 100000 hosts",
		"r[1-1000]n[1-1000]":                    "more than 100000 hosts",
		"n[" + long + "-9999]":                  "not a number",
		long + "[1-9999]":                       "512 bytes",
		"n" + strings.Repeat("[1]", 17):         "16 ranges",
		strings.Repeat("a", 511) + "[1,100000]": "512 bytes",
	} {
		_, err := new(config.Config).Select([]string{set}, nil)
		wantRefusal(t, err, words)
	}
}

func TestLimitsOfAHostFile(t *testing.T) {
	for text, words := range map[string]string{
		"[g]\n" + strings.Repeat("n[1:9:2]", 100):                             "512 bytes",
		"all:\n  hosts: [" + strings.Repeat("a,", 2<<20) + "]":                "larger than 4 MiB",
		"[g]\nn[1:999999999:2]":                                               "more than 100000 hosts",
		"[g]\nn[1:9]\n[g:vars]\nansible_user=" + strings.Repeat("a", 513):     "512 bytes",
		numbered(70, "[g%d:children]\ng%d\n") + "[g70]\nn":                    "nested more than 64",
		"[leaf]\nn[1:2000]\n" + numbered(1001, "[g%d:children] # %d\nleaf\n"): "2000000 members",
	} {
		_, err := hostset.ReadFile(written(t, text))
		wantRefusal(t, err, words)
	}
}

func TestLimitsOfAConfig(t *testing.T) {
	long := strings.Repeat("k", 1000)
	for text, words := range map[string]string{
		"a = " + strings.Repeat("[", 1<<20):                                "nested more than 16",
		"a = " + strings.Repeat("{a=", 1<<20):                              "nested more than 16",
		"\n" + strings.Repeat("a.", 16) + "a = 1":                          "line 2: a key has more than 16 parts",
		"[" + strings.Repeat("a.", 16) + "a]":                              "16 parts",
		long + long + " = 1":                                               "longer than 1024",
		"[" + long + "]\n" + strings.Repeat("a.b.c.d.e.f.g.h=1\n", 10_000): "64 MiB",
		`project = "a\x00"`:                                                "NUL",
		"[hosts.'a[1-60000]']\n[hosts.'b[1-60000]']":                       "hosts.b",
		"default = 'g0'\n[groups]\n" + numbered(70, "g%d = ['g%d']\n"):     "nested more than 64",
	} {
		cfg, err := load(t, "vision/fleet.toml", text)
		if err == nil {
			_, err = cfg.Select(nil, nil)
		}
		wantRefusal(t, err, words)
	}

	huge := written(t, "")
	if err := os.Truncate(huge, 1<<30); err != nil {
		t.Fatal(err)
	}
	_, err := config.Load(".", huge)
	wantRefusal(t, err, "larger than 16 MiB")
}

func TestANameThatOnlyLooksRightIsRefused(t *testing.T) {
	_, err := load(t, ".fabricrc", "user = ann\n\u200bmachines = gpu1\n")
	wantRefusal(t, err, "line 2: there is an invisible character")
	_, err = load(t, ".fabricrc", "user = ann\nm\x00=\x00a\x00\n\x00") // as PowerShell appends
	wantRefusal(t, err, "line 2: the text is not in UTF-8")
	_, err = hostset.ReadFile(written(t, "[g]\ngpu1 \u200bansible_port=2222\n"))
	wantRefusal(t, err, "line 2: there is an invisible character")
}

func TestFabricrcWithRemarksAndQuotes(t *testing.T) {
	cfg := mustLoad(t, ".fabricrc", "user = ann\u00a0# checked\n\ufeffmachines = \"gpu1, gpu2\" # gpu3 is away\n")
	if got := cfg.DefaultUser() + " " + selected(cfg, []string{"machines"}, nil); got != "ann gpu1 gpu2" {
		t.Errorf("got %q", got)
	}
}
