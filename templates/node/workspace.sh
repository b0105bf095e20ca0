# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# What users find at a login: variables that point at scratch, and ids for rootless containers.

subid_start='# sparklab: start of generated lines'
subid_end='# sparklab: end of generated lines'

# put_subids LINES: these files have no folder for additions, so ours stand between two marks.
put_subids() {
    local file edited block=${1:+$subid_start$'\n'$1$subid_end$'\n'}
    for file in /etc/subuid /etc/subgid; do
        [[ -e $file || -z $block ]] || planning || : >"$file"
        read_file "$file" || continue
        [[ -z $block || $content != *"$block"* ]] || continue
        edited=$content
        if [[ $content == *"$subid_start"*"$subid_end"* ]]; then
            edited=$(sed "/^$subid_start\$/,/^$subid_end\$/d" "$file") || continue
        fi
        [[ -z $edited || $edited == *$'\n' ]] || edited+=$'\n'
        [[ $edited$block == "$content" ]] || edit_file containers "$file" "$edited$block"
    done
}

# One stat costs a fraction of starting Perl.
put_scratch() {
    local found
    # shellcheck disable=SC2086 # a list of logins
    found=$(cd -- "$scratch" 2>/dev/null && exec stat -c %f:%u -- $scratch_names 2>/dev/null) &&
        test "$found" = "$scratch_owners" && return
    open_annex
    put_folders "$folders"
}

put_workspace() {
    put_files environment
    put_subids "$subids"
}

# A node that is in order needs nothing below.

remove_workspace() {
    remove_files environment
    put_subids ''
}
