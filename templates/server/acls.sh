# shellcheck shell=bash disable=SC2034 # callers read $objection
#
# An export's folder cannot be closed to the right people without ACLs.

# lacks_acls FOLDER: leaves the cause and the cure in $objection. The folder need not exist yet.
lacks_acls() {
    local existing=$1 type source
    until [[ -e $existing ]]; do existing=${existing%/*}; existing=${existing:-/}; done
    # Where there are no ACLs, getfacl makes one up from the mode. chacl does not.
    [[ $(chacl -l "$existing" 2>&1) == *': Operation not supported' ]] || return
    read -r type source < <(findmnt -no FSTYPE,SOURCE -T "$existing" | tail -n 1)
    objection="its filesystem ($type) has no POSIX ACLs, which exports need; "
    case $type in
    zfs) objection+="run \`zfs set acltype=posix ${source%%\[*}\`" ;;
    ext? | btrfs | f2fs) objection+="mount it with the option acl in place of noacl" ;;
    *) objection+="use XFS, ext4, or ZFS with acltype=posix" ;;
    esac
}
