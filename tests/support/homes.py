"""A home with every kind of file in it, and a way to tell whether two are the same."""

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


def fill_home(server, home, uid):
    server.run(["bash", "-c", FILL, "-", home, str(uid)])


def fingerprint(server, home):
    """Of a home that fill_home has filled, without its top folder."""
    lines = server.run(["bash", "-c", FINGERPRINT, "-", home]).lines
    assert "has holes" in lines and any(line.startswith("system.posix_acl_default") for line in lines)
    return lines
