# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Looks at a lab that exists already. Only change_owners changes anything.

# In hexadecimal, so that every byte arrives as it is.
send_exports_file() {
    local line
    [[ -f $1 && -r $1 ]] || { say fact "missing $1" && return; }
    (($(stat -L -c %s -- "$1") <= 1048576)) || { say fact "oversized $1" && return; }
    say fact "exports file $1"
    od -An -v -tx1 -w1024 -- "$1" | tr -d ' ' | while read -r line; do say fact "exports $line"; done ||
        give_up "cannot read $1"
}

send_exports() {
    local file
    if [[ -n $exports_file ]]; then
        send_exports_file "$exports_file"
    else
        for file in /etc/exports /etc/exports.d/!(sparklab).exports; do
            [[ ! -e $file ]] || send_exports_file "$file"
        done
    fi
    say end ''
}

# One fact for each line of $paths: UID GID MODE REAL-PATH, or a dash.
describe_folders() {
    local path
    while IFS= read -r path; do
        if [[ -d $path ]]; then
            say fact "folder $(stat -L -c '%u %g %a' -- "$path") $(realpath -e -- "$path")"
        else
            say fact "folder -"
        fi
    done <<<"$paths"
    say end ''
}

describe_homes() {
    local real
    if [[ -d $homes ]] && real=$(realpath -e -- "$homes"); then
        say fact "folder $real"
        say fact "top $(stat -c '%u %a' -- "$real")"
        [[ ! -d $present_homes || $present_homes -ef $real || -z $(ls -- "$present_homes") ]] ||
            say fact "elsewhere $present_homes"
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
