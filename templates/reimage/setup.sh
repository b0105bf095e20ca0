#!/bin/sh
# shellcheck disable=SC1083,SC2034 # sparklab fills in the values
#
# Makes a new system one node of the lab. Run it as root, in that system or in a chroot of it.
set -eu
PATH=/usr/sbin:/usr/bin:/sbin:/bin

name={{name}}
mac={{mac}}
user={{ssh_user}}
login={{login}}
key={{public_key}}
old_machine={{old_machine}}
token={{token}}

refuse() {
    echo "sparklab: this is not set up as $name: $1" >&2
    exit 1
}

# A stick has this twice, in user-data and as hook.sh, and may be left in.
seed=$(echo "$token" | sha256sum)
[ "$(cat /var/lib/sparklab-seed 2>/dev/null)" != "$seed" ] || exit 0

[ -z "$mac" ] || grep -qsxF "$mac" /sys/class/net/*/address || refuse "no port has the MAC $mac"
[ -z "$old_machine" ] || ! grep -qsxF "$old_machine" /var/lib/sparklab-host/machine ||
    refuse "it still has the old system"
# A vendor's live installer runs seeds too, and is not the new system.
! grep -qE 'boot=casper|pxeinstall=true' /proc/cmdline || refuse "it is only the installer"

# What an image has kept of the unit that it was taken from.
rm -rf /var/lib/sparklab-host /etc/krb5.keytab /etc/netplan/90-sparklab.yaml \
    /etc/sudoers.d/sparklab-owners /var/lib/systemd/random-seed /etc/ssh/ssh_host_*
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
[ ! -e /var/lib/dbus/machine-id ] || ln -sf /etc/machine-id /var/lib/dbus/machine-id
for type in ed25519 ecdsa; do
    ssh-keygen -q -t "$type" -N '' -C "root@$name" -f "/etc/ssh/ssh_host_${type}_key"
done
# Or cloud-init would replace the keys, and the name, at the first boot.
if [ -d /etc/cloud/cloud.cfg.d ]; then
    printf 'ssh_deletekeys: false\npreserve_hostname: true\n' >/etc/cloud/cloud.cfg.d/99-sparklab.cfg
fi

echo "$name" >/etc/hostname
hostname "$name"
sed -i '/^127\.0\.1\.1[[:space:]]/d' /etc/hosts
grep -qwF "$name" /etc/hosts || echo "127.0.1.1 $name" >>/etc/hosts

id "$user" >/dev/null 2>&1 || useradd --create-home --shell /bin/bash --password '*' "$user"
rules=/etc/sudoers.d/sparklab-management
if [ "$login" != "$user" ]; then
    rules=/etc/sudoers.d/sparklab-account
    id "$login" >/dev/null 2>&1 || useradd --system --gid 65534 --create-home --key HOME_MODE=0700 \
        --key SYS_UID_MAX=999 --home-dir /var/lib/sparklab-account --shell /bin/bash --password '*' "$login"
    # The image's lists know nothing of it, and the new system has no other way in.
    if grep -rqsiE '^[[:space:]]*Allow(Users|Groups)' /etc/ssh/sshd_config /etc/ssh/sshd_config.d; then
        install -d /etc/ssh/sshd_config.d
        printf 'Match User %s\n    AllowUsers *\n    AllowGroups *\n' "$login" \
            >/etc/ssh/sshd_config.d/sparklab-account.conf
        grep -qiE '^Include .*sshd_config\.d/' /etc/ssh/sshd_config ||
            sed -i '1i Include /etc/ssh/sshd_config.d/sparklab*.conf # sparklab' /etc/ssh/sshd_config
    fi
fi
home=$(getent passwd "$login" | cut -d: -f6)
install -d -m 700 -o "$login" -g "$(id -g "$login")" "$home/.ssh"
printf '\n%s\n' "$key" >>"$home/.ssh/authorized_keys"
chown "$login:" "$home/.ssh/authorized_keys"
chmod 600 "$home/.ssh/authorized_keys"
echo "\"$login\" ALL=(ALL:ALL) NOPASSWD: ALL" >"$rules"
if grep -rqsE '^[^#]*[[:space:],]requiretty' /etc/sudoers /etc/sudoers.d; then
    echo "Defaults:\"$login\" !requiretty" >>"$rules"
fi
chmod 440 "$rules"
# The last rule that matches counts, and the image may have a later one.
if [ -f /etc/sudoers ]; then
    sed -i -e '/ # sparklab$/d' -e "\$a\\" /etc/sudoers
    setsid -w setpriv --reuid "$login" --regid "$(id -g "$login")" --init-groups sudo -k -n true ||
        sed 's/$/ # sparklab/' "$rules" >>/etc/sudoers
fi
# The first-boot wizard of DGX OS would make whoever finds it an administrator.
if [ -d /opt/nvidia/dgx-oobe ] && [ ! -e /opt/nvidia/dgx-oobe/oobe-complete-flag ]; then
    : >/opt/nvidia/dgx-oobe/oobe-complete-flag
    # Releases differ in their units, and in an installer none runs.
    for unit in dgx-oobe dgx-oobe-hotspot dgx-oobe-hotspot-watchdog; do
        systemctl --quiet disable "$unit" || true
        systemctl --no-block stop "$unit" || true
    done
    systemctl --quiet is-enabled ssh.socket || systemctl --quiet enable ssh.service || true
    systemctl --no-block start ssh.service || true
fi
[ ! -d /run/systemd/system ] || systemctl try-restart ssh.service

# Last, since it tells sparklab that all of the above is done.
install -d -m 700 /var/lib/sparklab-reimage
echo "$token" >/var/lib/sparklab-reimage/token.new
mv /var/lib/sparklab-reimage/token.new /var/lib/sparklab-reimage/token
echo "$seed" >/var/lib/sparklab-seed
sync
