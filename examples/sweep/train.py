"""Fits y = 3x by gradient descent, in place of a real model."""
import argparse
import json
import os
import pathlib
import random

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--seed", type=int, required=True)
args = parser.parse_args()

print("cards:", os.environ.get("CUDA_VISIBLE_DEVICES"))
random.seed(args.seed)
weight = random.random()
for step in range(200):
    x = random.uniform(-1, 1)
    weight -= args.lr * 2 * (weight - 3) * x * x
loss = (weight - 3) ** 2
print(f"loss {loss:.6f}")

# Both come home: ckpt/ because outputs names it, and $FLEET_OUT always.
pathlib.Path("ckpt").mkdir(exist_ok=True)
pathlib.Path("ckpt/weight.txt").write_text(f"{weight}\n")
pathlib.Path(os.environ.get("FLEET_OUT", "."), "metrics.json").write_text(json.dumps({**vars(args), "loss": loss}))
