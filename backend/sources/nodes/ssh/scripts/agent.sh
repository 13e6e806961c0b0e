#!/bin/sh
# Runs agent.awk, the agent for nodes on which the compiled one cannot run. It follows bootstrap.sh.

# run_agent AWK_PROGRAM
run_agent() {
    if ! command -v awk >/dev/null; then
        echo "the compiled agent cannot run here, and there is no awk" >&2
        exit 127
    fi
    mark started
    while read -r type FABTOP_SETTINGS || exit; do
        [ "$type" = settings ] && break
    done
    export FABTOP_SETTINGS LC_ALL=C
    # The end of the input ends the whole process group, a sleep in progress included.
    exec 3<&0
    {
        cat <&3
        kill 0
    } >/dev/null 2>&1 &
    exec nice -n 10 awk -v name=fabtop-agent -v own_pid=$$ -v machine="$(uname -m)" \
        -v ticks_per_second="$(getconf CLK_TCK 2>/dev/null || echo 100)" "$1" </dev/null 3<&-
}
