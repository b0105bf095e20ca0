# Copies a tree in which users may be at work, with its owners, modes, ACLs, attributes, times, holes
# and hard links. It follows no link, and leaves out sockets and what other mounts hold.
use strict;
use warnings;
no warnings 'recursion';    ## no critic (NoWarnings)
use Fcntl qw(O_RDONLY O_WRONLY O_CREAT O_EXCL O_NONBLOCK S_ISDIR S_ISLNK S_ISREG S_ISSOCK);

my ($AT_FDCWD, $NO_FOLLOW, $BASIC_STATS, $MOUNT_ROOT) = (-100, 0x100, 0x7ff, 0x2000);
my ($O_NOATIME, $FICLONE, $BILLION) = (oct 1000000, 0x40049409, 1_000_000_000);
# Twice what a path may have. Without a limit, a user's nested folders could use up the memory.
my $LONGEST_NAME = 8192;
my ($LEASE_SECONDS, $PAUSE) = (120, 0.005);
my ($statx, $status_room) = (undef, "\0" x 256);

# As lstat, or stat if it follows, with times in nanoseconds. Nothing if it has gone.
sub exact_status {
    my ($path, $follows) = @_;
    syscall($statx //= call_number('statx'), $AT_FDCWD, $path, $follows ? 0 : $NO_FOLLOW, $BASIC_STATS, $status_room) == 0
        or return $!{ENOENT} ? () : die "cannot look at it: $!\n";
    my ($flags, $links, $mode, $inode, $size, $blocks, @times) = unpack 'x8 Q L x8 S x2 Q3 x24 x16 (q L x4)2', $status_room;
    return { is_mount => $flags & $MOUNT_ROOT, links => $links, mode => $mode, inode => $inode, size => $size, bytes => $blocks * 512,
        changed => $times[0] * $BILLION + $times[1], modified => "@times[2, 3]" };
}

# Gives whether the two now share their blocks.
sub clone_file { my ($from, $to) = @_; return ioctl $to, $FICLONE, fileno $from }

sub copy_extents {
    my ($from, $to, $size) = @_;
    for my $extent (data_extents($from)) {
        my ($at, $end) = @$extent;
        sysseek $from, $at, 0 and sysseek $to, $at, 0 or die "cannot seek: $!\n";
        while ($at < $end) {
            my $sent = syscall call_number('sendfile'), fileno $to, fileno $from, 0, $end - $at or last;
            $at += $sent > 0 ? $sent : die "$!\n";
        }
    }
    truncate $to, $size or die "$!\n";
    return;
}

# A user's lease makes an open wait for 45 seconds, file after file. So a whole copy has only so much patience.
sub open_despite_lease {
    my ($copy, $path) = @_;
    my $file;
    until (sysopen $file, $path, O_RDONLY | O_NONBLOCK | $O_NOATIME) {
        $!{EWOULDBLOCK} or die "cannot read it: $!\n";
        ($copy->{waited} += $PAUSE) < $LEASE_SECONDS or die "a program does not let go of it\n";
        select undef, undef, undef, $PAUSE;    ## no critic (SleepViaSelect)
    }
    return $file;
}

sub copy_content {
    my ($copy, $entry, $status, $way) = @_;
    my $from = open_despite_lease($copy, $entry->{path});
    sysopen my $to, $way, O_WRONLY | O_CREAT | O_EXCL, oct 600 or die "$!\n";
    if ($status->{size} && !clone_file($from, $to)) {
        $copy->{written} += $status->{bytes} || 1;
        $copy->{written} <= ($copy->{room} // $copy->{written}) or die "there is too little room\n";
        copy_extents($from, $to, $status->{size});
    }
    close $to or die "$!\n";
    return;
}

# chown clears the set-id bits, and an ACL changes the mode, so the order matters.
sub copy_permissions {
    my ($entry, $status, $way) = @_;
    my $path = (my $made = held_entry($way, $entry->{name}) // die "its copy has gone\n")->{path};
    my %attributes = held_attributes($entry, qr/./s);
    my $times = pack 'q4', $entry->{read}, 0, split ' ', $status->{modified};
    chown @$entry{qw(uid gid)}, $path or die "$!\n";
    for my $key (keys %attributes) {
        syscall(call_number('setxattr'), $path, $key, $attributes{$key}, length $attributes{$key}, 0) == 0 or die "cannot set $key: $!\n";
    }
    S_ISLNK($entry->{mode}) or chmod $entry->{mode} & oct 7777, $path or die "$!\n";
    syscall(call_number('utimensat'), $AT_FDCWD, $path, $times, 0) == 0 or die "$!\n";
    return;
}

# Or what is made in it would get ACL entries that its original lacks.
sub drop_default_acl {
    my ($path) = @_;
    syscall(call_number('removexattr'), $path, my $key = 'system.posix_acl_default') == 0
        or $!{ENODATA} or $!{EOPNOTSUPP} or die "cannot remove an ACL: $!\n";
    return;
}

# A lack of room would strike the next entry too. Of a folder, what has been copied stays, as root's.
sub leave_out {
    my ($copy, $way, $name, $failure) = @_;
    die $failure if !$copy->{left_out} || $failure =~ /(?:little room|left on device|quota exceeded)\n\z/;    ## no critic (Carping)
    unlink $way or rmdir $way or $!{ENOENT} or $!{ENOTEMPTY} or die "$!\n";
    return $copy->{left_out}->($name, $failure);
}

sub copy_folder {
    my ($copy, $entry, $way) = @_;
    mkdir $way, oct 700 or die "$!\n";
    $copy->{device} //= $entry->{device};
    return if $entry->{device} != $copy->{device} || $entry->{is_mount} && $entry->{name} ne '.';
    die "it is nested too deeply\n" if length $entry->{name} > $LONGEST_NAME;
    my $made = held_entry($way, $entry->{name});
    my $reuse = $copy->{enter} && $copy->{enter}->($entry);
    for my $child (held_names($entry)) {
        my @words = ("$entry->{path}/$child", "$made->{path}/$child", "$entry->{name}/$child");
        $copy->{at} = $words[2];
        eval { copy_entry($copy, @words) if !$reuse || !$reuse->($child, @words); 1 } or leave_out($copy, @words[1, 2], $@);
    }
    $copy->{at} = $entry->{name};
    return;
}

sub copy_entry {
    my ($copy, $from, $way, $name) = @_;
    my $entry = held_entry($from, $name) or return;
    my $status = exact_status($entry->{path}, 1);
    my $mode = $entry->{mode};
    $entry->{is_mount} = $status->{is_mount};
    return if S_ISSOCK($mode) || $copy->{wants} && !$copy->{wants}->($entry, $status);
    if (S_ISDIR($mode)) {
        copy_folder($copy, $entry, $way);
    } elsif (S_ISREG($mode)) {
        my $first = $status->{links} > 1 && ($copy->{first_names}{"@$status{qw(inode changed)}"} //= $name);
        return if $first && $first ne $name && link "$copy->{top}/$first", $way;
        copy_content($copy, $entry, $status, $way);
    } elsif (S_ISLNK($mode)) {
        symlink readlink($from) // return, $way or die "$!\n";
    } else {
        syscall(call_number('mknodat'), $AT_FDCWD, $way, $mode, $entry->{special}) == 0 or die "$!\n";
    }
    copy_permissions($entry, $status, $way);
    return $copy->{copied} && $copy->{copied}->($status);
}

# $to is made, and nobody but root may be able to reach it. A name is "./PATH". Gives how many bytes
# were written and not cloned; the caller syncs those. The options:
#
#   room                   the most bytes to write
#   wants(ENTRY, STATUS)   whether to copy it; see held_entry() and exact_status()
#   copied(STATUS)         follows each entry, but not the further names of a file
#   left_out(NAME, CAUSE)  is told of an entry that cannot be copied; without it, the whole copy fails
#   enter(ENTRY)           comes before what is in a folder. It may give a function(CHILD, FROM, TO, NAME),
#                          which says whether it has made that entry itself.
sub copy_tree {
    my ($from, $to, %copy) = @_;
    @copy{qw(top at written)} = ($to, '.', 0);
    eval { copy_entry(\%copy, $from, $to, '.'); 1 } or die 'cannot copy ', substr($copy{at} =~ s{\A\./}{}r, -200), ": $@";    ## no critic (Carping)
    lstat $to or die "it has gone\n";
    return $copy{written};
}

sub sync_filesystem {
    my ($path) = @_;
    sysopen my $folder, $path, O_RDONLY or die "cannot open $path: $!\n";
    syscall(call_number('syncfs'), fileno $folder) == 0 or die "cannot write to the disk: $!\n";
    return;
}

# rm follows no link. It is told the path as this process has it.
sub remove_tree {
    my ($path) = @_;
    lstat $path or return;
    system('rm', '-rf', '--one-file-system', '--', $path =~ s{\A/proc/self/}{/proc/$$/}r) == 0 or die "cannot remove a tree\n";
    return;
}

1;
