"""Fits a line by gradient descent, slowly, in place of a real training run."""

import argparse
import json
import os
import signal
import sys
import time

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=600)
parser.add_argument("--lr", type=float, default=0.1)
args = parser.parse_args()

cards = os.environ.get("FLEET_GPU_UUIDS") or "none"
experiment = os.environ.get("EXPERIMENT", "run")
print(f"{experiment} on {os.uname().nodename}, card {cards[:12]}")

points = [(x / 10, 3 * x / 10 + 1) for x in range(-10, 11)]
slope = offset = 0.0
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
try:
    for epoch in range(1, args.epochs + 1):
        errors = [(x, slope * x + offset - y) for x, y in points]
        slope -= args.lr * 2 * sum(x * e for x, e in errors) / len(points)
        offset -= args.lr * 2 * sum(e for _, e in errors) / len(points)
        print(f"epoch {epoch} loss {sum(e * e for _, e in errors) / len(points):.4f}")
        time.sleep(1)
finally:
    with open(f"/output/{experiment}-{cards[:12]}.json", "w") as file:
        json.dump({"slope": slope, "offset": offset}, file)
