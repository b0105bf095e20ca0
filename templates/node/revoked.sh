# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Some NFS servers check only the way into an export, and go on answering a program that is inside.

# A node that is in order needs nothing below.

# Leaves the lines of node/inside.pl in $inside.
list_inside() {
    local map real
    real=$(realpath -m -- "$prefix")
    inside=$(for map in home share; do
        read_wanted "/etc/sparklab-node/auto.$map"
        printf '%s' "$content" | sed "s|^|$real/$map/|"
    done | perl -e "$inside_program" "$real" 3>&- 9>&-)
}

# Fails as long as there was one to kill.
kill_revoked() {
    local inside pid uid folder name pattern found=''
    list_inside || return
    while read -r pid uid folder; do
        name=${folder##*/}
        [[ $folder == */share/"$name" && " $unchecked_exports " == *" $name "* ]] || continue
        [[ ${wanted_content[$state/users]} == *$'\n'"$uid"$'\n'* ]] || continue
        pattern=$'\n'"lab-${name//./[.]}-ro:x:[0-9]+:([^"$'\n'"]*)"
        [[ ${wanted_content[/var/lib/extrausers/group]} =~ $pattern && ,${BASH_REMATCH[1]}, == *,"$(id -nu -- "$uid")",* ]] && continue
        changed processes "those of $uid in $folder are ended"
        kill -KILL "$pid" 2>/dev/null
        found=yes
    done <<<"$inside"
    [[ -z $found ]]
}

end_revoked() {
    [[ -z $unchecked_exports ]] || wait_until 15 kill_revoked || problem "programs stay inside an export that their user has lost"
}
