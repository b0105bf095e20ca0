# shellcheck shell=bash disable=SC2154,SC2034 # sparklab appends the variables; callers read $objection
#
# Keeps sparklab away from the homes through which it and the administrator log in.

# A node that is in order needs nothing below.

# would_lock_out FOLDER: leaves the cause and the cure in $objection. A check that fails counts too.
would_lock_out() {
    local accounts="$ssh_user $other_managers root"
    # Without SSH, this is the administrator's own machine.
    [[ -n $ssh_user ]] ||
        accounts="${SUDO_USER-} $(id -nu -- "$(cat /proc/self/loginuid 2>/dev/null)" 2>/dev/null) $local_managers $accounts"
    # shellcheck disable=SC2086 # names without spaces
    objection=$(perl -e "$management_program" -- "$1" $accounts 2>&1) || {
        objection="it cannot be told from the management account's home: $objection"
        return 0
    }
    [[ -n $objection ]] || return
    objection+=", which could lock sparklab or you out; choose another folder, or move that home with \`usermod -m -d\`"
}

# refuse_folder WHAT: ends the script with $objection.
refuse_folder() {
    fact refused yes
    give_up "$1 is refused: $objection"
}
