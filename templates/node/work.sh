# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Who has work on this node: the uids with processes, and those with files in their scratch.

report_work() {
    local uids uid entry
    # A user's service manager outlasts the login, and is no work by itself.
    uids=$(ps -eo stat=,ruid=,euid=,comm= |
        awk '$1 !~ /^Z/ && $4 != "systemd" && $4 != "(sd-pam)" { print $2; print $3 }' | sort -u) ||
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
