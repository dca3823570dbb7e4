"""Makes a Ray cluster of the ranks of `fleet run --nodes N`."""

import os
import pathlib
import shutil
import socket
import subprocess
import sys
import time

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

RANK = int(os.environ["FLEET_NODE_RANK"])
NODES = int(os.environ["FLEET_NNODES"])
HEAD = f"{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}"
OWN_ADDRESS = os.environ["FLEET_NODE_ADDR"]

# Ray uses one path on all nodes, and it must be short enough for a socket.
FOLDER = pathlib.Path(f"/tmp/ray-{os.environ['FLEET_JOB_ID']}")


def require_token():
    """Closes the cluster to all but this job: without a token, whoever reaches its ports can run code as you."""
    if tuple(int(part) for part in ray.__version__.split(".")[:2]) < (2, 52):
        sys.exit(f"Ray {ray.__version__} cannot keep other people out of a cluster. Install Ray 2.52 or later.")
    settings = {"RAY_AUTH_MODE": "token"}
    if not os.environ.get("RAY_AUTH_TOKEN") and not os.environ.get("RAY_AUTH_TOKEN_PATH"):
        settings["RAY_AUTH_TOKEN"] = os.environ["FLEET_JOB_SECRET"]
    if any(os.environ.get(name) != value for name, value in settings.items()):
        # Ray has read its settings when it was imported, so the program starts again.
        os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, **settings})


require_token()


def on_node(function, node):
    """Ties a remote function to one of ray.nodes()."""
    return function.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False))


def run(main):
    """Calls main on rank 0 once all ranks have joined, and returns on each when it is done."""
    FOLDER.mkdir(mode=0o700)
    node = start_node()
    try:
        if RANK == 0:
            lead(node, main)
        else:
            wait(node, (FOLDER / "dismissed").exists)
    finally:
        # Not `ray stop`, which would end your other clusters on this host too.
        node.terminate()
        node.wait()
    shutil.rmtree(FOLDER, ignore_errors=True)  # after a failure, Ray's logs stay


def start_node():
    command = [
        "ray", "start", "--block", "--disable-usage-stats",
        f"--node-ip-address={OWN_ADDRESS}", f"--num-gpus={os.environ['FLEET_NODE_GPUS']}",
        # Other clusters may share the host, so no port is fixed but the one that fleet claimed.
        "--dashboard-agent-listen-port=0", "--min-worker-port=0", "--max-worker-port=0",
    ]
    if RANK == 0:
        command += ["--head", f"--port={os.environ['MASTER_PORT']}", f"--temp-dir={FOLDER}", "--include-dashboard=false"]
    else:
        command += [f"--address={HEAD}"]
        while not head_listens():
            time.sleep(0.2)
    with open(FOLDER / "start.log", "w") as log:
        return subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT)


def head_listens():
    try:
        socket.create_connection((os.environ["MASTER_ADDR"], os.environ["MASTER_PORT"]), timeout=30).close()
    except ConnectionRefusedError:
        return False
    return True


def lead(node, main):
    wait(node, (FOLDER / "ray_current_cluster").exists)
    ray.init(address=HEAD, _node_ip_address=OWN_ADDRESS)
    wait(node, lambda: len(living_nodes()) == NODES)
    main()
    # A node that loses its head fails, so the others leave first.
    dismiss = ray.remote(num_cpus=0, max_retries=0)(lambda mark: mark.touch())
    for other in living_nodes():
        on_node(dismiss, other).remote(FOLDER / "dismissed")
    wait(node, lambda: len(living_nodes()) == 1)
    ray.shutdown()


def living_nodes():
    return [node for node in ray.nodes() if node["Alive"]]


def wait(node, holds):
    """Fails the rank if its Ray ends first; fleet then stops the other ranks."""
    while not holds():
        if node.poll() is not None:
            sys.exit(f"Ray has ended on this host:\n{(FOLDER / 'start.log').read_text()}")
        time.sleep(0.2)
