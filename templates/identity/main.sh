# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# How a host knows the directory's people.

put_identity() {
    [[ $role == server ]] || put_sssd
}

remove_identity() {
    [[ $role == server ]] || remove_sssd
}
