"""Stands in for nvidia-smi, which needs a GPU: nvidia_smi.py STATE ARGUMENTS...

STATE is the JSON that lab.Gpus writes. test_gpu_captures.py holds the answers to those of real GPUs.
"""

import json
import sys
import time

with open(sys.argv[1]) as file:
    state = json.load(file)
arguments = sys.argv[2:]
with open(f"{sys.argv[1]}.calls", "a") as file:
    print(*arguments, file=file)
option, _, wanted = arguments[0].partition("=")
chosen = arguments[arguments.index("-i") + 1].upper() if "-i" in arguments else ""
gpus = [gpu for gpu in state["gpus"] if gpu["pci.bus_id"].endswith(chosen)]


def fail(text, status):
    print(text)
    sys.exit(status)


def print_rows(rows):
    text = "".join(", ".join(str(row[name]) for name in wanted.split(",")) + "\n" for row in rows)
    print(text[:state.get("cut_at")], end="")


while state.get("hangs"):
    time.sleep(60)
if state.get("failure"):
    fail(*state["failure"])
for gpu in gpus:
    if gpu.get("lost"):
        fail(f"Unable to determine the device handle for GPU{gpu['pci.bus_id'][4:]}: Unknown Error", 255)
if not gpus:
    fail("No devices were found", 6)

if option == "--help-query-gpu":
    print("\n\n".join(f'"{name}"' for name in gpus[0]))
elif option == "--query-gpu":
    for name in wanted.split(","):
        if name not in gpus[0]:
            fail(f'Field "{name}" is not a valid field to query.\n', 2)
    print_rows(gpus)
elif option == "--query-compute-apps":
    print_rows({"gpu_bus_id": gpu["pci.bus_id"], **process} for gpu in gpus for process in gpu["processes"])
elif arguments == ["nvlink", "-s"]:
    for gpu in filter(lambda gpu: gpu["links"], gpus):
        print(f"GPU {gpu['index']}: {gpu['name']} (UUID: {gpu['uuid']})")
        for number, speed in enumerate(gpu["links"]):
            print(f"\t Link {number}: {speed}")
else:
    fail("Invalid combination of input arguments. Please run 'nvidia-smi -h' for help.\n", 2)
