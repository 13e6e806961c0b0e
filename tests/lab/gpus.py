"""NVIDIA GPUs in a node's Hardware, with a stand-in for nvidia-smi."""

import json
import shutil
import sys
import uuid
import zlib

from .workspace import HERE

BUSES = 0x19, 0x3B, 0x4C, 0x5D, 0x9B, 0xBB, 0xCB, 0xDB
# An idle H100, by nvidia-smi's names.
H100 = {
    "name": "NVIDIA H100 80GB HBM3", "driver_version": "590.48.01", "vbios_version": "96.00.A5.00.01",
    "persistence_mode": "Enabled", "ecc.mode.current": "Enabled", "mig.mode.current": "Disabled",
    "utilization.gpu": 0, "memory.used": 0, "memory.total": 81559, "clocks.current.sm": 345, "clocks.max.sm": 1980,
    "power.draw": 71.5, "enforced.power.limit": "700.00", "temperature.gpu": 31, "temperature.memory": 39,
    "temperature.gpu.tlimit": 56, "clocks_event_reasons.active": "0x0000000000000001",
    "pcie.link.gen.current": 5, "pcie.link.gen.max": 5, "fabric.state": "Completed", "fabric.status": "Success",
    "gpu_recovery_action": "None", "ecc.errors.uncorrected.volatile.total": 0,
    "ecc.errors.corrected.volatile.total": 0, "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded": "No",
    "remapped_rows.pending": "No", "remapped_rows.failure": "No", "remapped_rows.uncorrectable": 0,
    "retired_pages.pending": "[N/A]", "retired_pages.single_bit_ecc.count": "[N/A]",
    "retired_pages.double_bit.count": "[N/A]",
}


def tool_path(folder):
    """The value of `nvidia_smi` for the nodes whose trees are in that folder."""
    return f"{folder}/%h/nvidia-smi"


class Gpus:
    """`gpus` is a count of H100s, or each GPU's values by nvidia-smi's names. Changes hold from the next run."""

    def __init__(self, hardware, gpus=8):
        self.hardware = hardware
        self.gpus = [self._h100(index, gpus) for index in range(gpus)] if isinstance(gpus, int) else gpus
        self._state = hardware.root / "gpus.json"
        self._faults = {}
        for index, gpu in enumerate(self.gpus):
            gpu.update({"processes": [], "links": [], **gpu})
            hardware.add_pci(self.address(index), [f"0000:f0:{index:02x}.0"], "32.0 GT/s PCIe", vendor="0x10de",
                             device="0x2330", uevent="DRIVER=nvidia", **{"class": "0x030200"})
            hardware.set_pcie_errors(self.address(index))
        hardware.write("nvidia-smi", f'#!/bin/sh\nexec {sys.executable} -ISB {HERE.parent}/standins/nvidia_smi.py '
                                     f'{self._state} "$@"')
        (hardware.root / "nvidia-smi").chmod(0o755)
        hardware.write("gpus.json.calls", "")
        (hardware.root / "gpus.json.calls").chmod(0o666)
        self.save()

    def _h100(self, index, count):
        number = zlib.crc32(f"{self.hardware.name} {index}".encode())
        return {**H100, "index": index, "count": count, "pci.bus_id": f"00000000:{BUSES[index]:02X}:00.0",
                "serial": f"165{number:010}", "uuid": f"GPU-{uuid.UUID(int=number ** 4)}",
                "links": ["26.562 GB/s"] * 18}

    def address(self, index):
        return self.gpus[index]["pci.bus_id"][4:].lower()

    def save(self):
        new = self._state.with_suffix(".next")
        new.write_text(json.dumps({"gpus": self.gpus, **self._faults}))
        new.replace(self._state)

    def set(self, values, *indexes):
        """On those GPUs, or else on all."""
        for index in indexes or range(len(self.gpus)):
            self.gpus[index].update(values)
        self.save()

    def set_work(self, percent, *indexes, mebibytes=70000, pid=4321, command="python"):
        self.set({"utilization.gpu": round(percent), "memory.used": mebibytes, "clocks.current.sm": 1980,
                  "power.draw": round(120 + 5.6 * percent, 2), "temperature.gpu": round(40 + percent / 4),
                  "clocks_event_reasons.active": "0x0000000000000004",
                  "processes": [dict(pid=pid, used_gpu_memory=mebibytes, process_name=command)]}, *indexes)

    def spoil_tool(self, **faults):
        """hangs=True; failure=(text, exit status); cut_at=the bytes that it prints. None of them mends it."""
        self._faults = faults
        self.save()

    def xid(self, index, code, text, **when):
        self.hardware.log(f"NVRM: Xid (PCI:{self.address(index)[:-2]}): {code}, {text}", **when)

    def remove(self, index):
        """It is not on the bus, as after a boot that did not find it."""
        link = self.hardware.root / "sys/bus/pci/devices" / self.address(index)
        shutil.rmtree(link.resolve())
        link.unlink()
        del self.gpus[index]
        self.set({"count": len(self.gpus)})

    def calls(self):
        return self.hardware.read("gpus.json.calls").splitlines()
