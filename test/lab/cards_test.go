//go:build linux

package lab_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestNvidiaSMI(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2, Minors: []int{1, 0}, Model: "L4", MemoryMiB: 1000})[0]
	smi := func(args string) string { return result(host.Command("carol", "nvidia-smi "+args)) }
	query := func(fields string) string { return smi("--format=csv,noheader,nounits --query-gpu=" + fields) }
	const apps = "--query-compute-apps=gpu_uuid,used_memory,process_name --format=csv,noheader"

	equal(t, smi("-L -i 1"), "GPU 1: L4 (UUID: "+host.UUID(1)+")")
	equal(t, smi("--query-gpu=index,memory.total --format=csv"), "index, memory.total [MiB]\n0, 1000 MiB\n1, 1000 MiB")
	equal(t, query("minor"), "Field \"minor\" is not a valid field to query.\nexit status 2")
	contains(t, host.Run(t, "carol", "cat /proc/driver/nvidia/gpus/0000:1a:00.0/information"), "Device Minor: \t 1")

	stop := host.StartProcess(t, "bob", 1, "python train.py", 300)
	equal(t, smi(apps), host.UUID(1)+", 300 MiB, python train.py")
	equal(t, host.Run(t, "alice", "ps -o user= -p $(nvidia-smi --query-compute-apps=pid --format=csv,noheader)"), "bob")
	host.SetFault(t, lab.HiddenProcesses)
	equal(t, smi(apps)+query("memory.used"), "0\n300")
	stop()
	equal(t, query("memory.used"), "0\n0")

	host.SetCard(t, 0, func(card *lab.Card) { card.NeedsReset = true })
	equal(t, query("pstate,utilization.gpu"), "[GPU requires reset], [N/A]\nP0, 0")
	host.SetCard(t, 0, func(card *lab.Card) { card.Lost = true })
	contains(t, query("index"), "Unable to determine the device handle for GPU 0000:1A:00.0")
	equal(t, query("index -i 0000:1b:00.0"), "1")

	host.Reset(t)
	for fault, want := range map[lab.Fault]string{
		lab.DriverMismatch: "exit status 18",
		lab.NotLoaded:      "exit status 9",
		lab.OldDriver:      "exit status 2",
		lab.BadInfoROM:     "Disabled\nDisabled\nWARNING: infoROM is corrupted at gpu 0000:1A:00.0\nexit status 14",
	} {
		host.SetFault(t, fault)
		contains(t, query("mig.mode.current"), want)
	}
	host.SetFault(t, lab.Hang)
	contains(t, result(host.Command("carol", "timeout -k 0.2 0.5 nvidia-smi -L; echo code $?")), "code 137")
}
