"""Learns the mean of a fold's training numbers, in place of a real model."""
import argparse
import json
import os
import pathlib

parser = argparse.ArgumentParser()
parser.add_argument("--fold", required=True)
parser.add_argument("-f", dest="features", nargs="+")
parser.add_argument("--iterations", type=int)
parser.add_argument("--use_pytorch", action="store_true")
parser.add_argument("--nonthreaded", action="store_true")
parser.add_argument("--dont_whiten", dest="whiten", action="store_false")
args = parser.parse_args()
print(json.dumps(vars(args)))


def mean(part):
    numbers = [float(word) for word in pathlib.Path("/data", part, "numbers.txt").read_text().split()]
    return sum(numbers) / len(numbers)


learned = mean("train")
pathlib.Path("/cache", args.fold).write_text(str(learned))
pathlib.Path(os.environ["FLEET_OUT"], "score.json").write_text(json.dumps({"error": abs(learned - mean("val"))}))
