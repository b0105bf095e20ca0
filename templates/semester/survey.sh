# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Looks at a lab that exists already. Only change_owners changes anything.

# In hexadecimal, so that every byte arrives as it is. The file's name ends it.
send_exports_file() {
    local line
    [[ -f $1 ]] || return 0
    (($(stat -L -c %s -- "$1") <= 1048576)) || { fact oversized "$1" && return; }
    od -An -v -tx1 -w256 -- "$1" | tr -d ' ' | while read -r line; do fact bytes "$line"; done ||
        give_up "cannot read $1"
    fact file "$1"
}

send_exports() {
    local file
    if [[ -n $exports_file ]]; then
        send_exports_file "$exports_file"
    else
        for file in /etc/exports /etc/exports.d/!(sparklab).exports; do
            send_exports_file "$file"
        done
    fi
    say end ''
}

# For each line of $paths, the fact `folder`: UID REAL-PATH, or a dash. An `objection` may follow it.
describe_folders() {
    local path
    while IFS= read -r path; do
        if [[ -d $path ]]; then
            fact folder "$(stat -L -c %u -- "$path") $(realpath -e -- "$path")"
            if would_lock_out "$path" || lacks_acls "$path"; then fact objection "$objection"; fi
        else
            fact folder "-"
        fi
    done <<<"$paths"
    say end ''
}

# Unlike `stat -c %m`, this names a bind mount by the place where it is mounted.
mount_point_of() {
    local path=$1
    while [[ -n $path ]] && ! mountpoint -q -- "$path"; do path=${path%/*}; done
    printf '%s' "${path:-/}"
}

describe_homes() {
    local real
    if [[ -d $homes ]] && real=$(realpath -e -- "$homes"); then
        fact folder "$real"
        ! would_lock_out "$homes" || fact objection "$objection"
        fact mount_point "$(mount_point_of "$real")"
        fact owner "$(stat -c %u -- "$real")"
        [[ ! -d $present_homes || $present_homes -ef $real || -z $(ls -- "$present_homes") ]] ||
            fact elsewhere "$present_homes"
        perl -e "$homes_program" "$real" >&3 || give_up "cannot read $homes"
    fi
    say end ''
}

# Each line of $owners is NAME OLD-UID NEW-UID.
change_owners() {
    local name old new output
    while read -r name old new; do
        [[ -n $name ]] || continue
        output=$(perl -e "$chown_program" "$homes/$name" "$old" "$new" 2>&1 >&3) ||
            give_up "${output:0:400}"
    done <<<"$owners"
    say end ''
}
