# Copies the hand-ins that are due into their records. timer.pl has the rule.
use strict;
use warnings;
no warnings 'recursion';    ## no critic (NoWarnings)
use Fcntl qw(O_WRONLY O_CREAT LOCK_SH LOCK_EX LOCK_NB S_ISDIR S_ISLNK S_ISREG);

# Beyond the first, sha256sum could not open a file. The second bounds what no quota counts.
my ($LONGEST_NAME, $MOST_UNSTORED, $MOST_NOTES) = (2000, 4 << 30, 100);

sub add_note {
    my ($job, $kind, $name, $text) = @_;
    return if ++$job->{counts}{$kind} > $MOST_NOTES + 1;
    return push @{ $job->{notes} }, $job->{counts}{$kind} > $MOST_NOTES ? 'there are more like the last'
        : shown_name($name =~ s{\A\./}{}r) . ": $text";
}

sub is_late {
    my ($job, $entry) = @_;
    return !$entry->{is_on_time} && ((stat $entry->{handle})[10] // die "$!\n") >= $job->{time};
}

sub is_too_long { my ($entry) = @_; return length $entry->{name} > $LONGEST_NAME }
sub link_text { my ($entry) = @_; return 'a symbolic link to ' . shown_name(readlink($entry->{way}) // '') . "\n" }

sub child_of {
    my ($folder, $name) = @_;
    my $child = $folder && S_ISDIR($folder->{mode}) && held_entry("$folder->{path}/$name", "$folder->{name}/$name") or return;
    # A link is read through its folder's handle.
    @$child{qw(is_on_time parent)} = ($folder->{is_on_time}, $folder);
    return $child;
}

# The entry of this name in the newest snapshot that was whole before the deadline.
sub earlier_entry {
    my ($job, $name) = @_;
    my (undef, @names) = split m{/}, $name;
    my $entry = $job->{earlier}->() or return;
    $entry = child_of($entry, $_) for @names;
    return $entry;
}

# Holes and further hard links take no room from the student, but time and room from the server.
sub fits_in {
    my ($job, $entry, $status) = @_;
    my $unstored = $status->{size} - ($job->{has_inode}{"@$entry{qw(device inode)}"}++ ? 0 : $status->{bytes});
    return 0 if $unstored > $MOST_UNSTORED - $job->{unstored};
    $job->{unstored} += $unstored if $unstored > 0;
    return 1;
}

# Gives whether it was on time, and to be had. Leases cannot keep the hand-ins closed, since all files
# of a student share one wait, and none is given while the file is open here.
sub collect_file {
    my ($job, $entry) = @_;
    my $file = !S_ISREG($entry->{mode}) || eval { open_despite_lease($job, $entry->{path}) };
    if (!$file) {
        $entry->{is_leased} = $!{EWOULDBLOCK} or die $@;    ## no critic (Carping)
        return 0;
    }
    my ($to, $status, $remark) = ("$job->{to}/$entry->{name}", exact_status($entry->{path}, 1));
    if (S_ISLNK($entry->{mode})) {
        write_new($to, link_text($entry));
        $remark = 'a symbolic link, kept as a line of text';
    } elsif (S_ISREG($entry->{mode}) && fits_in($job, $entry, $status)) {
        copy_content({}, $entry, $status, $to);
    } else {
        $remark = S_ISREG($entry->{mode}) ? 'left out, as it is mostly holes or a further hard link, and too large' : 'left out, as it is no plain file';
    }
    if (is_late($job, $entry)) {
        unlink $to or $!{ENOENT} or die "$!\n";
        return 0;
    }
    add_note($job, 'other', $entry->{name}, $remark) if $remark;
    lstat $to or return 1;
    $job->{files}++;
    $job->{bytes} += -s _;
    my $mode = S_ISREG($entry->{mode}) && $entry->{mode} & oct(100) ? 555 : 444;
    chmod oct $mode, $to and utime @$entry{qw(time time)}, $to or die "$!\n";
    return 1;
}

sub collect_earlier {
    my ($job, $name, $what_happened) = @_;
    my $earlier = earlier_entry($job, $name);
    my $outcome = $earlier && collect_entry($job, $earlier) ? "this is from the snapshot of $job->{earlier_time}" : 'left out';
    return add_note($job, 'late', $name, "$what_happened; $outcome");
}

# A folder that has changed may have lost something, or hold under its name what had another.
sub collect_folder {
    my ($job, $folder) = @_;
    my ($to, %has) = "$job->{to}/$folder->{name}" =~ s{/\.\z}{}r;
    mkdir $to, oct 700 or die "$!\n";
    for my $name (held_names($folder)) {
        my $child = child_of($folder, $name) // next;
        $has{$name} = 1;
        next if collect_entry($job, $child);
        collect_earlier($job, $child->{name}, $child->{is_leased} ? 'kept from being read by a program' : 'changed after the deadline');
    }
    if (is_late($job, $folder)) {
        add_note($job, 'late', "$folder->{name}/" =~ s{\A\./\z}{the hand-in}r, 'changed after the deadline, so names may have changed or gone');
        my $earlier = earlier_entry($job, $folder->{name});
        collect_earlier($job, "$folder->{name}/$_", 'gone, perhaps after the deadline') for grep { !$has{$_} } $earlier ? held_names($earlier) : ();
        return 1 if $folder->{name} ne '.' && rmdir $to;
    }
    chmod oct 555, $to or die "$!\n";
    return 1;
}

# Gives false if it has changed since the deadline.
sub collect_entry {
    my ($job, $entry) = @_;
    return add_note($job, 'other', substr($entry->{name}, 0, 200) . '...', 'left out, as its path is too long') || 1
        if is_too_long($entry);
    return collect_folder($job, $entry) if S_ISDIR($entry->{mode});
    return !is_late($job, $entry) && collect_file($job, $entry);
}

# The record is made under another name. Only the staff and the student can enter its copy.
sub collect_hand_in {
    my ($course, $hand_in, $folder, $job) = @_;
    my $new = record_path($course, $hand_in) . '.new';
    remove_tree($new);
    mkdir $new, oct 700 or die "$!\n";
    @$job{qw(to time files bytes unstored notes)} = ("$new/files", $hand_in->{time}, 0, 0, 0, []);
    $folder ? collect_folder($job, $folder) : mkdir $job->{to}, oct 700 or die "$!\n";
    set_permissions(open_exactly($job->{to}), 0, $course->{staff}, 550, $course->{has_acls} ? "u::5,u:$hand_in->{uid}:5,g::5,m::5,o::0" : '');
    return write_new("$new/about", join '', map {"$_\n"}
        join("\t", $job->{folder}, time, @$job{qw(files bytes)}, $job->{counts}{late} // 0), @{ $job->{notes} });
}

# A collection does without snapshots, whose own timer tells of their problems.
sub snapshot_folder {
    my ($course) = @_;
    my ($folder) = grep { $_->{project} == $course->{project} && $_->{path} } eval { folders() };
    return $folder;
}

sub snapshot_ahead {
    my ($course) = @_;
    my $folder = snapshot_folder($course);
    return $folder && $folder->{is_scheduled} && eval { take($folder) };
}

# A copy may have begun before the deadline and ended after it.
sub snapshot_before {
    my ($folder, $deadline) = @_;
    for my $time (reverse grep { $_ < $deadline } @{ $folder ? $folder->{times} : [] }) {
        my $snapshot = eval { open_snapshot($folder, $time) } // next;
        next if !$folder->{method}{is_atomic} && ((stat "$snapshot->{path}/..")[10] // $deadline) >= $deadline;
        my $find = eval { hand_in_finder("$snapshot->{path}/hand-in") } // next;
        return { %$snapshot, find => $find, time => time_text($time) };
    }
    return { find => sub { } };
}

# The first atomic one since the deadline. If there is none to be had, the live files do as well.
sub snapshot_after {
    my ($folder, $deadline) = @_;
    return if !$folder || !$folder->{method}{is_atomic};
    my ($time) = grep { $_ > $deadline && $_ <= time } @{ $folder->{times} };
    return eval {
        take($folder) if !$time;
        die "none was taken\n" if $folder->{problem};
        open_snapshot($folder, $time // $folder->{times}[-1]);
    };
}

# Students are "other" there. With subtree_check, the kernel's server then refuses their open files
# too. The guard leaves it closed while its lock is held. Gives a function that opens it again.
sub close_hand_ins {
    my ($course, $guards_lock) = @_;
    my $closed = lock_named("closed-$course->{project}", LOCK_SH);
    my $lock;
    sysopen $lock, $guards_lock, O_WRONLY | O_CREAT, oct 600 and flock $lock, LOCK_SH or die "cannot lock $guards_lock: $!\n";
    my $place = eval { open_exactly("$course->{path}/hand-in") } // die "cannot open hand-in: $@";    ## no critic (Carping)
    chmod oct 2750, $place or die "cannot close hand-in: $!\n";
    return sub {
        $lock or return;
        # Another deadline of the course may be at work.
        not flock $closed, LOCK_EX | LOCK_NB or chmod oct 2751, $place or die "cannot open hand-in again: $!\n";
        undef $_ for $closed, $lock;
    };
}

# Someone else may have had this login when their work was collected.
sub folder_namer {
    my ($course, $name) = @_;
    prepare_deadline_folder($course, $name);
    my %id_of = map { $_->{folder} => $_->{id} } records_of($course, $name);
    return sub { ($id_of{ $_[0]{login} } // $_[0]{id}) == $_[0]{id} ? $_[0]{login} : "$_[0]{login}~$_[0]{uid}" };
}

# Gives the problems. One hand-in that fails stops no other.
sub copy_hand_ins {
    my ($course, $time, $reopen, @hand_ins) = @_;
    my $folder = snapshot_folder($course);
    my $frozen = snapshot_after($folder, $time);
    $reopen->() if $frozen;
    my $find = hand_in_finder(($frozen ? $frozen->{path} : $course->{path}) . '/hand-in');
    my ($before, %namers, @problems);
    prepare_walk();
    for my $hand_in (@hand_ins) {
        my %job = (folder => ($namers{ $hand_in->{name} } //= folder_namer($course, $hand_in->{name}))->($hand_in));
        local $job{earlier} = sub {
            $job{earlier_time} = ($before //= snapshot_before($folder, $time))->{time};
            my $entry = $before->{find}->($hand_in) or return;
            # A copy has ctimes of its own.
            $entry->{is_on_time} = !$folder->{method}{is_atomic};
            return $entry;
        };
        $hand_in->{is_copied} = eval { collect_hand_in($course, $hand_in, $find->($hand_in), \%job); 1 }
            or push @problems, "$hand_in->{name} of $hand_in->{login}: " . shown_name($@ =~ s/\n\z//r);
    }
    return @problems;
}

sub collect_course {
    my ($course, $time, $guards_lock) = @_;
    my $lock = lock_named("collect-$course->{project}-$time", LOCK_EX);
    my $reopen = close_hand_ins($course, $guards_lock);
    my @hand_ins = grep { !-d record_path($course, $_) } map { $_->{time} == $time ? @{ $_->{hand_ins} } : () } @{ $course->{dues} };
    my @problems;
    eval { @problems = copy_hand_ins($course, $time, $reopen, @hand_ins); 1 } or @problems = $@ =~ s/\n\z//r;
    $reopen->();
    sync_filesystem("$course->{path}/collected");
    for my $hand_in (@hand_ins) {
        my $record = record_path($course, $hand_in);
        rename "$record.new", $record or die "cannot write $record: $!\n" if $hand_in->{is_copied};
        remove_tree("$record.new");
    }
    my %names = map { $_->{name} => 1 } @hand_ins;
    publish_course($course, keys %names);
    die join('; ', @problems), "\n" if @problems;
    return;
}

1;
