"""Real GPUs' answers, given through the stand-in for nvidia-smi, and real files of AMD's."""

import csv
import re
import shutil
import xml.etree.ElementTree

import pytest

from lab.gpus import H100
from machine import unchecked

REASONS = ["Idle", "Applications Clocks Setting", "SW Power Cap", "HW Slowdown", "Sync Boost", "SW Thermal Slowdown",
           "HW Thermal Slowdown", "HW Power Brake Slowdown"]
# A query's name: the heading and the label that `nvidia-smi -q` gives it
LONG_FORM = {
    "name": ("", "Product Name"), "serial": ("", "Serial Number"), "uuid": ("", "GPU UUID"),
    "pci.bus_id": ("PCI", "Bus Id"), "utilization.gpu": ("Utilization", "Gpu"), "clocks.current.sm": ("Clocks", "SM"),
    "clocks.max.sm": ("Max Clocks", "SM"), "temperature.gpu": ("Temperature", "GPU Current Temp"),
    "memory.used": ("FB Memory Usage", "Used"), "pcie.link.gen.current": ("PCIe Generation", "Current"),
    "pcie.link.gen.max": ("PCIe Generation", "Max"), "addressing_mode": ("", "Addressing Mode"),
}


def bare(value):
    return re.sub(r"(?<=\d) (%|MiB|MHz|W|C|us)$", "", value)


def read_csv(path):
    with open(path) as file:
        return [{re.sub(r" \[.*", "", name): bare(value) for name, value in row.items()}
                for row in csv.DictReader(file, skipinitialspace=True)]


def read_long_form(path):
    """The GPUs of an older driver, which knows none of the newer names."""
    gpus = []
    for index, text in enumerate(re.split(r"^GPU \w{8}:.*$", path.read_text(), flags=re.M)[1:]):
        def value(heading, label):
            return bare(re.search(rf"^ *{heading}$.*?^ +{label} +: ([^\n]*)", text, re.M | re.S)[1])

        reasons = sum(1 << bit for bit, name in enumerate(REASONS) if value("", name) == "Active")
        gpus.append({"index": index, "clocks_throttle_reasons.active": f"0x{reasons:016x}",
                     **{name: value(*place) for name, place in LONG_FORM.items()}})
    return gpus


def test_the_stand_in_answers_as_a_real_h100(machine, real_data):
    folder = real_data / "health/nvidia"
    [real] = read_csv(folder / "csv-h100-idle.csv")
    assert set(H100) <= set(real)
    assert [name for name, value in H100.items()
            if re.sub(r"[\d.A-F]+", "0", str(value)) != re.sub(r"[\d.A-F]+", "0", real[name])] == []
    machine.add_gpus(1).set({"uuid": real["uuid"]})
    said = machine.runner.space.run([machine.hardware.root / "nvidia-smi", "nvlink", "-s"]).stdout
    assert said.strip() == (folder / "nvlink-s-h100.txt").read_text().strip()


@pytest.mark.parametrize("name", ["h100-idle", "h100-load", "h100-mig-idle", "h100-mig-load", "rtx2080-idle",
                                  "rtx2080-load"])
def test_a_healthy_gpu(machine, real_data, name):
    [real] = read_csv(real_data / f"health/nvidia/csv-{name}.csv")
    machine.add_gpus([real])
    assert machine.look() == [] and "gpu-fault" not in unchecked(machine.node)
    [gpu] = machine.node["gpus"]
    assert (gpu["model"], gpu["memory_used_bytes"]) == (real["name"], int(real["memory.used"]) << 20)
    assert gpu["utilization_percent"] == (None if "mig" in name else int(real["utilization.gpu"]))


@pytest.mark.parametrize("name, expected", [("h100x8-power-brake", [("gpu-slow", "critical")]),
                                            ("h100x8-sw-thermal-blip", []), ("4090x8-idle-gen1", [])])
def test_a_node_of_eight(machine, real_data, name, expected):
    machine.hardware.remove_hca(0)
    machine.add_gpus(read_long_form(real_data / f"health/nvidia/q-{name}.txt"))
    assert machine.look() == expected and len(machine.node["gpus"]) == 8
    assert all(finding["message"] == "all 8 GPUs are slowed by the power brake" for finding in machine.findings)


def test_a_narrow_card_with_nothing_to_compare_is_a_watch(machine, real_data):
    widths = xml.etree.ElementTree.parse(real_data / "health/nvidia/xml-t4-x8.xml").find(".//link_widths")
    gpus = machine.add_gpus(1)
    machine.hardware.write_all(f"sys/bus/pci/devices/{gpus.address(0)}", **{width.tag: width.text[:-1]
                                                                            for width in widths})
    assert machine.look() == [("pcie", "watch")]


def test_the_links_of_a_real_node_raise_nothing(machine, real_data):
    classes = {"3D controller: NVIDIA": ("0x030200", "0x10de"), "Bridge: NVIDIA": ("0x068000", "0x10de"),
               "Non-Volatile": ("0x010802", "0x144d")}
    text = (real_data / "health/pcie/lspci-links-h100x8.txt").read_text()
    devices = {block[:7]: block for block in re.split(r"\n(?=\w\w:)", text)}
    above = {bus: address for address, block in devices.items() for bus in re.findall(r"secondary=(\w\w)", block)}
    machine.hardware.remove_hca(0)
    for address, block in devices.items():
        path = [address]
        while path[0][:2] in above:
            path.insert(0, above[path[0][:2]])
        folder = "sys/devices/pci0000:00/" + "/".join(f"0000:{step}" for step in path)
        kind, vendor = next((value for words, value in classes.items() if words in block), ("0x060400", "0x8086"))
        machine.hardware.write_all(folder, vendor=vendor, device="0x0001", **{"class": kind})
        for which, label in ("max", "LnkCap"), ("current", "LnkSta"):
            for speed, lanes in re.findall(rf"{label}:.*Speed ([\d.]+)GT/s.*Width x(\d+)", block):
                machine.hardware.write_all(folder, **{f"{which}_link_speed": f"{speed} GT/s PCIe",
                                                      f"{which}_link_width": lanes})
        machine.hardware.link(f"sys/bus/pci/devices/0000:{address}", folder)
    assert machine.look() == []
    assert [device["lanes"] for device in machine.node["pci_devices"] if device["class"] == "gpu"] == [16] * 8


@pytest.mark.parametrize("card", ["rx6900xt", "vega56"])
def test_an_amd_card(machine, real_data, card):
    folder = machine.hardware.root / machine.hardware.add_pci("0000:0c:00.0")
    shutil.copytree(next((real_data / "health/amdgpu" / card).glob("card*/device")), folder, dirs_exist_ok=True,
                    copy_function=shutil.copyfile)
    assert machine.look() == []
    [gpu] = machine.node["gpus"]
    assert (gpu["vendor"], gpu["state"]) == ("amd", "ok") and 20 < gpu["temperature_celsius"] < 70
    assert gpu["memory_total_bytes"] == int((folder / "mem_info_vram_total").read_text().strip("\0"))
    machine.hardware.write(folder / "ras/umc_err_count", "ue: 1\nce: 0")
    assert machine.look() == [("gpu-fault", "critical")]
