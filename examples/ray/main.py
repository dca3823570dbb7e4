"""Runs a function on each node of a Ray cluster that lasts as long as the job.

    fleet run --nodes 2 -- python3 main.py

Every host needs the same versions of Python and Ray, 2.52 or later.
"""

import os
import socket

import ray

import cluster


@ray.remote(num_gpus=1)
def whereabouts():
    return f"hello from {socket.gethostname()}, on {os.environ['CUDA_VISIBLE_DEVICES']}"


def main():
    print(f"Ray {ray.__version__} has {len(ray.nodes())} nodes and {ray.cluster_resources()['GPU']:.0f} GPUs")
    for greeting in ray.get([cluster.on_node(whereabouts, node).remote() for node in ray.nodes()]):
        print(greeting)


if __name__ == "__main__":
    cluster.run(main)
