package lab

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"strings"
	"testing"
)

var (
	//go:embed slurm.sh
	slurmScript string
	//go:embed slurm_accounting.sh
	accountingScript string
)

// A Cluster is a real Slurm, on hosts that share their homes.
// Its partitions are gpu, the default, with every node, and debug with the first.
type Cluster struct {
	Login *Host // which also runs the controller
	Nodes []*Host
}

// ClusterSpec describes a cluster. Every node has 8 CPUs and 1000 MB, whatever the machine has.
type ClusterSpec struct {
	Nodes, GPUs int      // GPUs is a node's, of the type a100
	Config      []string // further lines of slurm.conf
	// Accounting adds slurmdbd and MariaDB, with equal shares for the logins, and use counted in cards.
	// Only `scripts/setup bench` installs them.
	Accounting bool
	Apptainer  bool // on the login node and on the others
	Shards     int  // of each card
}

// StartCluster boots a cluster and waits until its nodes take jobs. It is removed when the test ends.
func StartCluster(t testing.TB, spec ClusterSpec) *Cluster {
	t.Helper()
	Require(t)
	if missing, ok := needPrograms("slurmctld", "slurmd", "sbatch", "munged").(notInstalledError); ok { //nolint:errorlint // it is not wrapped
		skip(t, missing)
	}
	return NewCluster(t, spec, Start(t, spec.Hosts()...))
}

// Hosts describes the login node, and then the others.
func (spec ClusterSpec) Hosts() []HostSpec {
	home := rand.Text()
	specs := []HostSpec{{SharedHome: home, Apptainer: spec.Apptainer}}
	for range spec.Nodes {
		specs = append(specs, HostSpec{SharedHome: home, GPUs: spec.GPUs, Apptainer: spec.Apptainer})
	}
	return specs
}

// NewCluster starts Slurm on hosts that were booted from spec.Hosts, and waits until its nodes take jobs.
func NewCluster(t T, spec ClusterSpec, hosts []*Host) *Cluster {
	t.Helper()
	c := &Cluster{hosts[0], hosts[1:]}
	config, key := c.config(spec), rand.Text()+rand.Text()
	must(t, onEach(hosts, func(h *Host) error {
		files := tree{root: h.root}
		files.write("/etc/slurm/slurm.conf", config, 0o644, 0)
		files.write("/etc/slurm/gres.conf", spec.gresConfig(), 0o644, 0)
		files.write("/run/munge.key", key, 0o600, 0)
		return files.err
	}))
	if spec.Accounting {
		c.startAccounting(t)
	}
	c.StartController(t)
	for _, node := range c.Nodes {
		c.startNode(t, node)
	}
	return c
}

// gres returns what a node has, as slurm.conf says it.
func (spec ClusterSpec) gres() string {
	gres := fmt.Sprint("gpu:a100:", spec.GPUs)
	if spec.Shards > 0 {
		gres += fmt.Sprintf(",shard:%d", spec.GPUs*spec.Shards)
	}
	return gres
}

func (spec ClusterSpec) gresConfig() string {
	text := fmt.Sprintf("Name=gpu Type=a100 File=/dev/nvidia[0-%d]\n", spec.GPUs-1)
	if spec.Shards > 0 {
		text += fmt.Sprintf("Name=shard Count=%d\n", spec.GPUs*spec.Shards)
	}
	return text
}

func (c *Cluster) config(spec ClusterSpec) string {
	lines := []string{
		"ClusterName=lab", fmt.Sprintf("SlurmctldHost=%s(%s)", c.Login.Name, c.Login.Addr), "SlurmUser=root",
		"StateSaveLocation=/run/slurm/state", "SlurmdSpoolDir=/tmp/slurmd", "SlurmctldPidFile=/run/slurmctld.pid",
		"SlurmdPidFile=/run/slurmd.pid",
		"SlurmctldLogFile=/var/log/slurmctld.log", "SlurmdLogFile=/var/log/slurmd.log", "MailProg=/bin/true",
		"ProctrackType=proctrack/linuxproc", "TaskPlugin=task/none", "MpiDefault=none", "SlurmdParameters=config_overrides",
		"SelectType=select/cons_tres", "SelectTypeParameters=CR_CPU", "GresTypes=gpu,shard", "PropagateResourceLimits=NONE",
		"SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1", "ReturnToService=2",
	}
	if spec.Accounting {
		// Without "limits", the fair share misses what a job has used since its last recalculation, and so all of a short one.
		lines = append(lines, "AccountingStorageType=accounting_storage/slurmdbd", "AccountingStorageHost="+c.Login.Addr,
			"AccountingStorageEnforce=associations,limits", "AccountingStorageTRES=gres/gpu", "PartitionName=DEFAULT TRESBillingWeights=GRES/gpu=1")
	}
	for _, node := range c.Nodes {
		lines = append(lines, fmt.Sprintf("NodeName=%s NodeAddr=%s CPUs=8 RealMemory=1000 Gres=%s", node.Name, node.Addr, spec.gres()))
	}
	lines = append(lines, "PartitionName=gpu Nodes=ALL Default=YES", "PartitionName=debug Nodes="+c.Nodes[0].Name)
	return strings.Join(append(lines, spec.Config...), "\n") + "\n"
}

func (c *Cluster) startAccounting(t T) {
	t.Helper()
	must(t, needPrograms("slurmdbd", "mariadbd", "mariadb"))
	c.Login.Run(t, "root", accountingScript)
	c.await(t, "mariadb --no-defaults --socket=/run/mariadb/socket -e 'SELECT 1'")
	c.Login.Run(t, "root", "daemon=slurmdbd\n"+slurmScript)
	c.await(t, "sacctmgr show cluster")
	c.Login.Run(t, "root", "sacctmgr -i add cluster lab && sacctmgr -i add account group")
	for _, login := range logins {
		c.Login.Run(t, "root", "sacctmgr -i add user "+login.name+" account=group")
	}
}

// StartController starts slurmctld, and waits until it answers.
func (c *Cluster) StartController(t T) {
	t.Helper()
	c.Login.Run(t, "root", "daemon=slurmctld\n"+slurmScript)
	c.await(t, "scontrol ping")
}

// StopController ends slurmctld. Jobs go on.
func (c *Cluster) StopController(t T) {
	t.Helper()
	c.Login.Run(t, "root", `pid=$(cat /run/slurmctld.pid) && kill "$pid" && while [ -e "/proc/$pid" ]; do sleep 0.05; done`)
}

// startNode starts a node's slurmd, and waits until the node takes jobs.
func (c *Cluster) startNode(t T, node *Host) {
	t.Helper()
	node.Run(t, "root", "daemon=slurmd\n"+slurmScript)
	c.await(t, "scontrol update State=RESUME NodeName="+node.Name+"; sinfo -h -o %T -n "+node.Name+" | grep -qxE 'idle|mixed'")
}

// LimitMemory puts the jobs that a node starts from now on in one cgroup, in which the kernel kills for memory.
func (c *Cluster) LimitMemory(t T, node *Host, bytes int) {
	t.Helper()
	node.Run(t, "root", fmt.Sprintf(`set -e; cgroup=%s/slurm limit=%d
		if [ -d /sys/fs/cgroup/memory ]; then
			mkdir -p /sys/fs/cgroup/memory/$cgroup && cd /sys/fs/cgroup/memory/$cgroup
			echo $limit >memory.limit_in_bytes && echo 0 >memory.swappiness
		else
			mkdir -p /sys/fs/cgroup/$cgroup && cd /sys/fs/cgroup/$cgroup
			for above in ../../.. ../.. ..; do echo +memory >$above/cgroup.subtree_control; done
			echo $limit >memory.max && { [ ! -e memory.swap.max ] || echo 0 >memory.swap.max; }
		fi
		cat /run/slurmd.pid >cgroup.procs`, node.cgroup(), bytes))
}

// CrashNode ends all that Slurm runs on a node with no warning, and has the controller see it as down.
func (c *Cluster) CrashNode(t T, node *Host) {
	t.Helper()
	node.Run(t, "root", `pids() { ps -o pid= -C slurmd,slurmstepd -U alice,bob,carol; }; pids | xargs kill -STOP; pids | xargs kill -KILL; :`)
	c.Login.Run(t, "root", "scontrol update State=DOWN Reason=crash NodeName="+node.Name)
}

func (c *Cluster) await(t T, script string) {
	t.Helper()
	if err := eventually(bootLimit, func() error { _, err := c.Login.run("root", script); return err }); err != nil {
		log, _ := c.Login.run("root", "tail -n 30 /var/log/slurmctld.log")
		t.Fatalf("%v\n%s", err, log)
	}
}
