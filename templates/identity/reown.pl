# Gives files new owners, in one walk for any number of users. The first line of input has four
# numbers for each user: the old uid and gid, and the new. Each further line is a folder. With an
# argument that is not empty, the entries of ACLs follow too.
#
# Other people may be at work in these folders. So each entry is opened without following links, and
# is looked at, changed and entered through that handle alone.
use strict;
use warnings;
no warnings 'recursion';
use Fcntl qw(O_NOFOLLOW S_ISDIR);

use constant { O_PATH => 010000000, ACL_USER => 2 };

my @acls = $ARGV[0] ? qw(system.posix_acl_access system.posix_acl_default) : ();
require 'syscall.ph' if @acls;

my @numbers = split ' ', <STDIN>;
my %changes;
while (my ($old_uid, @rest) = splice(@numbers, 0, 4)) { $changes{$old_uid} = \@rest }

sub new_owner {
    my ($mode, $uid, $gid) = @_;
    # A locked folder is root's, and its group tells whose it is.
    return (0, $changes{$gid}[1]) if $uid == 0 && $changes{$gid} && S_ISDIR($mode) && ($mode & 0777) == 0700;
    my ($old_gid, $new_uid, $new_gid) = @{ $changes{$uid} or return };
    return ($new_uid, $gid == $old_gid ? $new_gid : -1);
}

# The kernel's form: a version, then the tag, rights and id of each entry, in order.
sub rewrite_acl {
    my ($handle, $name) = @_;
    my $size = syscall(SYS_getxattr(), $handle, $name, 0, 0);
    return 1 if $size <= 0;
    my $acl = "\0" x $size;
    syscall(SYS_getxattr(), $handle, $name, $acl, $size) == $size or return 0;
    my ($version, @packed) = unpack('a4 (a8)*', $acl);
    my @entries = map { [unpack('v v V', $_)] } @packed;
    my @old = grep { $_->[0] == ACL_USER && $changes{ $_->[2] } } @entries or return 1;
    $_->[2] = $changes{ $_->[2] }[1] for @old;
    $acl = join('', $version, map { pack('v v V', @$_) } sort { $a->[0] <=> $b->[0] || $a->[2] <=> $b->[2] } @entries);
    return syscall(SYS_setxattr(), $handle, $name, $acl, $size, 0) == 0;
}

sub walk {
    my ($way, $path) = @_;
    sysopen(my $entry, $way, O_PATH | O_NOFOLLOW) or $!{ENOENT} ? return : die "cannot open $path: $!\n";
    my $handle = '/proc/self/fd/' . fileno($entry);
    my ($mode, $uid, $gid) = (stat $entry)[2, 4, 5] or die "cannot look at $path: $!\n";
    if (my @owner = new_owner($mode, $uid, $gid)) {
        # Snapshots cannot change, and need not.
        chown(@owner, $handle) or $!{EROFS} ? return : die "cannot change the owner of $path: $!\n";
    }
    rewrite_acl($handle, $_) or $!{EROFS} or die "cannot change the ACL of $path: $!\n" for @acls;
    S_ISDIR($mode) or return;
    opendir(my $folder, $handle) or die "cannot read $path: $!\n";
    my @names = grep { $_ ne '.' && $_ ne '..' } readdir $folder;
    closedir $folder;
    walk("$handle/$_", "$path/$_") for @names;
}

chomp(my @paths = <STDIN>);
walk($_, $_) for grep {length} @paths;
