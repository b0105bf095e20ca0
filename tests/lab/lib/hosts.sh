# shellcheck shell=bash disable=SC2154 # lab sets the variables
# Power and commands. The "switch" is the hidden host whose namespaces hold the bridges, the disks
# and every other host's processes: when it ends, the kernel takes the whole lab away.

# Leaves the pid of the host's init in $pid.
is_running() {
    local started stat
    { read -r pid started <"$state/hosts/$1/init" && read -ra stat <"/proc/$pid/stat"; } \
        2>/dev/null && [[ ${stat[21]} == "$started" && ${stat[2]} != Z ]]
}

is_off() {
    ! is_running "$1"
}

# exec_on HOST FOLDER COMMAND...
exec_on() {
    is_running "$1" || die "$1 is off; boot it with 'lab start $1'"
    exec nsenter --target "$pid" --mount --uts --ipc --net --pid \
        env -i --default-signal -C "$2" PATH="$PATH" HOME=/root USER=root LOGNAME=root \
        LANG=C.UTF-8 TERM="${TERM:-dumb}" "${@:3}"
}

on() (
    exec_on "$1" / "${@:2}"
)

# launch HOST COMMAND...: starts an init, which says "ready" once it is.
launch() {
    local log=$state/hosts/$1/boot.log answer=
    read -r answer < <(cd / && exec setsid env -i --default-signal "${@:2}" </dev/null 2>"$log") ||
        true
    [[ $answer == ready ]] || die "$1 did not boot: $(<"$log")"
}

start_switch() {
    mkdir -p "$state/hosts/switch" "$state/disks"
    launch switch unshare --mount --net --pid --fork "$here/boot" "$state" switch "$owner"
}

power_on() {
    is_off "$1" || return 0
    is_running switch
    launch "$1" nsenter --target "$pid" --mount --pid \
        unshare --mount --uts --ipc --net --pid --fork "$here/boot" "$state" "$1" "$pid"
}

kill_init() {
    is_running "$1" || return 0
    kill -KILL "$pid"
    wait_for is_off "$1" || die "$1 (pid $pid) does not end"
}

# The cables go first, so that peers hear no goodbye from the dying processes.
power_off() {
    local i addresses
    is_running "$1" || return 0
    read -ra addresses <"$state/hosts/$1/addresses"
    is_running switch
    for i in "${!addresses[@]}"; do
        nsenter --target "$pid" --net ip link delete "$1-$i"
    done
    kill_init "$1"
}
