"""Locks the job's card, notes what the job was really given, and ends once /witness/go is there."""
import fcntl
import glob
import os
import sys
import time

card = os.environ["FLEET_GPU_UUIDS"]
lock = open("/witness/" + card)
try:
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    state = "alone"
except BlockingIOError:
    state = "shared"

if os.path.exists("/etc/ssh"):
    place = "bare"
    given = os.environ.get("ROCR_VISIBLE_DEVICES") or os.environ.get("CUDA_VISIBLE_DEVICES")
else:
    place = "container"
    given = ",".join(glob.glob("/dev/nvidia[0-9]*") + glob.glob("/dev/dri/*"))

with open("/witness/starts", "a") as starts:
    print(sys.argv[1], card, state, place, given or "nothing", file=starts)
while not os.path.exists("/witness/go"):
    time.sleep(0.1)
time.sleep(0.3)
