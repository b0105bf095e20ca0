# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Who has work on this node: the uids with processes, and those with files in their scratch.

report_work() {
    local uids uid entry
    uids=$(ps -eo stat=,ruid=,euid= | awk '$1 !~ /^Z/ { print $2; print $3 }' | sort -u) ||
        give_up "cannot list the processes"
    for uid in $uids; do fact processes "$uid"; done
    if [[ -n $with_scratch ]] && is_local_folder "$scratch"; then
        while IFS= read -r -d '' entry; do
            # A folder that cannot be searched may hold anything.
            patiently 10 find "${entry#* }" -xdev ! -type d -print -quit && [[ -z $output ]] ||
                fact scratch "${entry%% *}"
        done < <(find "$scratch/" -mindepth 1 -maxdepth 1 ! -uid 0 ! -empty -printf '%U %p\0')
    fi
    say end ''
}
