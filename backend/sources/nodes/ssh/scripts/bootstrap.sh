#!/bin/sh
# Starts an agent on a node. The console sends this to `sh -s`, then a line that calls one of the start_
# functions, and sends nothing more until it reads a marker: a shell may read ahead of the line that it runs.

# The login's own PATH may start with a dead mount. The agent gets it back, for the site's checks.
login_path=$PATH
PATH=/usr/bin:/bin:$PATH

# The empty line ends whatever a login script printed.
mark() {
    printf '\nfabtop-%s\n' "$*"
}

# open_nameless BYTES
# Leaves an empty, nameless, executable file open for writing on 3 and for reading on 4. It loses its name
# before the first byte arrives, so that nothing stays behind however the connection ends.
open_nameless() {
    for folder in /dev/shm "${XDG_RUNTIME_DIR:-}" "${TMPDIR:-}" /tmp /var/tmp /run "${HOME:-}"; do
        if [ ! -d "$folder" ] || [ ! -w "$folder" ]; then
            continue
        fi
        file=$(mktemp "$folder/fabtop-agent.XXXXXX" 2>/dev/null) || continue
        # On a noexec mount no file passes -x.
        if chmod 700 "$file" && [ -x "$file" ]; then
            exec 3>"$file"
            exec 4<"$file"
            rm -f "$file"
            # A full folder is passed over. Opening the file again empties it.
            if head -c "$1" /dev/zero >&3 2>/dev/null; then
                exec 3>/proc/self/fd/4
                return 0
            fi
        fi
        rm -f "$file"
    done
    return 1
}

# start_pushed MACHINE BYTES [MACHINE BYTES]...
start_pushed() {
    machine=$(uname -m)
    while [ $# -gt 0 ] && [ "$1" != "$machine" ]; do
        shift 2
    done
    if [ $# -eq 0 ]; then
        mark other-machine
        return
    fi
    if ! open_nameless "$2"; then
        mark no-folder
        return
    fi
    mark send-program "$1"
    head -c "$2" >&3 || exit
    exec 3>&-
    mark started
    PATH=$login_path
    exec /proc/self/fd/4
}

# start_installed PATH
# Nodes of several architectures may share one folder, so PATH-MACHINE comes first.
start_installed() {
    machine=$(uname -m)
    PATH=$login_path
    if command -v "$1-$machine" >/dev/null; then
        set -- "$1-$machine"
    fi
    if ! command -v "$1" >/dev/null; then
        echo "agent_path $1 is not installed here" >&2
        exit 127
    fi
    mark started
    exec "$1"
}
