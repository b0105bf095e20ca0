# Puts folders, with all that is in them, into their XFS projects.
#
# xfs_quota's own walk goes by names, which a user can swap for symbolic links meanwhile; this one
# goes by open handles. A mark in the state folder stands until a walk has finished, is locked while
# one runs, and holds the reason when one has failed.
use strict;
use warnings;
use Fcntl qw(O_RDONLY O_NOFOLLOW O_NONBLOCK O_NOCTTY LOCK_EX LOCK_NB);

use constant { GET_ATTRIBUTES => 0x801c581f, SET_ATTRIBUTES => 0x401c5820, INHERIT => 0x200, WAIT_SECONDS => 10 };

sub open_entry {
    sysopen(my $entry, $_[0], O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY) or return;
    return $entry;
}

# Flags, extent size, extents, project and the rest, as in struct fsxattr.
sub attributes_of {
    my $packed = "\0" x 28;
    ioctl($_[0], GET_ATTRIBUTES, $packed) or die "cannot read a file's project: $!\n";
    return unpack('L7', $packed);
}

sub mark_of { return "$_[1]/tagging/$_[0]{project}" }

sub is_tagged {
    my ($folder) = @_;
    my $top = open_entry($folder->{path}) or die "cannot open $folder->{path}: $!\n";
    my @attributes = attributes_of($top);
    return $attributes[3] == $folder->{project} && $attributes[0] & INHERIT && !-e mark_of(@_);
}

# A folder goes before what is in it, so that files made meanwhile inherit the project.
sub tag_tree {
    no warnings 'recursion';
    my ($path, $project, $device) = @_;
    my ($found_device) = lstat($path) or return;
    return unless (-d _ || -f _) && $found_device == ($device //= $found_device);
    my $entry = open_entry($path);
    return if !$entry && ($!{ENOENT} || $!{ELOOP} || $!{EWOULDBLOCK});
    $entry or die "cannot open a file: $!\n";
    return unless -d $entry || -f _;
    my @attributes = attributes_of($entry);
    $attributes[0] |= INHERIT if -d $entry;
    $attributes[3] = $project;
    ioctl($entry, SET_ATTRIBUTES, my $packed = pack('L7', @attributes)) or die "cannot set a file's project: $!\n";
    return unless -d $entry;
    my $handle = '/proc/self/fd/' . fileno($entry);
    opendir(my $listing, $handle) or die "cannot list a folder: $!\n";
    my @names = grep { $_ ne '.' && $_ ne '..' } readdir $listing;
    closedir($listing);
    tag_tree("$handle/$_", $project, $device) for @names;
}

sub tag_unless_locked {
    my ($folder, $state) = @_;
    open(my $mark, '>>', mark_of(@_)) or return;
    flock($mark, LOCK_EX | LOCK_NB) or return;
    truncate($mark, 0);
    if (eval { tag_tree($folder->{path}, $folder->{project}); 1 }) { unlink(mark_of(@_)) } else { print {$mark} $@ }
    close($mark);
}

sub start_detached {
    my ($state, @folders) = @_;
    require POSIX;
    my $child = fork() // die "cannot start a process: $!\n";
    return $child if $child;
    POSIX::setsid();
    open($_, '+<', '/dev/null') for \*STDIN, \*STDOUT, \*STDERR;
    tag_unless_locked($_, $state) for @folders;
    POSIX::_exit(0);
}

# A large tree goes on after the script has ended.
sub tag_folders {
    my ($state, @folders) = @_;
    -d "$state/tagging" or mkdir("$state/tagging", 0700) or die "cannot write in $state: $!\n";
    my $child = start_detached($state, @folders);
    my $deadline = time + WAIT_SECONDS;
    for (my $turn = 1; !waitpid($child, POSIX::WNOHANG()) && time < $deadline; $turn++) {
        print "sparklab:tick \n" if $turn % 50 == 0;
        select(undef, undef, undef, 0.01);
    }
    for my $folder (grep { !is_tagged($_, $state) } @folders) {
        my $mark;
        my $reason = open($mark, '<', mark_of($folder, $state)) && <$mark>;
        print $reason ? "sparklab:problem the quota of $folder->{path} does not count its files: $reason"
            : "sparklab:note the files in $folder->{path} are still being counted towards its quota\n";
    }
}
