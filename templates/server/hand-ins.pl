# Lets the staff read all that is handed in, whatever mode, group and ACL it came with. The argument
# is the script's action, and the input that of host/folders.pl.
#
# Students may be at work here. So each entry is opened without following links, and is looked at,
# changed and entered through that handle alone.
use strict;
use warnings;
no warnings 'recursion';
use Fcntl qw(O_NOFOLLOW S_ISDIR S_ISREG);
require 'syscall.ph';

use constant O_PATH => 010000000;

my $planning = $ARGV[0] ne 'apply';
my $ticked_at = time;
$| = 1;

sub open_entry {
    sysopen(my $entry, $_[0], O_PATH | O_NOFOLLOW) or $!{ENOENT} ? return : die "$!\n";
    return ($entry, '/proc/self/fd/' . fileno($entry));
}

sub names_in {
    opendir(my $folder, $_[0]) or die "$!\n";
    return grep { $_ ne '.' && $_ ne '..' } readdir $folder;
}

# Gives whether the staff could not read it.
sub open_to_staff {
    my ($handle, $mode, $gid, $staff) = @_;
    my $acl = 'system.posix_acl_access';
    my $needed = S_ISDIR($mode) ? 5 : 4;
    my $has_acl = syscall(SYS_getxattr(), $handle, $acl, 0, 0) > 0;
    return 0 if !$has_acl && (($gid == $staff ? $mode >> 3 : $mode) & $needed) == $needed;
    return 1 if $planning;
    # A program that kept its set-group-id bit would run as staff.
    my $wanted = $mode & (S_ISDIR($mode) ? 07777 : 0777) | $needed << 3;
    chown(-1, $staff, $handle) && (!$has_acl || syscall(SYS_removexattr(), $handle, $acl) == 0) && chmod($wanted, $handle)
        or die "$!\n";
    return 1;
}

# Gives how many entries were closed to the staff. The student's own folder is folders.pl's.
sub walk {
    my ($path, $staff, $device, $is_top) = @_;
    print "sparklab:tick \n" if time != $ticked_at;
    $ticked_at = time;
    my ($entry, $handle) = open_entry($path) or return 0;
    my ($found_device, $mode, $gid) = (stat $entry)[0, 2, 5];
    return 0 unless $found_device == $device && (S_ISDIR($mode) || S_ISREG($mode));
    my $count = $is_top ? 0 : open_to_staff($handle, $mode, $gid, $staff);
    $count += walk("$handle/$_", $staff, $device) for S_ISDIR($mode) ? names_in($handle) : ();
    return $count;
}

for (map { chomp; [split /\t/] } grep {/^course\t/} <STDIN>) {
    my ($place, $staff) = ("$_->[1]/hand-in", $_->[2]);
    my ($device) = lstat($place);
    -d _ or next;
    my @names = eval { names_in($place) };
    print "sparklab:problem cannot read $place: $@" if $@;
    for my $name (grep { !/[\x00-\x1f]/ } @names) {
        my $count = eval { walk("$place/$name", $staff, $device, 1) };
        print "sparklab:changed folders the staff can read $count more in $place/$name\n" if $count;
        # One student's folder must not keep the server pending.
        print "sparklab:note the staff may be unable to read all of $place/$name: $@" unless defined $count;
    }
}
