package dpdispatcher

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/hint"
)

const sample = `{"work_base": "w", "forward_common_files": [],
"machine": {"batch_type": "Shell", "context_type": "SSH", "local_root": ".", "remote_root": "/r", "remote_profile": {"hostname": "h", "username": "u", "password": "pw0rd"}},
"resources": {"group_size": 1, "envs": {}},
"task_list": [{"command": "true", "task_work_path": "a", "forward_files": ["in"]}]}`

func read(t *testing.T, text string) (*Submission, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "s.json")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(Files{Submission: file})
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"Shell"`, `"PBS"`, `machine.batch_type "PBS" is not supported`},
		{`"SSH"`, `"BohriumContext"`, `"BohriumContext" is not supported`},
		{`"/r"`, `"r"`, "machine.remote_root is not a whole path"},
		{`"h"`, `"-oProxyCommand=x"`, "machine.remote_profile cannot be used"},
		{`"pw0rd"`, `pw0rd`, "s.json:2: this is not JSON"},
		{`"group_size": 1`, `"group_size": "1"`, "resources.group_size has a value of the wrong kind"},
		{`"group_size": 1`, `"para_dag": 2`, "resources.para_dag is not a key"},
		{`"group_size": 1`, `"para_deg": 0`, "resources.para_deg is out of range"},
		{`"group_size": 1`, `"strategy": {"if_cuda_multi_devices": true}`, "needs cards"},
		{`"group_size": 1`, `"custom_flags": ["#SBATCH --array=1-2"]`, "resources.custom_flags has a value"},
		{`"envs": {}`, `"envs": {"A B": 1}`, "cannot be a variable"},
		{`"envs": {}`, `"envs": {"A": {}}`, "resources.envs.A has a value of the wrong kind"},
		{`["in"]`, `["../../in"]`, "task_list[0].forward_files has"},
		{`"a"`, `"/a"`, "leads out of work_base"},
		{`"true"`, `""`, "task_list[0].command is missing"},
		{sample, `[]`, "wrong kind"},
	} {
		_, err := read(t, strings.Replace(sample, c.old, c.new, 1))
		if !hint.IsUsage(err) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "pw0rd") {
			t.Errorf("%s: got %v, want %q", c.new, err, c.want)
		}
	}
}

func TestResourcesBecomeCardsAndSlots(t *testing.T) {
	const rotating = `, "strategy": {"if_cuda_multi_devices": true}`
	for _, c := range []struct{ batchType, resources, want string }{
		{"Shell", `"para_deg": 3`, "0 1 0 3 []"},
		{"Shell", `"gpu_per_node": 4, "para_deg": 2` + rotating, "1 2 4 0 []"},
		{"Shell", `"gpu_per_node": 4, "para_deg": 2`, "1 1 4 0 []"},
		{"Slurm", `"gpu_per_node": 4, "cpu_per_node": 32` + rotating, "1 1 0 0 [--nodes=1 --ntasks-per-node=8]"},
		{
			"Slurm", `"gpu_per_node": 4, "cpu_per_node": 32, "number_node": 2, "custom_flags": ["#SBATCH -A x"]`,
			"4 1 0 0 [--nodes=2 --ntasks-per-node=32 -A x]",
		},
		{"Slurm", `"gpu_per_node": 1, "kwargs": {"custom_gpu_line": "#SBATCH -C gpu"}`, "0 1 0 0 [--nodes=1 --ntasks-per-node=1 -C gpu]"},
		{"Slurm", `"para_deg": 2`, "0 1 0 0 [--nodes=1 --ntasks-per-node=1]"},
	} {
		s, err := read(t, strings.NewReplacer("Shell", c.batchType, `"group_size": 1`, c.resources).Replace(sample))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(s.GPUs, s.PerGPU, s.MostGPUs, s.Slots, s.Slurm.Flags); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.batchType, c.resources, got, c.want)
		}
	}
}

func TestWhatTasksMayWriteTogetherIsContested(t *testing.T) {
	s := Submission{Tasks: []Task{
		{Dir: "a", Backward: []string{"a/*.out", "a/log", "sum"}}, {Dir: "b", Backward: []string{"b/1.txt", "b/log", "b/*.out", "sum"}},
		{Dir: "b", Backward: []string{"b/2.txt", "b/log"}}, {Dir: ".", Backward: []string{"a"}},
	}}
	returns := s.Returns()
	if got := fmt.Sprint(returns.Contested(s.Tasks[1]), returns.Contested(s.Tasks[3])); got != "[b/log b/*.out sum] [a]" {
		t.Errorf("got %s", got)
	}
	s.Tasks = s.Tasks[:1]
	if got := s.Returns().Contested(s.Tasks[0]); len(got) > 0 {
		t.Errorf("a task alone contests %v", got)
	}
}

func TestValuesOfEnvsReachBash(t *testing.T) {
	for value, want := range map[string]string{
		`a b`: `a b`, `"a b"`: `a b`, `'$V'`: `$V`, `$V:/x y`: `v:/x y`, `${V}x`: `vx`, `it's`: `it's`, `say "hi" \ now`: `say "hi" \ now`,
		`$(echo "a  b")`: `a  b`, `~/my bin`: `/h/my bin`, `~/bin:~/b`: `/h/bin:/h/b`, `a;b`: `a;b`, `${V`: `${V`, "a`b": "a`b",
		`$(x`: `$(x`, ``: ``, "a\nb": "a\nb",
	} {
		quoted, _ := json.Marshal(value)
		s, err := read(t, strings.Replace(sample, `"envs": {}`, `"envs": {"X": `+string(quoted)+`}`, 1))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := exec.Command("env", "-i", "V=v", "HOME=/h", "bash", "-c", s.Exports+`printf %s "$X"`).CombinedOutput(); err != nil ||
			string(got) != want {
			t.Errorf("%q: got %q, %v; want %q", value, got, err, want)
		}
	}
}

func FuzzSubmission(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := read(t, text)
		if err != nil {
			if !hint.IsUsage(err) {
				t.Errorf("%v has no next step", err)
			}
			return
		}
		for _, task := range s.Tasks {
			for _, name := range append(task.Backward, task.Dir) {
				if name == ".." || strings.HasPrefix(name, "../") || strings.HasPrefix(name, "/") {
					t.Errorf("%q leads out of the base", name)
				}
			}
		}
	})
}
