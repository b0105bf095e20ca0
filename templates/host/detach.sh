# shellcheck shell=bash disable=SC2154 # sparklab sets the variables
#
# Runs $job_script detached from the connection, waits for it, and passes its answer on. The job
# holds its lock for as long as it runs.

job=$state/jobs/$job_name

# One job may wait for another, so all are watched.
# shellcheck disable=SC2034 # for watch_work
wait_for_job() {
    local turn=0 busy='' progress=starting file pids content
    until flock -w 0.5 8; do
        pids=()
        for file in "$state"/jobs/*.pid; do ! read_file "$file" || pids+=("$content"); done
        watch_work "${pids[@]}"
        [[ $progress == stuck ]] || say tick "waiting for a job that goes on there"
    done
}

start_job() {
    printf '%s' "$job_script" >"$job.sh" && : >"$job.out" || return
    # shellcheck disable=SC2016 # for the inner shell
    setsid -f sh -c 'printf $$ >"$1.pid"; bash --norc "$1.sh"; rm -f "$1.pid"' sh "$job" >"$job.out" 2>"$job.err" 3>&-
    # The job has the locked file open now, so this script must wait on an opening of its own.
    exec 8>>"$job.lock"
    wait_for_job
}

mkdir -p "$state" || give_up "cannot create $state"
umask 077
if ! mkdir -p "$state/jobs" || ! exec 8>>"$job.lock"; then
    give_up "cannot write in $state: is the disk full or read-only?"
fi
answered=''
if ! flock -n 8; then
    read_file "$job.sh" && [[ $content == "$job_script" ]] && answered=yes
    wait_for_job
fi
# Another command that waited for the same job may have taken its answer.
[[ -n $answered && -e $job.out ]] || start_job || give_up "cannot write in $state: is the disk full?"
grep -av '^sparklab:tick' "$job.out"
tail -n 3 "$job.err" >&2
rm -f "$job.sh" "$job.out" "$job.err"
