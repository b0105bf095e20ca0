# Reports and sets the owners, modes and ACLs of folders. They are set through an open handle, so
# that no symbolic link can lead the change elsewhere. The guard loads this and look.pl too.
#
# Permissions are UID GID MODE ACL. An id of -1, and an ACL of "-", stay as they are. An ACL is as
# setfacl takes it, with digits and in the kernel's order, but without entries that the mode gives.
use strict;
use warnings;
use Fcntl qw(O_RDONLY O_WRONLY O_APPEND O_CREAT O_EXCL O_NOFOLLOW O_NONBLOCK O_NOCTTY LOCK_EX LOCK_NB);
use Errno qw(EEXIST EINVAL ENODATA ENOENT EOPNOTSUPP ERANGE);

my @ACLS = (['system.posix_acl_access', ''], ['system.posix_acl_default', 'd:']);
my %TAG_OF = (u => 1, 'u named' => 2, g => 4, 'g named' => 8, m => 16, o => 32);
my %LETTER_OF = map { $TAG_OF{$_} => substr $_, 0, 1 } keys %TAG_OF;
my $NAMED = $TAG_OF{'u named'} | $TAG_OF{'g named'};
# The kernel clears as much as it is offered, so the room only grows when an ACL needs it.
my ($room, $LARGEST_ACL) = ("\0" x 256, 65_536);
my ($MOST_KNOWN, $getxattr, %known) = (64);

sub acl_text {
    my ($prefix, $packed) = @_;
    my ($text, @numbers) = ('', unpack 'x4 (v v V)*', $packed);
    while (my ($tag, $rights, $id) = splice @numbers, 0, 3) {
        $text .= ",$prefix$LETTER_OF{$tag}:" . ($tag & $NAMED ? $id : '') . ":$rights";
    }
    return $text;
}

# Most folders have the same ACLs, so a few are kept in words. Not all: students can set any
# number of them, and the guard runs for months.
sub acl_of {
    my ($path) = @_;
    my $text = '';
    $getxattr //= call_number('getxattr');
    %known = () if keys %known > $MOST_KNOWN;
    for my $acl (@ACLS) {
        my $size = syscall $getxattr, $path, $acl->[0], $room, length $room;
        if ($size < 0 && $! == ERANGE && length $room < $LARGEST_ACL) {
            $room x= 4;
            redo;
        }
        $size >= 0 or $! == ENODATA or $! == EOPNOTSUPP or $! == ENOENT or return "unreadable: $!";
        next if $size <= 0;
        my $packed = substr $room, 0, $size;
        $text .= $known{"$acl->[1]$packed"} //= acl_text($acl->[1], $packed);
    }
    return $text =~ s/\A,//r;
}

sub set_acl {
    my ($entry, $text) = @_;
    for my $acl ($text eq '-' ? () : @ACLS) {
        my ($name, $prefix) = @$acl;
        my @numbers = map { /\A$prefix(\w):(\d*):(\d)\z/ ? ($TAG_OF{ $2 ? "$1 named" : $1 }, $3, $2 || 0) : () } split /,/, $text;
        my $packed = pack 'V (v v V)*', 2, @numbers;
        syscall(call_number('fsetxattr'), fileno $entry, $name, $packed, length $packed, 0) == 0 or die "its ACL: $!\n";
    }
    return;
}

sub identity_of {
    my ($path_or_handle) = @_;
    my @status = (ref $path_or_handle ? stat $path_or_handle : lstat $path_or_handle) or return '';
    return join ':', @status[0, 1], $status[2] >> 12;
}

sub open_exactly {
    my ($path) = @_;
    sysopen my $entry, $path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY or die "$!\n";
    my $real = readlink('/proc/self/fd/' . fileno $entry) // die "$!\n";
    $real eq $path or die "it leads through a symbolic link to $real\n";
    return $entry;
}

sub has_permissions {
    my ($entry, $uid, $gid, $mode, $acl) = @_;
    my @found = stat $entry or die "$!\n";
    return ($uid < 0 || $found[4] == $uid) && ($gid < 0 || $found[5] == $gid) && ($found[2] & oct 7777) == oct $mode
        && ($acl eq '-' || acl_of('/proc/self/fd/' . fileno $entry) eq $acl);
}

# An ACL never meets the old group, and comes before the owner, since it may tell whose the folder is.
sub set_permissions {
    my ($entry, $uid, $gid, $mode, $acl) = @_;
    # While the group stays, so does what both modes allow: open files below a closed folder go stale.
    my @found = stat $entry or die "$!\n";
    my $meanwhile = $found[5] == $gid ? $found[2] & oct $mode : oct 700;
    $acl eq '-' or chmod $meanwhile, $entry and chown -1, $gid, $entry or die "$!\n";
    set_acl($entry, $acl);
    $uid < 0 and $gid < 0 or chown $uid, $gid, $entry or die "$!\n";
    set_acl($entry, $acl);
    chmod oct $mode, $entry or die "$!\n";
    # The guard may be at the same work. Any owner but root may have changed the rest again.
    for (1 .. 25) {
        return if $uid ? $uid < 0 || (stat $entry)[4] == $uid : has_permissions($entry, $uid, $gid, $mode, $acl);
        select my $nothing, undef, undef, 0.02;
    }
    die "its filesystem keeps no owners and modes\n";
}

# As look_entries and look_listing, with the ACL of each folder.
sub with_acls {
    my ($folder, @fields) = @_;
    for (my $at = 0; $at < @fields; $at += 4) {
        $fields[ $at + 3 ] = acl_of($folder . $fields[$at]) if $fields[ $at + 2 ] =~ /:4\z/;
    }
    return @fields;
}

sub folder_look { my @paths = @_; return with_acls('', look_entries(@paths)) }
sub folder_list { my ($path) = @_; return with_acls("$path/", look_listing($path)) }

# What a site had set on its own folders must not be lost. But a full disk may stop no lock.
sub note_former {
    my ($path, $entry) = @_;
    my ($mode, $uid, $gid) = (stat $entry)[2, 4, 5];
    sysopen my $log, '/var/lib/sparklab-host/former-permissions', O_WRONLY | O_CREAT | O_APPEND, oct 600 or return;
    return syswrite $log, sprintf "%d\t%s\t%d:%d\t%04o\t%s\n", time, $path, $uid, $gid, $mode & oct 7777, acl_of('/proc/self/fd/' . fileno $entry);
}

# It is on disk at the answer.
sub folder_set {
    my ($path, $identity, @permissions) = @_;
    my $entry = open_exactly($path);
    identity_of($entry) eq $identity or die "it has been replaced meanwhile\n";
    note_former($path, $entry);
    set_permissions($entry, @permissions);
    $entry->sync or $! == EINVAL or die "$!\n";
    return;
}

# Within a function of the filesystem's own module.
sub folder_set_with {
    my ($function, @words) = @_;
    return main->can($function)->($words[0], sub { folder_set(@words) });
}

sub folder_make {
    my ($path, @permissions) = @_;
    mkdir $path, oct 700 or die "$!\n";
    return set_permissions(open_exactly($path), @permissions);
}

# With the folders above it. An earlier step may have made it as one of those.
sub folder_make_way {
    my ($path, @permissions) = @_;
    make_parents($path);
    mkdir $path, oct 700 or $! == EEXIST and not((lstat $path)[4]) or die "$!\n";
    return set_permissions(open_exactly($path), @permissions);
}

# It is filled under another name, while it is root's, and appears whole. A volume has only its own name,
# so it counts as locked meanwhile.
sub folder_make_home {
    my ($path, $staged, $uid, $gid, @rest) = @_;
    mkdir $staged, oct 700 or $! == EEXIST or die "$!\n";
    my $home = open_exactly($staged);
    die "it has been replaced meanwhile\n" if $staged eq $path && (stat $home)[4];
    set_permissions($home, 0, $uid, 700, '-');
    my $skeleton;
    for my $name (opendir($skeleton, '/etc/skel') ? grep { !-l "/etc/skel/$_" && -f _ } readdir $skeleton : ()) {
        my $text = text_of("/etc/skel/$name") // die "cannot read /etc/skel/$name: $!\n";
        unlink "$staged/$name";
        sysopen my $file, "$staged/$name", O_WRONLY | O_CREAT | O_EXCL, oct 644 or die "$!\n";
        print {$file} $text and chown $uid, $gid, $file and close $file or die "$!\n";
    }
    set_permissions($home, $uid, $gid, @rest);
    return $staged eq $path ? () : folder_rename($staged, identity_of($home), $path, '');
}

sub folder_rename {
    my ($old, $identity, $new, $replaced) = @_;
    identity_of($old) eq $identity or die "it has been replaced meanwhile\n";
    identity_of($new) eq $replaced or die "$new is taken\n";
    rename $old, $new or die "$!\n";
    return;
}

# Whether a program holds the lock on a file.
sub folder_lock {
    my ($path) = @_;
    sysopen my $file, $path, O_RDONLY or return 'free';
    return flock($file, LOCK_EX | LOCK_NB) ? 'free' : 'held';
}

sub folder_expect_lock {
    my ($path, $expected) = @_;
    folder_lock($path) eq $expected or die "the lock on $path is not $expected\n";
    return;
}

# The guard requires this file.
1;
