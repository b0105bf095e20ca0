# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Files that sparklab owns. They are declared by topic and compared by content, mode and owner.
# A topic may have two functions: check_TOPIC FILE, which vets a new file before it is put in place,
# and activate_TOPIC, which makes the change count. If that fails, the old files are put back.

declare -A topic_paths=() wanted_content=() wanted_status=() found_status=()
declare -a all_paths=()
# Whether a file has changed that the saved check would vouch for; see node/main.sh.
has_edited=''

# Leaves in $content what a file should hold. In a quick check, that is what it does hold.
read_wanted() {
    if [[ -n ${wanted_content[$1]+set} ]]; then content=${wanted_content[$1]}; else read_file "$1"; fi
}

# Leaves a file's text in $unmarked, less the lines that sparklab has added to it.
without_marked_lines() {
    local line
    unmarked=''
    read_file "$1" || return
    if [[ $content == *$'\n' && $content != *' # sparklab'* ]]; then
        unmarked=$content
        return
    fi
    while IFS= read -r line || [[ -n $line ]]; do
        [[ $line == *' # sparklab' ]] || unmarked+=$line$'\n'
    done <"$1"
}

# A node that is in order needs nothing below.

want_no_file() {
    topic_paths[$1]+="$2 "
    all_paths+=("$2")
}

# want_file TOPIC PATH MODE GROUP CONTENT
want_file() {
    want_no_file "$1" "$2"
    wanted_status[$2]="$3 root $4 regular file"
    wanted_content[$2]=$5
}

look_at_files() {
    local - line IFS=$'\n'
    set -f
    for line in $(exec stat -c '%n %a %U %G %F' -- "${all_paths[@]}" 2>/dev/null); do
        line=${line/% regular empty file/ regular file}
        found_status[${line%% *}]=${line#* }
    done
}

file_is_right() {
    [[ ${found_status[$1]-} == "${wanted_status[$1]-}" ]] || return
    [[ -z ${wanted_status[$1]-} ]] || { read_file "$1" && test "$content" = "${wanted_content[$1]}"; }
}

# put_files TOPIC. Afterwards $replaced lists the paths that changed.
put_files() {
    local path
    replaced=()
    for path in ${topic_paths[$1]-}; do
        file_is_right "$path" || replaced+=("$path")
    done
    ((${#replaced[@]})) || is_pending "$1" || return 0
    change_topic "$1"
}

# file_op VERB ARGUMENT...: see file-helper.pl. Why it failed is left in $output. Not for subshells.
file_op() {
    # It shares the lock, so that its last step cannot land after the next script's first.
    [[ -n ${helper_pipes[1]-} ]] || coproc helper_pipes { exec perl -e "$file_helper_program" 2>/dev/null 3>&- 4<&-; }
    local answers=${helper_pipes[0]--}
    output=''
    { printf '%s\0' "$@" 1>&"${helper_pipes[1]--}" && IFS= read -r -u "$answers" output; } 2>/dev/null
    say tick ''
    output=${output:-perl does not run}
    [[ $output == ok ]]
}

clear_pending() { file_op remove "$state/owed/$1"; }

show_difference() {
    local path=$1 line status=${wanted_status[$1]-absent}
    if [[ ${found_status[$path]-$status} != "$status" ]]; then
        say diff "# $path: ${found_status[$path]} -> $status"
    fi
    if [[ $status == 6[04]0* ]]; then
        say diff "# $path holds secrets, so its lines are not shown"
        return
    fi
    printf '%s' "${wanted_content[$path]-}" |
        diff -auN --label "$path" --label "$path (wanted)" "$path" - 2>&1 |
        while IFS= read -r line; do say diff "$line"; done
}

# Beside the file, under a name that no program which reads a whole folder takes.
staged_name() { staged=${1%/*}/.${1##*/}.sparklab-new; }

stage_file() {
    local mode owner group staged
    staged_name "$1"
    read -r mode owner group _ <<<"${wanted_status[$1]}"
    [[ -d ${1%/*} ]] || output=$(mkdir -p "${1%/*}" 2>&1) || return
    file_op create "$staged" "$mode" "$owner" "$group" "${wanted_content[$1]}"
}

# All new files are whole and on disk before the first takes its place.
replace_files() {
    local topic=$1 path staged ready=() status=0
    for path in "${@:2}"; do
        [[ -n ${wanted_status[$path]-} ]] || continue
        staged_name "$path"
        ready+=("$staged")
        if ! stage_file "$path"; then
            problem "cannot write $path ($output): is the disk full or read-only?"
            status=1
        elif declare -F "check_$topic" >/dev/null; then
            "check_$topic" "$staged" || status=1
        fi
    done
    if ((status)); then
        rm -f -- "${ready[@]}"
        return 1
    fi
    for path in "${@:2}"; do
        staged_name "$path"
        if [[ -n ${wanted_status[$path]-} ]]; then file_op rename "$staged" "$path"; else file_op remove "$path"; fi || {
            problem "cannot replace $path: $output"
            return 1
        }
        found_status[$path]=${wanted_status[$path]-}
    done
}

change_topic() {
    local topic=$1 path
    local -A old_content=() old_status=()
    for path in "${replaced[@]}"; do
        changed "$topic" "$path"
        [[ $action != diff ]] || show_difference "$path"
        if read_file "$path"; then
            old_content[$path]=$content
            old_status[$path]=${wanted_status[$path]:-${found_status[$path]}}
        fi
    done
    ((${#replaced[@]})) || changed "$topic" "a reload that an earlier run did not finish"
    planning && return
    if ! declare -F "activate_$topic" >/dev/null; then
        replace_files "$topic" "${replaced[@]}"
        return
    fi
    mark_pending "$topic"
    replace_files "$topic" "${replaced[@]}" || return
    if "activate_$topic"; then
        clear_pending "$topic"
        return
    fi
    ((${#replaced[@]})) && [[ $action != undo && -z ${keep_new_files-} ]] || return 1
    for path in "${replaced[@]}"; do
        wanted_content[$path]=${old_content[$path]-}
        wanted_status[$path]=${old_status[$path]-}
    done
    if replace_files "$topic" "${replaced[@]}"; then
        note "the previous ${replaced[*]} was put back"
        hushed=yes "activate_$topic" && clear_pending "$topic"
    fi
    return 1
}

remove_files() {
    local topic path
    for topic; do
        for path in ${topic_paths[$topic]-}; do wanted_status[$path]=''; done
        put_files "$topic"
    done
}

# edit_file TOPIC PATH CONTENT: for a file that is not sparklab's. Its first version is kept.
edit_file() {
    local topic=$1 path=$2 backup=$state/backup/${2//\//%} staged line
    changed "$topic" "$path"
    if [[ $action == diff ]]; then
        printf '%s' "$3" | diff -au --label "$path" --label "$path (wanted)" "$path" - |
            while IFS= read -r line; do say diff "$line"; done
    fi
    planning && return
    has_edited=yes
    [[ ! -L $path ]] || path=$(readlink -f -- "$path")
    staged_name "$path"
    output='no copy could be made'
    { [[ -e $backup ]] || cp -p -- "$path" "$backup"; } && cp -p -- "$path" "$staged" &&
        file_op overwrite "$staged" "$3" && file_op rename "$staged" "$path" && return
    rm -f -- "$staged"
    problem "cannot edit $path ($output): is the disk full or read-only?"
    return 1
}

remove_marked_lines() {
    without_marked_lines "$2" && [[ $content == *' # sparklab'* ]] || return 0
    edit_file "$1" "$2" "$unmarked"
}

# append_key FILE LINE: as the management account, whose links root must not follow.
append_key() {
    local line=$2
    ! read_file "$1" || [[ -z $content || $content == *$'\n' ]] || line=$'\n'$line
    # shellcheck disable=SC2016 # for the inner shell
    attempt "add sparklab's key to $1" setpriv --reuid "$ssh_user" --regid "$(id -g "$ssh_user")" --init-groups \
        sh -c 'umask 077 && mkdir -p "${1%/*}" && printf "%s\n" "$2" >>"$1"' sh "$1" "$line"
}

# Creates and checks folders, by the lines that host/folders.pl describes. Fails if a home that
# should be locked may still be open.
put_folders() {
    [[ -n $1 ]] || return 0
    printf '%s' "$1" | perl -e "$folders_program" "$action" 9>&- && return
    (($? == 200)) || problem "cannot check the folders"
    return 1
}
