package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/fleet/fleet/test/lab"
)

// holdCluster keeps a cluster up for as long as /tmp/head names it.
const holdCluster = `import os, pathlib, time
import cluster

def main():
    pathlib.Path("/tmp/token").write_text(os.environ["RAY_AUTH_TOKEN"])
    pathlib.Path("/tmp/head").write_text(cluster.HEAD)
    while os.path.exists("/tmp/head"):
        time.sleep(0.2)

cluster.run(main)
`

// askHead is a client that prints how many nodes the head names, or why it names none.
const askHead = `import os, sys, grpc
from ray.core.generated import gcs_service_pb2, gcs_service_pb2_grpc

head = gcs_service_pb2_grpc.NodeInfoGcsServiceStub(grpc.insecure_channel(sys.argv[1]))
token = [("authorization", "Bearer " + os.environ["TOKEN"])] if "TOKEN" in os.environ else []
try:
    print(len(head.GetAllNodeInfo(gcs_service_pb2.GetAllNodeInfoRequest(), metadata=token, timeout=30).node_info_list), "nodes")
except grpc.RpcError as error:
    print(error.code())
`

// tryRay runs examples/ray on two hosts whose PATH begins with the Ray in prefix.
func tryRay(t lab.T, prefix string) {
	spec := func(name string) lab.HostSpec {
		return lab.HostSpec{Name: name, GPUs: 2, RC: "PATH=" + prefix + "/bin:$PATH"}
	}
	fmt.Println("Starting gpu1 and gpu2 ...")
	hosts, err := lab.Boot(spec("gpu1"), spec("gpu2"))
	check(t, err)
	hosts[0].StartProcess(t, "bob", 0, "python", 30500)
	project := copyExamples(t, "alice") + "/ray"
	// Every lab host shows the load of this machine.
	check(t, lab.Command("alice", "sh", "-c",
		`mkdir -p .config/fleet && printf '[limits]\ncpu = 100\nmemory = 100\n' >.config/fleet/fleet.toml`).Run())

	expect := func(line string, wanted ...string) {
		fmt.Printf("\nalice@laptop:~/examples/ray$ %s\n", line)
		var output strings.Builder
		cmd := lab.Command("alice", "sh", "-c", line)
		cmd.Dir = project
		cmd.Stdout = io.MultiWriter(os.Stdout, &output)
		cmd.Stderr = os.Stderr
		check(t, cmd.Run())
		for _, text := range wanted {
			if !strings.Contains(output.String(), text) {
				t.Fatalf("the output lacks %q", text)
			}
		}
	}
	expect("fleet on gpu1,gpu2 keys mesh")
	expect("fleet on gpu1,gpu2 run --nodes 2 --timeout 10m -- python3 main.py",
		"2 nodes and 2 GPUs", "hello from gpu1, on "+hosts[0].UUID(1), "hello from gpu2, on "+hosts[1].UUID(0))
	expect("fleet on gpu1,gpu2 ps", "1 done")

	check(t, os.WriteFile(project+"/hold.py", []byte(holdCluster), 0o644))
	expect("fleet on gpu1,gpu2 run --nodes 2 --timeout 10m --detach --name held -- python3 hold.py")
	address := hosts[0].Run(t, "alice", "timeout 300 sh -c 'until [ -s /tmp/head ]; do sleep 0.2; done'; cat /tmp/head")
	connect := func(login, env string) string {
		output := hosts[1].Run(t, login, fmt.Sprintf("%s %s/bin/python3 - %s 2>&1 <<'END' || :\n%sEND", env, prefix, address, askHead))
		fmt.Printf("\n%s@gpu2 asks the head for its nodes: %s\n", login, output)
		return output
	}
	if output := connect("bob", ""); output != "StatusCode.UNAUTHENTICATED" {
		t.Fatalf("a client without the token was not refused")
	}
	if output := connect("alice", "TOKEN="+hosts[0].Run(t, "alice", "cat /tmp/token")); output != "2 nodes" {
		t.Fatalf("a client with the token was refused")
	}
	hosts[0].Run(t, "alice", "rm /tmp/head")
	expect("fleet on gpu1,gpu2 logs -f held")

	expect("fleet on gpu1,gpu2 availability", "3 of 4 GPUs free")
	for _, host := range hosts {
		if left := host.Run(t, "root", "pgrep -a -u alice -f '[r]ay' || :"); left != "" {
			t.Fatalf("Ray has left processes on %s:\n%s", host.Name, left)
		}
	}
}
