# shellcheck shell=bash disable=SC2034 # the site's template reads the variables
#
# Precedes a template that the site overrides. It may be a copy from 0.1.0, which had other names.

# Each name calls the other, until a template defines one of them.
same_function() {
    declare -F "$1" >/dev/null || eval "$1() { $2 \"\$@\"; }"
    declare -F "$2" >/dev/null || eval "$2() { $1 \"\$@\"; }"
}

for names in owe=mark_pending is_owed=is_pending settle=clear_pending clerk=file_op \
    converge_and_keep_verdict=converge_and_save_check task_seal=task_begin_last_copy; do
    same_function "${names%=*}" "${names#*=}"
done
for part in admins automounter exports filesystem gds gpus link_counters links mounts nfs_counters nfsd qos routes; do
    same_function "survey_$part" "facts_$part"
done
declare -n clerk_program=file_helper_program seals_program=checksums_program sssd_trouble=sssd_error
