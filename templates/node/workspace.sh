# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# What users find at a login: variables that point at scratch, and ids for rootless containers.

# A node that is in order needs nothing below.

subid_start='# sparklab: start of generated lines'
subid_end='# sparklab: end of generated lines'

# put_subids LINES: these files have no folder for additions, so ours stand between two marks.
put_subids() {
    local file edited status=0 block=${1:+$subid_start$'\n'$1$subid_end$'\n'}
    for file in /etc/subuid /etc/subgid; do
        if [[ ! -e $file && -n $block ]]; then
            changed containers "$file"
            planning || : >"$file"
        fi
        read_file "$file" || continue
        [[ -z $block || $content != *"$block"* ]] || continue
        edited=$content
        if [[ $content == *"$subid_start"*"$subid_end"* ]]; then
            edited=$(sed "/^$subid_start\$/,/^$subid_end\$/d" "$file") || continue
        fi
        [[ -z $edited || $edited == *$'\n' ]] || edited+=$'\n'
        [[ $edited$block == "$content" ]] || edit_file containers "$file" "$edited$block" || status=1
    done
    return "$status"
}

put_workspace() {
    put_files environment
    [[ -n ${subids_failed-} ]] || put_subids "$subids"
}

put_scratch() { put_folders "$folders"; }

remove_workspace() {
    remove_files environment
    put_subids ''
}
