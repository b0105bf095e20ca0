"""A home with every kind of file in it, and a way to tell whether two are the same."""

import contextlib

FILL = r"""
set -eu
cd "$1"
mkdir -p work/deep empty 'odd names' sealed
head -c 300000 /dev/urandom >work/weights.bin
ln work/weights.bin work/deep/same-weights.bin
ln -s weights.bin work/latest
ln -s /etc work/outside
ln -s nowhere work/dangling
truncate -s 1T work/sparse
echo middle | dd of=work/sparse bs=1M seek=512 conv=notrunc status=none
for name in -rf $'new\nline' $'not\xffutf8' '*' "$(printf 'long%.0s' {1..60})"; do echo x >"odd names/$name"; done
echo secret >sealed/file
mkfifo work/pipe
chown -hR "$2:$2" ./*
echo theirs >work/a-friends && chown 4242:4343 work/a-friends
setfacl -m u:4242:r,g:4343:rw work/weights.bin
setfacl -m d:u:4242:rx work/deep
setfattr -n user.origin -v 'a=b c' work/weights.bin
chmod 4755 'odd names/-rf'
chmod 3770 empty
chmod 0 sealed/file sealed
touch -d '1999-12-31 23:59:59.123456789' work/weights.bin work/deep
"""

FINGERPRINT = r"""
set -euo pipefail
cd "$1"
{
    find . -mindepth 1 ! -type s -printf '%p %y %m %U:%G %T@ %l\n' ! -type d -printf '%p %s %n\n' | sort
    find . -type f -size -2M -print0 | sort -z | xargs -0 sha256sum
    find . -mindepth 1 ! -type s -print0 | sort -z | xargs -0 getfattr -hd -m '^(user|system)\.' -e hex
    dd if=work/sparse bs=1M skip=511 count=3 status=none | sha256sum
    find work/sparse -printf '%k\n' | awk '{ print $1 < 1024 ? "has holes" : "has no holes" }'
} | cat -v
"""

# Counts the executor's programs that name the user, and at the chosen one kills the executor.
COUNTDOWN = r"""#!/bin/bash
read -r left login uid </run/countdown
if [[ "$*" == *@("$login"|"$uid")* ]] && grep -qa 'sparklab-executor' /proc/$PPID/cmdline; then
    echo "$((left - 1)) $login $uid" >/run/countdown
    ((left != 1)) || { kill -KILL $(awk '/^PPid:/ { print $2 }' /proc/$PPID/status) $PPID; exit 1; }
fi
exec "/usr/bin/${0##*/}" "$@"
"""
PROGRAMS = "bash chmod dd du env find install mkdir mv rm setfacl setpriv sha256sum ssh-keygen sync tar".split()


@contextlib.contextmanager
def executor_killed(server, user, point):
    """At its program of that number. Yields a function that tells whether it has come so far."""
    stand_ins = " ".join(f"/usr/sbin/{name}" for name in PROGRAMS)
    server.write("/usr/sbin/countdown", COUNTDOWN, 0o755)
    server.write("/run/countdown", f"{point} {user.login} {user.uid}\n")
    server.run(f"for f in {stand_ins}; do ln -s countdown $f; done")
    try:
        yield lambda: int(server.read("/run/countdown").split()[0]) <= 0
    finally:
        server.run(f"/usr/bin/rm {stand_ins}")


def fill_home(server, home, uid):
    server.run(["bash", "-c", FILL, "-", home, str(uid)])


def fingerprint(server, home):
    """Of a home that fill_home has filled, without its top folder."""
    lines = server.run(["bash", "-c", FINGERPRINT, "-", home]).lines
    assert "has holes" in lines and any(line.startswith("system.posix_acl_default") for line in lines)
    return lines


def named_acl_entries(host, path):
    lines = host.run(["getfacl", "-cnEp", path]).lines
    return [line for line in lines if any(map(str.isdigit, line))]
