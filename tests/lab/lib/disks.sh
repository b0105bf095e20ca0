# shellcheck shell=bash disable=SC2154 # lab sets the variables
# A host's disk is an overlay of three layers: this machine's root, a base that makes it look
# freshly installed, and what the host wrote. This file builds the base.

ADMIN_PASSWORD=lab-admin-password
TOOLS=/usr/local/lib/lab

EMPTIED=(dev home media mnt opt root run srv tmp usr/local
    etc/auto.master.d etc/exports.d etc/ganesha etc/nfs.conf.d etc/profile.d etc/ssh etc/sssd
    etc/sudoers.d etc/update-motd.d var/lib/extrausers var/log var/tmp)
REMOVED=(lab scratch etc/krb5.keytab etc/sparklab var/lib/sparklab
    etc/passwd- etc/group- etc/shadow- etc/gshadow-)

hide_this_machine() {
    mkdir -p "${EMPTIED[@]}"
    setfattr -n trusted.overlay.opaque -v y "${EMPTIED[@]}"
    local path
    for path in "${REMOVED[@]}"; do
        mknod "$path" c 0 0
    done
    mkdir -p dev/pts dev/shm usr/local/{bin,sbin} etc/ssh/sshd_config.d var/log/ganesha
    chmod 1777 tmp var/tmp
    chmod 700 root
    touch etc/{environment,exports,fstab,subuid,subgid}
}

add_devices() {
    cp -a /dev/{null,zero,full,random,urandom,tty} dev/
    ln -s pts/ptmx dev/ptmx
    ln -s /proc/self/fd dev/fd
    ln -s fd/0 dev/stdin
    ln -s fd/1 dev/stdout
    ln -s fd/2 dev/stderr
    ln -s /proc/self/mounts etc/mtab # Ganesha finds filesystems there.
}

# Packages' system accounts stay; this machine's people and passwords do not.
add_accounts() {
    local hash
    hash=$(openssl passwd -6 -stdin <<<"$ADMIN_PASSWORD")
    awk -F: '($3 < 1000 || $3 == 65534) && $1 != "admin"' /etc/passwd >etc/passwd
    awk -F: '($3 < 1000 || $3 == 65534) && $1 != "admin" {
        print $1 ":x:" $3 ":" ($1 == "sudo" ? "admin" : "") }' /etc/group >etc/group
    awk -F: '{ print $1 ":*:19000:0:99999:7:::" }' etc/passwd >etc/shadow
    echo 'admin:x:1000:1000:Administrator:/home/admin:/bin/bash' >>etc/passwd
    echo 'admin:x:1000:' >>etc/group
    echo "admin:$hash:19000:0:99999:7:::" >>etc/shadow
    awk -F: '{ print $1 ":*::" $4 }' etc/group >etc/gshadow
    chown root:shadow etc/shadow etc/gshadow
    chmod 640 etc/shadow etc/gshadow

    echo 'admin ALL=(ALL:ALL) NOPASSWD: ALL' >etc/sudoers.d/admin
    chmod 440 etc/sudoers.d/admin
    cp -r /etc/skel home/admin
    install -d -m 700 home/admin/.ssh
    install -m 600 "$state/admin-key.pub" home/admin/.ssh/authorized_keys
    chown -R 1000:1000 home/admin
}

add_configuration() {
    cp -r "$here/files/etc" .
    cp /usr/share/openssh/sshd_config /etc/ssh/moduli etc/ssh/
    print_etc_hosts >etc/hosts
    echo 'nameserver 127.0.0.1' >etc/resolv.conf
    render "$here/files/krb5.conf" KDC="$LDAP_ADDRESS" DC="$DC_ADDRESS" >etc/krb5.conf
    if ((with_ad)); then echo "nameserver $DC_ADDRESS" >etc/resolv.conf; fi

    mkdir -p ".$TOOLS"
    cp -r "$here"/{service,directory,domain,lib,files} ".$TOOLS"
}

build_base() (
    mkdir "$state/base"
    cd "$state/base" || exit
    hide_this_machine
    add_devices
    add_accounts
    add_configuration
)
