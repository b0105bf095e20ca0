# shellcheck shell=bash disable=SC2154 # sparklab sets the variables
#
# Tells the real path of a folder, if there is one, and why it cannot be exported.

[[ ! -d $path ]] || fact folder "$(realpath -e -- "$path")"
if would_lock_out "$path" || { [[ -d $path ]] && lacks_acls "$path"; }; then fact objection "$objection"; fi
say end ''
