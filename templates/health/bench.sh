# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The steps of a benchmark. Whatever one starts runs under `supervise`, which ends it when the run
# ends or the connection breaks, so nothing outlives a sparklab that was killed for long.

work=/run/sparklab-bench/$role
local_folder=$scratch/.sparklab-bench
action=apply

now_ms() { now=$((${EPOCHREALTIME/./} / 1000)); }
# Sleeps without starting a process, which would disturb the measurement.
nap() { read -r -t "$1" -u 7 || :; }

# supervise NAME SECONDS COMMAND...: removing $work/NAME asks the command to finish.
supervise() {
    local token=$work/$1 deadline=$((SECONDS + $2)) child asked=''
    : >"$token" || return
    "${@:3}" >"$token.log" 2>&1 3>&- 7>&- &
    child=$!
    echo "$child" >"$token.pid"
    while kill -0 "$child" 2>/dev/null; do
        if [[ ! -e $work/running ]] || ((SECONDS > deadline)) || ! say tick '' 2>/dev/null; then
            kill -KILL "$child"
            echo "it hung, and was killed" >>"$token.log"
            return 1
        elif [[ ! -e $token && -z $asked ]]; then
            asked=yes
            kill -TERM "$child"
        fi
        nap 0.1
    done
    wait "$child"
}

# detach NAME SECONDS COMMAND...: the same in the background. The status goes into NAME.status.
detach() {
    rm -f "$work/$1".{pid,status}
    (
        supervise "$@"
        echo "$?" >"$work/$1.status"
    ) >/dev/null 2>&1 3>/dev/null &
}

# Takes the lock that `stop_work` waits for. The tools inherit it.
join_work() {
    if [[ ! -e $work/running ]] || ! exec 8>>"$work/lock" || ! flock -s 8; then
        give_up "the benchmark's state is gone: has it rebooted?"
    fi
}

is_mounted() { read_file /proc/self/mounts && [[ $content == *" $work/mnt "* ]]; }

stop_work() {
    [[ -d $work ]] || return 0
    rm -f "$work/running"
    patiently 20 flock "$work/lock" true
    ! is_mounted || patiently 20 umount -ci "$work/mnt" ||
        attempt "unmount $work/mnt" umount -cil "$work/mnt" || return
    [[ ! -d $work/mnt ]] || rmdir "$work/mnt"
    rm -f "$work"/*
    rmdir "$work" "${work%/*}" 2>/dev/null || :
}

start_work() {
    stop_work && mkdir -p "${work%/*}" && mkdir -m 700 "$work" && : >"$work/running" ||
        give_up "cannot prepare $work"
}

# report_room FOLDER: of the filesystem that it is on, or would be.
report_room() {
    local folder=$1
    until [[ -e $folder ]]; do
        folder=${folder%/*}
        folder=${folder:-/}
    done
    fact room "$(stat -f -c 'block=%S free=%a' -- "$folder")"
}

# answer FILE: the tool's own JSON follows a line of its own.
answer() {
    say result ''
    cat -- "$1" >&3
    echo >&3
}

tool_failed() { give_up "$1 failed: $(tail -n 3 "$work/$2.log" | cut -c 1-300)"; }

bench_look() {
    local uid login
    while read -r uid login; do
        fact process "uid=$uid text=$login"
    done < <(ps -e -o ruid= -o ruser:256= | sort -un)
    if ! has nvidia-smi; then
        :
    elif bounded 20 nvidia-smi --query-compute-apps=process_name --format=csv,noheader; then
        each_line gpu_process
    else
        fact gpu_unknown "status=$?"
    fi
    facts_links
    report_room "$scratch"
}

bench_look_server() { report_room "$path"; }

bench_prepare() {
    has fio || install_packages fio || give_up "it has no fio"
    [[ -z $wants_iperf ]] || has iperf3 || install_packages iperf3
    start_work
    mkdir "$work/mnt" && attempt "mount $source" mount -t nfs4 -o "$options,retry=0" "$source" "$work/mnt" || return
    perl -e "$mounts_program" probe 1 " $target " | grep -F "point=$work/mnt " >&3
}

is_listening() { [[ -n $(ss -Hltn src "[$1]:$port") || -e $work/iperf-$1.status ]]; }

bench_serve_iperf() {
    local address
    has iperf3 || install_packages iperf3 || give_up "it has no iperf3"
    start_work
    join_work
    for address in $addresses; do
        ! is_listening "$address" || give_up "port $port is in use; set bench.iperf_port"
        detach "iperf-$address" "$limit" iperf3 --server --bind "$address" --port "$port"
        wait_until 30 is_listening "$address" && [[ ! -e $work/iperf-$address.status ]] ||
            tool_failed iperf3 "iperf-$address"
    done
}

bench_iperf() {
    has iperf3 || give_up "it has no iperf3"
    join_work
    supervise iperf "$limit" iperf3 --client "$target" --port "$port" --reverse --parallel "$streams" \
        --time "$seconds" --interval 0 --connect-timeout 10000 --json
    answer "$work/iperf.log"
}

# Leaves the command in $fio.
write_job() {
    local folder=$work/mnt
    join_work
    if [[ -n $is_local ]]; then
        folder=$local_folder
        [[ -d $folder && -O $folder && ! -L $folder ]] || { mkdir -p "$scratch" && mkdir -m 700 "$folder"; } ||
            give_up "cannot create $folder"
    elif ! is_mounted; then
        give_up "the scratch export is no longer mounted"
    fi
    printf '%s' "$job" >"$work/job.fio" || give_up "cannot write in $work"
    fio=(env -C "$folder" fio --output-format=json+ "--output=$work/fio.json" "$work/job.fio")
}

bench_fio() {
    local rest
    write_job
    while now_ms && ((rest = start_at - now, rest > 0)); do
        printf -v rest '0.%03d' $((rest > 500 ? 500 : rest))
        say tick '' && [[ -e $work/running ]] || exit
        nap "$rest"
    done
    fact launch "at=$now"
    supervise fio "$limit" "${fio[@]}" || tool_failed fio fio
    answer "$work/fio.json"
}

fio_is_at_work() {
    [[ -e $work/fio.status ]] ||
        { [[ -s $work/fio.pid ]] && [[ $(readlink "/proc/$(<"$work/fio.pid")"/fd/* /) == *"$work/mnt/"* ]]; }
}

bench_start_fio() {
    write_job
    detach fio "$limit" "${fio[@]}"
    wait_until 120 fio_is_at_work && [[ ! -e $work/fio.status ]] || tool_failed fio fio
}

bench_finish_fio() {
    [[ ! -e $work/fio.status ]] || tool_failed fio fio
    rm -f "$work/fio"
    wait_until 240 test -s "$work/fio.status" || give_up "I/O has not resumed after four minutes"
    answer "$work/fio.json"
}

bench_stop() { stop_work; }

bench_clean() {
    stop_work
    [[ ! -d $local_folder || -L $local_folder ]] || attempt "remove $local_folder" rm -rf -- "$local_folder"
}

# Only the benchmark's own files go, whatever else someone has put there.
bench_clean_server() {
    stop_work
    local files=("$path"/bench-@(data.+([0-9])|model))
    ((${#files[@]} == 0)) || patiently 1800 rm -f -- "${files[@]}" || give_up "cannot empty $path: $output"
    [[ ! -d $path ]] || rmdir -- "$path" 2>/dev/null || note "$path holds other files, and is kept"
}

bench() {
    exec 7<> <(:)
    now_ms
    fact clock "began=$now"
    "bench_$1"
    now_ms
    fact clock_end "ended=$now"
    say end ''
}
