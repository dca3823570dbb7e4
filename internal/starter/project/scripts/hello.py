"""Says which cards it was given, leaves a result, and holds them for a minute."""

import os
import pathlib
import time

cards = os.environ.get("FLEET_GPU_UUIDS") or "no card"
greeting = f"hello from {os.uname().nodename}, with {cards}"
print(greeting, flush=True)
pathlib.Path(f"/output/hello-{cards[:12]}.txt").write_text(greeting + "\n")
time.sleep(60)
