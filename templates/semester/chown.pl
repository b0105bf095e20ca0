# Gives what one uid owns in a home to another. The arguments are HOME OLD-UID NEW-UID.
#
# Each file is changed through a handle, found in a folder that is held open, so no symbolic link or
# rename can lead the change out of the home. A folder comes after all that is in it, so a home
# whose change was cut off still shows its old owner.
use strict;
use warnings;
no warnings 'recursion';
use Errno qw(ENOENT);
use Fcntl qw(O_NOFOLLOW S_ISDIR);

my $O_PATH = 010000000;
my ($home, $old, $new) = @ARGV;
my ($filesystem, %names_met);

sub change {
    my ($path, $name) = @_;
    sysopen(my $file, $path, $O_PATH | O_NOFOLLOW) or $! == ENOENT ? return : die "cannot open $name: $!\n";
    my ($device, $inode, $mode, $links, $uid) = stat($file) or die "cannot read $name: $!\n";
    my $held = '/proc/self/fd/' . fileno($file);
    return if $device != ($filesystem //= $device);
    if (S_ISDIR($mode)) {
        opendir(my $folder, $held) or die "cannot read $name: $!\n";
        my @names = grep { $_ ne '.' && $_ ne '..' } readdir $folder;
        closedir($folder);
        change("$held/$_", "$name/$_") for @names;
    } elsif ($uid == $old && $links > 1) {
        # A file that also has a name outside the home is not this home's alone.
        return if ++$names_met{$inode} < $links;
        delete $names_met{$inode};
    }
    $uid != $old or chown($new, -1, $held) or die "cannot change the owner of $name: $!\n";
}

change($home, $home);
printf("sparklab:note %d files in %s have hard links outside it, and keep uid %d\n", scalar(keys %names_met), $home, $old)
    if %names_met;
