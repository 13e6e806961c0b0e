"""One node's hardware, as the files under /proc and /sys that a kernel would show.

The model is a two-socket Xeon E5-2640 under acpi-cpufreq, with ConnectX-6 HCAs.
"""

import os
import pathlib
import re
import shutil
import threading
import time
import uuid

CPU = "sys/devices/system/cpu"
EDAC = "sys/devices/system/edac/mc/mc0"
MIN_MHZ, NOMINAL_MHZ, MAX_MHZ = 1200, 2500, 2501
MODEL = "Intel(R) Xeon(R) CPU E5-2640 0 @ 2.50GHz"
KERNEL = "4.18.0-553.el8_10.x86_64"
PORT_COUNTERS = """symbol_error link_error_recovery link_downed port_rcv_errors VL15_dropped port_xmit_wait
    port_rcv_remote_physical_errors port_rcv_switch_relay_errors port_xmit_discards port_rcv_constraint_errors
    port_xmit_constraint_errors local_link_integrity_errors excessive_buffer_overrun_errors port_xmit_data
    port_rcv_data port_xmit_packets port_rcv_packets""".split()
BOOT_TIME = re.search(r"btime (\d+)", pathlib.Path("/proc/stat").read_text())[1]


def _colons(value, digits=16):
    return ":".join(re.findall("....", f"{value:0{digits}x}"))


class Hardware:
    """Builds the tree at `root`. Paths given to its methods are relative to that."""

    def __init__(self, root, name="node01", sockets=2, cores=6):
        self.root = pathlib.Path(root)
        self.name = name
        self.cores = cores
        self.cpus = range(sockets * cores)
        self._mhz = [MAX_MHZ] * len(self.cpus)
        self._load = [0.02] * len(self.cpus)
        self._ticks = [[1000.0, 100000.0] for _ in self.cpus]  # busy, idle
        self._ticked = self._began = time.monotonic()
        self._ranks = {}
        self._lock = threading.Lock()
        self._kernel_lines = 0
        self._write_system()
        for cpu in self.cpus:
            self._write_cpu(cpu)
        self._write_cpuinfo()
        self.set_memory(64 << 20, 60 << 20)
        self.tick()

    def write(self, path, value):
        """Writes one line, in place: a running node has the file mounted, and may hold it open."""
        path = os.path.join(self.root, path)
        data = f"{value}\n".encode()
        try:
            fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(path))
            fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
        os.write(fd, data)
        os.ftruncate(fd, len(data))
        os.close(fd)

    def write_all(self, folder, **files):
        for name, value in files.items():
            self.write(f"{folder}/{name}", value)

    def read(self, path):
        return (self.root / path).read_text().strip()

    def link(self, path, target):
        """Makes `path` a relative symbolic link to the folder `target`, as sysfs does."""
        path, target = self.root / path, self.root / target
        path.parent.mkdir(parents=True, exist_ok=True)
        target.mkdir(parents=True, exist_ok=True)
        path.symlink_to(os.path.relpath(target, path.parent))

    def socket_cpus(self, socket=None):
        return self.cpus if socket is None else self.cpus[socket * self.cores:(socket + 1) * self.cores]

    def set_mhz(self, mhz, socket=None):
        for cpu in self.socket_cpus(socket):
            self._mhz[cpu] = mhz
        self.set_cpufreq("scaling_cur_freq", mhz * 1000, socket)
        self._write_cpuinfo()

    def set_cpufreq(self, name, value, socket=None):
        for cpu in self.socket_cpus(socket):
            self.write(f"{CPU}/cpu{cpu}/cpufreq/{name}", value)

    def set_governor(self, governor, socket=None):
        self.set_cpufreq("scaling_governor", governor, socket)

    def governors(self):
        return [self.read(f"{CPU}/cpu{cpu}/cpufreq/scaling_governor") for cpu in self.cpus]

    def set_load(self, fraction, socket=None, cpus=None):
        """How busy, from 0 to 1, the CPUs are from now on."""
        for cpu in cpus or self.socket_cpus(socket):
            self._load[cpu] = fraction

    def set_memory(self, total_kb, available_kb):
        sizes = {"MemTotal": total_kb, "MemFree": available_kb, "MemAvailable": available_kb, "Buffers": 0,
                 "Cached": 0, "SwapTotal": 0, "SwapFree": 0}
        self.write("proc/meminfo", "\n".join(f"{key + ':':16}{kb:8} kB" for key, kb in sizes.items()))

    def add_rank(self, pid, name, uid, cpu_list):
        """A process that always wants a CPU. Only an agent that takes the tree as its sysroot sees it."""
        self.write(f"proc/{pid}/status", f"Uid:\t{uid}\nCpus_allowed_list:\t{cpu_list}")
        with self._lock:
            self._ranks[pid] = name

    def tick(self):
        """Advances the CPU times to now. Nodes does this for the nodes that it runs."""
        with self._lock:
            elapsed, self._ticked = 100 * (time.monotonic() - self._ticked), time.monotonic()
            for ticks, load in zip(self._ticks, self._load):
                ticks[0] += elapsed * load
                ticks[1] += elapsed * (1 - load)
            rows = [(" ", map(sum, zip(*self._ticks))), *enumerate(self._ticks)]
            lines = [f"cpu{cpu} {int(busy)} 0 0 {int(idle)} 0 0 0 0 0 0" for cpu, (busy, idle) in rows]
            self.write("proc/stat", "\n".join([*lines, "intr 0", "ctxt 0", f"btime {BOOT_TIME}"]))
            self.write("proc/loadavg", f"{sum(self._load):.2f} " * 3 + "1/200 4000")
            self.write("proc/uptime", f"{time.clock_gettime(time.CLOCK_BOOTTIME):.2f} 0.00")
            used = int(20 * (self._ticked - self._began))
            for pid, name in self._ranks.items():
                self.write(f"proc/{pid}/stat", f"{pid} ({name}) R 1 1 1 0 -1 0 0 0 0 0 {used} 0 0 0 20 0 1 0 100")

    def add_pci(self, slot, bridges=(), speed="16.0 GT/s PCIe", lanes=16, **files):
        """Adds a device whose links are whole and have had no error, and returns its folder."""
        pci = "sys/devices/pci0000:40"
        for address in *bridges, slot:
            pci = f"{pci}/{address}"
            self.write_all(pci, current_link_width=lanes, max_link_width=lanes, current_link_speed=speed,
                           max_link_speed=speed)
        self.write_all(pci, **files)
        self.link(f"sys/bus/pci/devices/{slot}", pci)
        return pci

    def set_pcie_errors(self, slot, corrected=0, nonfatal=0, fatal=0):
        self.write_all(f"sys/bus/pci/devices/{slot}", aer_dev_fatal=f"MalfTLP {fatal}\nTOTAL_ERR_FATAL {fatal}",
                       aer_dev_correctable=f"BadTLP {corrected}\nTOTAL_ERR_COR {corrected}",
                       aer_dev_nonfatal=f"TLP {nonfatal}\nTOTAL_ERR_NONFATAL {nonfatal}")

    def log(self, *lines, seconds=None, facility=0):
        """Adds records to the kernel's log, `seconds` after the boot or else now."""
        microseconds = int(1e6 * (time.clock_gettime(time.CLOCK_BOOTTIME) if seconds is None else seconds))
        with open(self.root / "dev/kmsg", "a") as log:
            log.write("".join(f"{facility << 3 | 4},{number},{microseconds},-;{line}\n"
                              for number, line in enumerate(lines, self._kernel_lines)))
        self._kernel_lines += len(lines)

    def set_dimm_errors(self, corrected=0, uncorrected=0, age_seconds=3600):
        """Those of the first DIMM."""
        self.write_all(EDAC, ce_count=corrected, ue_count=uncorrected, seconds_since_reset=age_seconds)
        self.write_all(f"{EDAC}/dimm0", dimm_label="CPU_SrcID#0_Ha#0_Chan#0_DIMM#0", dimm_ce_count=corrected,
                       dimm_ue_count=uncorrected)

    def add_mount(self, path, kind, source, options="rw", own_options="rw"):
        """Lists a mount for an agent that takes the tree as its sysroot, and returns the folder that it tries."""
        folder, table = self.root / path.lstrip("/"), self.root / "proc/self/mountinfo"
        folder.mkdir(parents=True, exist_ok=True)
        lines = table.read_text().splitlines() if table.exists() else []
        escaped = path.replace(" ", "\\040")
        lines.append(f"{20 + len(lines)} 20 0:{len(lines)} / {escaped} {options} - {kind} {source} {own_options}")
        self.write("proc/self/mountinfo", "\n".join(lines))
        return folder

    def add_hca(self, guid, index=0, lid=1, link_layer="InfiniBand", slot=None, bridges=(), board="MT_0000000223"):
        """Adds mlx5_INDEX with one active port, and returns its folder. `bridges` lead from the CPU to its slot."""
        name, slot = f"mlx5_{index}", slot or f"0000:{0x41 + index:02x}:00.0"
        pci = self.add_pci(slot, bridges)
        hca, verbs = f"{pci}/infiniband/{name}", f"{pci}/infiniband_verbs/uverbs{index}"
        self.write_all(pci, vendor="0x15b3", device="0x101b", numa_node=0,
                       **{"class": "0x020700" if link_layer == "InfiniBand" else "0x020000"})
        self.write_all(hca, node_guid=_colons(guid), sys_image_guid=_colons(guid), node_type="1: CA",
                       node_desc=f"{self.name} {name}", fw_ver="20.39.1002", board_id=board,
                       hca_type="MT4123", hw_rev="0x0")
        self.write_all(f"{hca}/ports/1", state="4: ACTIVE", phys_state="5: LinkUp", lid=hex(lid), sm_sl=0,
                       rate="200 Gb/sec (4X HDR)", link_layer=link_layer, sm_lid="0x1", lid_mask_count=0,
                       cap_mask="0xa651e848", **{"gids/0": _colons(0xFE80 << 112 | guid + 1, 32)})
        self.write_all(f"{hca}/ports/1/counters", **dict.fromkeys(PORT_COUNTERS, 0))
        self.write_all(verbs, ibdev=name, abi_version=1, dev=f"231:{192 + index}")
        self.write("sys/class/infiniband_verbs/abi_version", 6)
        self.link(f"sys/class/infiniband/{name}", hca)
        self.link(f"sys/class/infiniband_verbs/uverbs{index}", verbs)
        (self.root / hca / "device").symlink_to(f"../../../{slot}")
        self.link(f"{pci}/driver", "sys/bus/pci/drivers/mlx5_core")
        for module in "ib_core", "ib_uverbs", "mlx5_core", "mlx5_ib":
            self.write_all(f"sys/module/{module}", initstate="live", taint="")
        return f"sys/class/infiniband/{name}"

    def add_virtual_function(self, guid, index, of, slot):
        """Adds mlx5_INDEX as a share of mlx5_OF. It is down, as it is until a guest gets it."""
        hca = self.add_hca(guid, index, 0, self.read(f"sys/class/infiniband/mlx5_{of}/ports/1/link_layer"), slot)
        self.write_all(f"{hca}/device", current_link_width=0, current_link_speed="Unknown")
        card = (self.root / f"sys/class/infiniband/mlx5_{of}/device").resolve()
        (self.root / hca / "device/physfn").symlink_to(f"../{card.name}")
        self.set_link(index, up=False)

    def set_link(self, index, up):
        self.write_all(f"sys/class/infiniband/mlx5_{index}/ports/1", state="4: ACTIVE" if up else "1: DOWN",
                       phys_state="5: LinkUp" if up else "2: Polling")

    def remove_hca(self, index):
        """The card leaves the bus."""
        card = (self.root / f"sys/class/infiniband/mlx5_{index}/device").resolve()
        for link in f"class/infiniband/mlx5_{index}", f"class/infiniband_verbs/uverbs{index}":
            (self.root / "sys" / link).unlink()
        (self.root / "sys/bus/pci/devices" / card.name).unlink()
        shutil.rmtree(card)

    def set_machine(self, product):
        self.write("sys/class/dmi/id/product_name", product)

    def reboot(self):
        """Changes what tells one start from another."""
        self.write("proc/sys/kernel/random/boot_id", uuid.uuid4())
        self._kernel_lines = 1
        self.write("dev/kmsg", f"5,0,0,-;Linux version {KERNEL}")

    def add_interface(self, name, driver, bus="pci", state="up"):
        device = f"sys/devices/{bus}/{name}"
        self.write_all(f"{device}/net/{name}", operstate=state, flags="0x1003" if state == "up" else "0x1002")
        self.link(f"sys/class/net/{name}", f"{device}/net/{name}")
        self.link(f"{device}/net/{name}/device", device)
        self.link(f"{device}/driver", f"sys/bus/{bus}/drivers/{driver}")
        self.link(f"{device}/subsystem", f"sys/bus/{bus}")

    def _write_system(self):
        everything = f"0-{self.cpus[-1]}"
        self.write_all(CPU, online=everything, present=everything, possible=everything, offline="", isolated="")
        self.write_all(f"{CPU}/cpuidle", current_driver="intel_idle", current_governor="menu")
        self.write_all("sys/class/dmi/id", sys_vendor="Example", product_name="Compute 2U", board_name="X9",
                       bios_vendor="Example", bios_version="2.4.1", product_serial=f"SN-{self.name}",
                       product_uuid=uuid.uuid4())
        self.write("sys/module/pcie_aspm/parameters/policy", "[default] performance powersave powersupersave")
        self.write("sys/kernel/mm/transparent_hugepage/enabled", "[always] madvise never")
        self.write_all("sys/class/net/lo", operstate="unknown", flags="0x9")
        self.write("proc/cmdline", f"BOOT_IMAGE=/vmlinuz-{KERNEL} root=UUID={uuid.uuid4()} ro quiet")
        self.write_all("proc/sys/kernel", osrelease=KERNEL, hostname=self.name)
        self.reboot()
        self.set_dimm_errors()
        # Read-only, so that the room on this machine's own disk is not judged.
        self.add_mount("/", "ext4", "/dev/sda2", "ro", "ro")
        self.write("etc/os-release", 'ID="rocky"\nVERSION_ID="8.10"\nPRETTY_NAME="Rocky Linux 8.10"')

    def _write_cpu(self, cpu):
        folder = f"{CPU}/cpu{cpu}"
        socket, core = divmod(cpu, self.cores)
        self.write_all(f"{folder}/topology", physical_package_id=socket, core_id=core, thread_siblings_list=cpu,
                       core_siblings_list=f"{socket * self.cores}-{(socket + 1) * self.cores - 1}")
        self.write_all(f"{folder}/cpufreq", scaling_driver="acpi-cpufreq", scaling_governor="performance",
                       scaling_available_governors="ondemand userspace powersave performance",
                       scaling_cur_freq=MAX_MHZ * 1000, cpuinfo_min_freq=MIN_MHZ * 1000,
                       cpuinfo_max_freq=MAX_MHZ * 1000, scaling_min_freq=MIN_MHZ * 1000,
                       scaling_max_freq=MAX_MHZ * 1000, base_frequency=NOMINAL_MHZ * 1000)
        self.write_all(f"{folder}/thermal_throttle", core_throttle_count=0, package_throttle_count=0)
        if cpu == 0:
            self.write_all(f"{folder}/cpuidle/state0", name="POLL", latency=0, disable=0)
            self.write_all(f"{folder}/cpuidle/state1", name="C1", latency=2, disable=0)
            self.write(f"{folder}/microcode/version", "0x71a")

    def _write_cpuinfo(self):
        self.write("proc/cpuinfo", "\n".join(
            f"processor\t: {cpu}\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 45\n"
            f"model name\t: {MODEL}\nmicrocode\t: 0x71a\ncpu MHz\t\t: {self._mhz[cpu]:.3f}\n"
            f"physical id\t: {cpu // self.cores}\nsiblings\t: {self.cores}\ncore id\t\t: {cpu % self.cores}\n"
            f"cpu cores\t: {self.cores}\nflags\t\t: fpu tsc aperfmperf avx\n" for cpu in self.cpus))
