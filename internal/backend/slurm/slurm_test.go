package slurm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/slurmlist"
)

func TestPartitionsCountOnlyCardsThatCanBeHad(t *testing.T) {
	got := parsePartitions(`
off   down  n1 idle       gpu:a100:4                 gpu:a100:0
gpu*  up    n1 mixed      gpu:a100:4(S:0-1),mps:400  gpu:a100:3(IDX:0-1,3),mps:0
gpu*  up    n2 idle~      gpu:a100:4,gpu:v100:2      gpu:a100:0(IDX:N/A),gpu:v100:0(IDX:N/A)
gpu*  up    n3 drained    gpu:a100:4                 gpu:a100:0
gpu*  up    n4 idle*      gpu:a100:4                 gpu:a100:0
gpu*  up    n5 allocated  gpu:a100:4                 gpu:a100:1
gpu*  up    n6 idle       (null)                     gpu:0
old   up    n7 mixed-     gpu:8                      gpu:(null):2(IDX:0-1)
auto  up    n8 mixed      gpu:2(S:0)                 gpu:tesla_t4:1(IDX:0)
cpu   up    n6 idle       (null)                     (null)
`)
	const want = "[{gpu true a100 5 20} {gpu true v100 2 2} {auto false  1 2} {cpu false  0 0} {off false a100 0 4} {old false  6 8}]"
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func TestACardWithAShardInUseIsNotFree(t *testing.T) {
	for gresUsed, want := range map[string]int{
		"gpu:a100:0(IDX:N/A),shard:a100:0(IDX:N/A),mps:0":     4,
		"gpu:a100:1(IDX:1),shard:a100:2(IDX:0,3),mps:0":       1,
		"gpu:a100:1(IDX:1),shard:0,mps:a100:1(IDX:0)":         2,
		"gpu:a100:0(IDX:N/A),shard:a100:0(0/8,0/8,0/8,0/8)":   4,
		"gpu:a100:1(IDX:1),shard:a100:11(3/8,0/8,8/8,0/8)":    1,
		"gpu:a100:0(IDX:N/A),shard:(null):5(0/8,5/8,0/8,0/8)": 3,
		"gpu:a100:0(IDX:N/A),shard:a100:5(0/8,0/8,0/8,0/8)":   3,
		"gpu:a100:0,shard:2":                                  2,
		"gpu:a100:0,mps:50":                                   0,
	} {
		if got := parsePartitions("gpu up n1 mixed gpu:a100:4,shard:a100:32 " + gresUsed)[0].Free; got != want {
			t.Errorf("%s leaves %d cards free, want %d", gresUsed, got, want)
		}
	}
}

func TestPendingJobsAreCountedInEveryVersionsWords(t *testing.T) {
	var got []string
	for _, s := range parsePending(`9|N/A|al|-5|1700000000|2-4|2|N/A|gres:gpu:a100:4|N/A|Resources|a|b
7|3|bo|0|1700000001|1|1|N/A|gres/gpu|N/A|Priority|sweep
8|N/A|cy|10000|1700000002|1|3|N/A|N/A|cpu=2,gres/gpu=2|Dependency|tasks
7|4,6-20:2,30-31%2|bo|0|1700000001|1|1|N/A|gres/gpu|N/A|JobArrayTaskLimit|sweep
6|N/A|di|0|1700000003|1|1|gpu:3|gres:shard:9|N/A|ReqNodeNotAvail, UnavailableNodes:n1|two
lines
`) {
		got = append(got, fmt.Sprintf("%s %s %s %dx%d %d %s", s.ID, s.Name, s.Priority, s.Count, s.Needs.GPUs, s.Since.Unix()%10, s.Reason))
	}
	const want = "9 a|b high 1x8 0 Resources; 7 sweep normal 12x1 1 Priority; 8 tasks low 1x6 2 Dependency; " +
		"6 two normal 1x3 3 ReqNodeNotAvail, UnavailableNodes:n1"
	if strings.Join(got, "; ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, "; "), want)
	}
}

func TestTheSmallerArrayLimitCounts(t *testing.T) {
	c, err := parseConfig("al\nClusterName             = Big One\nMaxArraySize            = 1001\nSchedulerParameters     = bf_continue,max_array_tasks=500\n")
	if err != nil || c.maxArray != 500 || c.login != "al" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestSettingsThatWouldLoseJobsAreRefused(t *testing.T) {
	for _, flag := range []string{"--array=1-3", "-a1", "--mem=1G --wait", "-M other", "--clusters=x", "mem=1G", "--mem=1G\nrm x"} {
		if key, _ := config.CheckSlurm(job.SchedulerSettings{Flags: []string{flag}}); key != "flags" {
			t.Errorf("%q is taken", flag)
		}
	}
	fine := job.SchedulerSettings{Partition: "a,b", Time: "1-12:00", Flags: []string{"--wait-all-nodes=1", "--account=x-a", "-A lab", "--gpus-per-node=2"}}
	if key, next := config.CheckSlurm(fine); key != "" {
		t.Errorf("%s is refused: %s", key, next)
	}
	flags := header{Scheduling: job.Scheduling{SchedulerSettings: fine}, gpus: 1}.flags()
	if strings.Contains(strings.Join(flags, " "), "--gres") {
		t.Errorf("cards are asked for twice: %s", flags)
	}
}

func FuzzWhatAClusterSends(f *testing.F) {
	f.Add("submission a/b/slurm/c/1\nnames:{\"job\":\"0123456789ab\"}\nmarks/0.run:1 n 0\nseen:1|0|FAILED\ngpu* up n idle gpu:a:4 gpu:a:1\n")
	f.Fuzz(func(t *testing.T, text string) {
		submissions, _ := slurmlist.Parse(text, "")
		for _, s := range submissions {
			for _, task := range s.Tasks {
				if task.State == "" || strings.Contains(task.ID+task.Handle, ".") {
					t.Errorf("got %+v", task)
				}
			}
		}
		for _, s := range parsePending(text) {
			if s.Count < 1 {
				t.Errorf("got %+v", s)
			}
		}
		for _, p := range parsePartitions(text) {
			if p.Free < 0 || p.Free > p.Total {
				t.Errorf("got %+v", p)
			}
		}
	})
}
