# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# What users find at a login: variables that point at scratch, and ids for rootless containers.

# A node that is in order needs nothing below.

# merge_subids FILE LINES: prints the file with these in place of ours. useradd sorts it and moves its
# comments, so ours are known by their ranges, and keep their places. Version 0.1.0 wrote two marks.
merge_subids() {
    printf '%s' "$2" | awk -F: -v first="$first_subid" -v reminder="$state/first-subid" '
        function counts_from(start) { return start != "" && $2 >= start + 0 && ($2 - start) % 65536 == 0 }
        BEGIN { while ((getline line <reminder) > 0) former = line }
        !in_file { order[++count] = $0; missing[$0] = 1; next }
        /^# sparklab: (start|end) of generated lines$/ { marked = /start/; next }
        NF == 3 && $3 == 65536 && (counts_from(first) || counts_from(former) || marked && $2 >= 2 ^ 31) {
            if (!missing[$0]) next
            missing[$0] = 0
        }
        { print }
        END { for (i = 1; i <= count; i++) if (missing[order[i]]) print order[i] }
    ' - in_file=1 "$1"
}

# put_subids LINES: these files have no folder for additions.
put_subids() {
    local file edited status=0
    for file in /etc/subuid /etc/subgid; do
        if [[ ! -e $file && -n $1 ]]; then
            changed containers "$file"
            planning || : >"$file"
        fi
        read_file "$file" || continue
        if ! edited=$(merge_subids "$file" "$1"); then
            problem "cannot read $file"
            status=1
        elif test "$(<"$file")" != "$edited"; then
            edit_file containers "$file" "$edited${edited:+$'\n'}" || status=1
        fi
    done
    return "$status"
}

put_workspace() {
    put_files environment
    [[ -n ${subids_failed-} ]] || { put_subids "$subids" && put_files subids; }
}

put_scratch() {
    remove_purged_scratch
    put_folders "$folders"
}

remove_workspace() {
    remove_files environment
    put_subids '' && remove_files subids
}
