"""Finds the slope of y = 3x by gradient descent, in place of a real model."""
import argparse
import json
import os
import pathlib

from tqdm import trange

STEPS = 100


def train(lr):
    slope = 0.0
    for _ in trange(STEPS):
        gradient = 2 * (slope - 3)
        slope -= lr * gradient
    return slope


parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
error = abs(train(parser.parse_args().lr) - 3)
print(f"error {error:.4f} after {STEPS} steps on card {os.environ['FLEET_GPUS']}")
pathlib.Path(os.environ["FLEET_OUT"], "metrics.json").write_text(json.dumps({"error": error}))
