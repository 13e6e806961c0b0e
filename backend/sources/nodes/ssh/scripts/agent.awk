# A small agent in POSIX awk: CPUs, memory, HCA ports and logins, in the words of agent/protocol.h.
# Files are read through grep, because a read that fails is fatal in some awks, and sysfs has many of those.

function encode(text) {
    gsub(/%/, "%25", text)
    gsub(/ /, "%20", text)
    gsub(/[\001-\037\177]/, "?", text)
    return text
}

function hex(text,    i, value) {
    sub(/^0x/, "", text)
    for (i = 1; i <= length(text); i++)
        value = value * 16 + index("0123456789abcdef", tolower(substr(text, i, 1))) - 1
    return value
}

function decode(text,    out, at) {
    while ((at = index(text, "%"))) {
        out = out substr(text, 1, at - 1) sprintf("%c", hex(substr(text, at + 1, 2)))
        text = substr(text, at + 3)
    }
    return out text
}

function quote(text) {
    gsub(/["$`\\]/, "\\\\&", text)
    return "\"" text "\""
}

# Users choose some values, and the console drops an agent for one line that is too long.
function word(key, value) {
    return " " key "=" encode(substr(value, 1, 256))
}

function whole(key, value) {
    return word(key, value == "" ? "" : sprintf("%.0f", value))
}

function percent(key, part, total) {
    return word(key, total > 0 && part >= 0 ? sprintf("%.1f", 100 * part / total) : "")
}

# Runs commands that print "PATH:LINE". Fills file[PATH], with a newline after each line but the last.
function gather(commands,    line, at, path) {
    split("", file)
    commands = "echo now:$(date +%s); cd " quote(root "/") " && { " commands "; } 2>/dev/null"
    while ((commands | getline line) > 0) {
        at = index(line, ":")
        path = substr(line, 1, at - 1)
        line = (path in file ? file[path] "\n" : "") substr(line, at + 1)
        file[path] = line
    }
    close(commands)
    now = file["now"] + 0
}

function content(path) {
    return path in file ? file[path] : ""
}

# Fills clock[CPU] and package[CPU] from cpuinfo, which serves where sysfs says nothing.
function read_cpuinfo(    lines, count, i, part, cpu) {
    count = split(content("proc/cpuinfo"), lines, "\n")
    for (i = 1; i <= count; i++) {
        split(lines[i], part, /[ \t]*: */)
        if (part[1] == "processor")
            cpu = part[2] + 0
        else if (part[1] == "physical id")
            package[cpu] = part[2] + 0
        else if (part[2] + 0 > 0)
            clock[cpu] = part[2] + 0
    }
}

function add_cpu(cpu, busy, total,    folder, id, mhz, governor) {
    folder = "sys/devices/system/cpu/cpu" cpu
    if (content(folder "/online") == "0")
        return
    id = content(folder "/topology/physical_package_id")
    id = id != "" ? id + 0 : package[cpu] + 0
    id = id < 0 ? 0 : id
    cpus[id]++
    if (cpu in last_total) {
        busy_ticks[id] += busy - last_busy[cpu]
        total_ticks[id] += total - last_total[cpu]
    }
    last_busy[cpu] = busy
    last_total[cpu] = total
    governor = content(folder "/cpufreq/scaling_governor")
    if (governor != "" && !index("," governors[id] ",", "," governor ","))
        governors[id] = governors[id] (governors[id] == "" ? "" : ",") governor
    mhz = content(folder "/cpufreq/scaling_cur_freq") / 1000
    has_cpufreq = has_cpufreq || mhz
    if (!(mhz = mhz ? mhz : clock[cpu]))
        return
    slowest[id] = !clocked[id] || mhz < slowest[id] ? mhz : slowest[id]
    fastest[id] = mhz > fastest[id] ? mhz : fastest[id]
    mhz_sum[id] += mhz
    clocked[id]++
}

function add_cpus(    lines, count, i, tick, path, busy, total) {
    count = split(content("proc/stat"), lines, "\n")
    for (i = 1; i <= count; i++) {
        split(lines[i], tick, " ")
        if (tick[1] ~ /^cpu[0-9]/) {
            path = substr(tick[1], 4)
            busy[path] = tick[2] + tick[3] + tick[4] + tick[7] + tick[8] + tick[9]
            total[path] = busy[path] + tick[5] + tick[6]
        } else if (tick[1] == "btime") {
            boot_time = tick[2]
        }
    }
    # A capture may lack /proc/stat.
    for (path in file) {
        if (!count && sub(/\/topology\/physical_package_id$/, "", path) && sub(/.*cpu/, "", path))
            busy[path] = total[path] = 0
    }
    for (path in total)
        add_cpu(path + 0, busy[path], total[path])
}

function memory_bytes(name,    text) {
    text = content("proc/meminfo")
    return match(text, name ": *[0-9]+") ? substr(text, RSTART + length(name) + 1, RLENGTH) * 1024 : ""
}

function report_cpus(    id, all_cpus, all_clocked, all_mhz, all_busy, all_ticks, total, available) {
    gather("grep -H -e ^cpu -e ^btime -e ^Mem proc/stat proc/meminfo; c=sys/devices/system/cpu/cpu; " \
           "grep -H . $c*/online $c*/topology/physical_package_id $c*/cpufreq/scaling_cur_freq " \
           "$c*/cpufreq/scaling_governor" \
           (has_cpufreq ? "" : "; grep -H -e ^processor -e ^physical -e ^cpu.MHz -e ^clock proc/cpuinfo"))
    split("", cpus); split("", clocked); split("", mhz_sum); split("", slowest); split("", fastest)
    split("", busy_ticks); split("", total_ticks); split("", governors); split("", clock)
    read_cpuinfo()
    add_cpus()
    print "begin type=socket"
    for (id in cpus) {
        print "socket" word("id", id) word("cpus", cpus[id]) word("governor", governors[id]) \
              whole("mhz_min", slowest[id]) whole("mhz_max", fastest[id]) \
              whole("mhz_mean", clocked[id] ? mhz_sum[id] / clocked[id] : "") \
              percent("load_percent", busy_ticks[id], total_ticks[id])
        all_cpus += cpus[id]; all_clocked += clocked[id]; all_mhz += mhz_sum[id]
        all_busy += busy_ticks[id]; all_ticks += total_ticks[id]
    }
    print "end type=socket"
    total = memory_bytes("MemTotal")
    available = memory_bytes("MemAvailable")
    print "node" whole("cpus", all_cpus) whole("mhz_mean", all_clocked ? all_mhz / all_clocked : "") \
          percent("load_percent", all_busy, all_ticks) whole("memory_total_bytes", total) \
          whole("memory_used_bytes", available == "" ? "" : total - available) whole("boot_time", boot_time)
}

# "4: ACTIVE", "5: LinkUp" and "200 Gb/sec (4X HDR)"
function report_port(folder, hca, number,    state, physical, rate, count, lid) {
    state = tolower(content(folder "/state"))
    physical = content(folder "/phys_state")
    sub(/^[0-9]*: /, "", state)
    sub(/^[0-9]*: /, "", physical)
    count = state == "down" ? 0 : split(content(folder "/rate"), rate, /[ ()]+/)
    lid = content(folder "/lid")
    print "port" word("hca", hca) word("port", number) word("physical_state", physical) \
          word("state", state ~ /^(down|init|armed|active)$/ ? state : "") \
          word("link_layer", content(folder "/link_layer")) word("width", count ? tolower(rate[3]) : "") \
          word("speed", !count ? "" : rate[4] == "" ? "SDR" : rate[4]) word("rate_gbps", count ? rate[1] : "") \
          whole("lid", lid == "" ? "" : hex(lid))
}

function report_hcas(    path, part, folder, ports) {
    print "begin type=hca\nbegin type=port"
    for (path in file) {
        if (split(path, part, "/") == 7 && part[7] == "state")
            ports[path] = part[4]
    }
    for (path in ports) {
        split(path, part, "/")
        folder = "sys/class/infiniband/" part[4]
        print "hca" word("name", part[4]) word("guid", content(folder "/node_guid")) \
              word("firmware", content(folder "/fw_ver")) word("board_id", content(folder "/board_id"))
        report_port(folder "/ports/" part[6], part[4], part[6])
    }
    print "end type=port\nend type=hca"
}

# A process chooses its own name, so its fields start after the last bracket.
function read_processes(    path, text, pid, field) {
    gather("echo proc/[0-9]*/stat | xargs grep -aH .")
    split("", parent); split("", program); split("", used); split("", fields); split("", leader)
    for (path in file) {
        text = file[path]
        if (path == "now" || !match(text, /\) [^)]*$/))
            continue
        pid = substr(path, 6) + 0
        fields[pid] = substr(text, RSTART + 2)
        text = substr(text, 1, RSTART - 1)
        program[pid] = substr(text, index(text, "(") + 1)
        split(fields[pid], field, " ")
        parent[pid] = field[2]
        used[pid] = field[12] + field[13] + field[14] + field[15]
        if (field[4] == pid && field[1] != "Z")
            leader[pid] = 1
    }
}

function is_mosh(pid) {
    return pid in program && program[pid] == "mosh-server"
}

function is_sshd(pid) {
    return pid in program && program[pid] ~ /^(hpn|gsi)?sshd(-session)?$/
}

function login_above(pid,    depth) {
    for (depth = 0; pid in parent && depth < 64; depth++) {
        if (pid in leader && !is_sshd(pid) && (is_sshd(parent[pid]) || is_mosh(parent[pid])))
            return pid
        pid = parent[pid]
    }
    return 0
}

function describe_login(pid, ticks,    field, user, origin, major, key) {
    user = content("proc/" parent[pid] "/cmdline")
    if (!sub(/^[a-z]*sshd(-session)?: /, "", user) || !sub(/@[^@]*$/, "", user))
        user = ""
    split(content("proc/" pid "/environ"), origin, /[= ]/)
    split(fields[pid], field, " ")
    major = int(field[5] / 256) % 4096
    tty[pid] = major >= 136 && major <= 143 ? "pts/" (field[5] % 256 + int(field[5] / 1048576) * 256) : ""
    key = pid " " field[20]
    login[pid] = word("user", user) word("tty", tty[pid]) word("origin", origin[2]) \
                 word("command", field[6] in program ? program[field[6]] : program[pid]) \
                 whole("login_time", boot_time ? boot_time + field[20] / ticks_per_second : "") \
                 percent("cpu_percent", ticks - last_used[key], key in last_scan ? \
                         (now > last_scan[key] ? now - last_scan[key] : delay) * ticks_per_second : 0)
    if (key in last_scan ? ticks > last_used[key] : tty[pid] == "")
        computed[pid] = now
    else if (!(key in last_scan))
        computed[pid] = 0
    last_used[key] = ticks
    last_scan[key] = now
}

function forget_ended_logins(    key, part) {
    for (key in last_scan) {
        split(key, part, " ")
        if (!(part[1] in login)) {
            delete last_scan[key]; delete last_used[key]; delete computed[part[1]]; delete tty[part[1]]
        }
    }
}

function scan_logins(    pid, top, ticks, own, titles, environments) {
    read_processes()
    for (pid in parent) {
        if ((top = login_above(pid)))
            ticks[top] += used[pid]
        if (pid == own_pid || program[pid] == name)
            own[top] = 1
    }
    for (pid in ticks) {
        titles = titles " proc/" parent[pid] "/cmdline"
        # A process that waits for a dead mount may keep these two locked.
        if (fields[pid] !~ /^D/) {
            titles = titles " proc/" pid "/cmdline"
            environments = environments " proc/" pid "/environ"
        }
    }
    gather("t=; command -v timeout >/dev/null && t=\"timeout -s KILL 1\"; " \
           "$t grep -aH . /dev/null" titles " | tr \"\\000\" \" \"; " \
           "$t grep -azH ^SSH_CLIENT= /dev/null" environments " | tr \"\\n\\000\" \" \\n\"")
    split("", login)
    for (pid in ticks) {
        if (!(pid in own) && !index(substr(content("proc/" pid "/cmdline"), 1, 200), name))
            describe_login(pid, ticks[pid])
    }
    forget_ended_logins()
}

# A terminal's access time is its last input, and its modification time its last output.
function report_logins(times,    pid, time) {
    print "begin type=session"
    for (pid in login) {
        split(tty[pid] in times ? times[tty[pid]] : "", time, " ")
        print "session" word("pid", pid) login[pid] word("input_time", tty[pid] == "" ? "-" : time[1]) \
              whole("work_time", computed[pid] > time[2] + 0 ? computed[pid] : time[2])
    }
    print "end type=session"
}

function report(number,    path, times, changed, count) {
    if (number < 3 || now - cpus_read >= cpu_period) {
        report_cpus()
        cpus_read = now
    }
    gather("h=sys/class/infiniband/*; p=$h/ports/*; grep -H . $h/node_guid $h/fw_ver $h/board_id " \
           "$p/state $p/phys_state $p/rate $p/link_layer $p/lid; stat -c \"%n:%X %Y\" dev/pts/[0-9]*")
    report_hcas()
    for (path in file) {
        if (path ~ /^dev\//) {
            times[substr(path, 5)] = file[path]
            changed = changed || !(path in terminals)
            count++
        }
    }
    changed = changed || count != terminal_count
    terminal_count = count
    split("", terminals)
    for (path in times)
        terminals["dev/" path] = 1
    # A terminal appears just before its shell, so a change is followed by one more scan.
    scans_due = changed || number == 1 ? 2 : now - scanned >= 30 && !scans_due ? 1 : scans_due
    if (scans_due) {
        scan_logins()
        scanned = now
        scans_due--
    }
    # Only a second scan tells a silent computation from an idle login.
    if (number > 1)
        report_logins(times)
    print "sample" whole("time", now) (number == 2 ? "\nsettled" : "")
    fflush()
}

BEGIN {
    for (i = split(ENVIRON["FABTOP_SETTINGS"], words, " "); i > 0; i--)
        setting[substr(words[i], 1, index(words[i], "=") - 1)] = substr(words[i], index(words[i], "=") + 1)
    root = setting["sysroot"] != "" ? decode(setting["sysroot"]) : ENVIRON["FABTOP_SYSROOT"]
    delay = setting["delay"] > 0 ? setting["delay"] + 0 : 2
    # On many x86 kernels, reading a frequency interrupts the core.
    cpu_period = machine ~ /86/ && root == "" && delay < 10 ? 10 : 0
    gather(":")
    print "hello version=1 agent=sh" whole("time", now)
    print "node" word("agent.lacks", "passive checks, slow sockets, cores, port counters, GPUs, the kernel log, " \
                      "memory errors, PCIe, mounts, RoCE, actions and probes") \
          word("agent.sysroot", root != "" ? 1 : 0) word("agent.period_seconds", cpu_period ? cpu_period : "")
    for (number = 1;; number++) {
        report(number)
        pause = number == 1 && delay > 1 ? 1 : delay
        if (system("sleep " pause " 2>/dev/null || sleep " int(pause + 0.999)))
            exit
    }
}
