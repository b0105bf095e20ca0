# Walks through users' folders, on servers. They may be at work there, so each entry is opened
# without following links, and is looked at, changed and entered through that handle alone.
use strict;
use warnings;
use Fcntl qw(O_RDONLY O_WRONLY O_CREAT O_NOFOLLOW O_NONBLOCK O_DIRECTORY LOCK_EX LOCK_NB);
use POSIX ();

my ($O_PATH, $OPEN_FILES, $WAIT_SECONDS) = (oct 10000000, 7, 10);
my ($GET_ATTRIBUTES, $SET_ATTRIBUTES, $INHERIT) = (0x801c581f, 0x401c5820, 0x200);

sub names_in_tree {
    my ($path) = @_;
    opendir my $folder, $path or die "$!\n";
    return grep { !/\A\.\.?\z/ } readdir $folder;
}

# Adds up what $visit gives for the files and folders on one filesystem, each before what is in it.
sub walk_tree {
    my ($path, $device, $visit, $depth) = @_;
    sysopen my $entry, $path, $O_PATH | O_NOFOLLOW or return $!{ENOENT} ? 0 : die "$!\n";
    my ($found_device, $mode, $gid) = (stat $entry)[0, 2, 5];
    my ($handle, $is_folder) = ('/proc/self/fd/' . fileno $entry, -d _);
    return 0 if $found_device != $device || !($is_folder || -f _);
    my $count = $visit->($handle, $is_folder, $mode, $gid, $depth);
    $count += walk_tree("$handle/$_", $device, $visit, $depth + 1) for $is_folder ? names_in_tree($handle) : ();
    return $count;
}

# It keeps none of the executor's pipes and locks. One handle is open for each level of a tree.
sub leave_executor {
    my ($kept) = @_;
    POSIX::setsid();
    POSIX::dup2(0, $_) for grep { $_ != fileno $kept } names_in_tree('/proc/self/fd');
    my $limits = pack 'Q2', 0, 0;
    syscall call_number('prlimit64'), 0, $OPEN_FILES, 0, $limits;
    $limits = substr($limits, 8) x 2;
    syscall call_number('prlimit64'), 0, $OPEN_FILES, $limits, 0;
    return;
}

# A large tree goes on after the answer. Gives what $work has reported by then: PATH COUNT FAILURE...
sub in_background {
    my ($work) = @_;
    pipe my $reports, my $theirs or die "cannot make a pipe: $!\n";
    if (not(fork // die "cannot start a process: $!\n")) {
        leave_executor($theirs);
        my $report = sub {
            my ($path, $task) = @_;
            my $count = eval { $task->() } // '';
            syswrite $theirs, pack '(N/a*)*', $path, $count, $@ =~ s/\n\z//r;
        };
        $report->('', sub { $work->($report); 0 });
        POSIX::_exit(0);
    }
    close $theirs;
    my ($read, $deadline) = ('', time + $WAIT_SECONDS);
    vec(my $watched = '', fileno $reports, 1) = 1;
    while (time < $deadline) {
        select(my $ready = $watched, undef, undef, 0.5) <= 0 or sysread $reports, $read, 1 << 20, length $read or last;
    }
    return fields($read);
}

# Flags, extent size, extents, project and the rest, as in struct fsxattr.
sub attributes_of {
    my ($entry) = @_;
    my $packed = "\0" x 28;
    return ioctl($entry, $GET_ATTRIBUTES, $packed) ? unpack 'L7', $packed : ();
}

# "DEVICE PROJECT" for each that is a folder. The project is one that new files inherit, or 0.
sub tree_projects {
    my @paths = @_;
    my @projects;
    for my $path (@paths) {
        my $is_open = sysopen my $folder, $path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW;
        my @attributes = $is_open ? attributes_of($folder) : ();
        push @projects, $is_open ? (stat $folder)[0] . ' ' . (@attributes && $attributes[0] & $INHERIT ? $attributes[3] : 0) : '';
    }
    return @projects;
}

sub set_project {
    my ($project, $handle, $is_folder) = @_;
    sysopen my $entry, $handle, O_RDONLY | O_NONBLOCK or return $!{EWOULDBLOCK} ? 0 : die "cannot open a file: $!\n";
    my @attributes = attributes_of($entry) or die "cannot read a file's project: $!\n";
    @attributes[0, 3] = ($attributes[0] | ($is_folder ? $INHERIT : 0), $project);
    ioctl $entry, $SET_ATTRIBUTES, my $packed = pack 'L7', @attributes or die "cannot set a file's project: $!\n";
    return 1;
}

# A folder that hands down its project lets nothing of another project be renamed in it.
sub stop_handing_down {
    my ($path) = @_;
    sysopen my $folder, $path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW or die "cannot open $path: $!\n";
    my ($flags, @rest) = attributes_of($folder) or die "cannot read the project of $path: $!\n";
    $flags & $INHERIT or return;
    ioctl $folder, $SET_ATTRIBUTES, my $packed = pack 'L7', $flags & ~$INHERIT, @rest or die "cannot set the project of $path: $!\n";
    return;
}

# The mark stands until a walk has finished, and is locked while one runs.
sub tag_tree {
    my ($mark, $path, $project, $is_nested) = @_;
    make_parents($mark);
    sysopen my $lock, $mark, O_WRONLY | O_CREAT, oct 600 or die "cannot write $mark: $!\n";
    flock $lock, LOCK_EX | LOCK_NB or return;
    stop_handing_down($path =~ s{/[^/]*\z}{}r) if $is_nested;
    my $count = walk_tree($path, (lstat $path)[0] // -1, sub { set_project($project, @_) }, 0);
    unlink $mark or die "cannot remove $mark: $!\n";
    return $count;
}

sub tree_tag {
    my ($marks, @folders) = @_;
    return in_background(sub {
        my ($report) = @_;
        while (my ($path, $project, $is_nested) = splice @folders, 0, 3) {
            $report->($path, sub { tag_tree("$marks/$project", $path, $project, $is_nested) });
        }
    });
}

# Gives whether the group could not read it.
sub let_group_read {
    my ($only_counts, $group, $handle, $is_folder, $mode, $gid, $depth) = @_;
    my ($acl, $needed) = ('system.posix_acl_access', $is_folder ? 5 : 4);
    my $has_acl = syscall(call_number('getxattr'), $handle, $acl, 0, 0) > 0;
    return 0 if !$depth || !$has_acl && (($gid == $group ? $mode >> 3 : $mode) & $needed) == $needed;
    return 1 if $only_counts;
    chown -1, $group, $handle and (!$has_acl || syscall(call_number('removexattr'), $handle, $acl) == 0) or die "$!\n";
    # A program that kept its set-group-id bit would run as that group.
    chmod $mode & oct($is_folder ? 7777 : 777) | $needed << 3, $handle or die "$!\n";
    return 1;
}

# For each PLACE GID DEADLINE, lets the group read what is inside the folders there. Without a lock, it only counts.
# It stops at a deadline that is not 0, since what it changed after that would count as late.
sub tree_share {
    my ($lock_file, @places) = @_;
    return in_background(sub {
        my ($report, $lock) = @_;
        local $SIG{ALRM} = 'DEFAULT';
        alarm($lock_file ? 600 : 2 * $WAIT_SECONDS);
        not $lock_file or sysopen $lock, $lock_file, O_WRONLY | O_CREAT, oct 600 and flock $lock, LOCK_EX or die "$!\n";
        alarm 0 if $lock_file;
        while (my ($place, $group, $deadline) = splice @places, 0, 3) {
            my ($device) = lstat $place;
            my $visit = sub { $deadline && time >= $deadline - 2 ? 0 : let_group_read(!$lock_file, $group, @_) };
            for my $name (-d _ ? grep { !/[\x00-\x1f]/ } names_in_tree($place) : ()) {
                $report->("$place/$name", sub { walk_tree("$place/$name", $device, $visit, 0) });
            }
        }
    });
}

# The timer for deadlines requires this file.
1;
