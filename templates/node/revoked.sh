# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Some NFS servers check only the way into an export, and go on answering a program that is inside.

# A node that is in order needs nothing below.

# kill_inside FOLDER GROUP: fails as long as a user who is not in the group had a program there.
kill_inside() {
    local uid process pids=() readers=,
    [[ ${wanted_content[/var/lib/extrausers/group]} =~ $'\n'"$2":x:[0-9]+:([^$'\n']*) ]] && readers=,${BASH_REMATCH[1]},
    # Only the links are read, so the server is not asked.
    while IFS=/ read -r uid _ process _; do
        [[ ${wanted_content[$state/users]} == *$'\n'"$uid"$'\n'* && $readers != *,"$(id -nu -- "$uid")",* ]] &&
            pids+=("$process")
    done < <(find /proc/[0-9]*/{cwd,fd,map_files} -maxdepth 1 '(' -lname "$1" -o -lname "$1/*" ')' -printf '%U%p\n' 2>/dev/null |
        cut -d/ -f1-3 | sort -u)
    ((${#pids[@]})) || return 0
    kill -KILL "${pids[@]}" 2>/dev/null
    return 1
}

end_revoked() {
    local name
    for name in $unchecked_exports; do
        kill_inside "$prefix/share/$name" "lab-$name-ro" && continue
        changed processes "programs of those who have lost $name are ended"
        wait_until 15 kill_inside "$prefix/share/$name" "lab-$name-ro" && continue
        problem "programs of those who have lost $name do not end"
        return 1
    done
}
