# shellcheck shell=bash disable=SC2154 # sparklab sets the variables
#
# Runs reown.pl. Where the filesystem is away, finding no files must not pass for success.

! filesystem_is_away || give_up "$away is not mounted"
# One handle is open for each level of the tree.
ulimit -n "$(ulimit -Hn)"
patiently 0 perl -e "$reown_program" "${has_acls-}" < <(printf '%s\n' "$changes" "$paths") || problem "$output"
say end ''
