# ZFS's own snapshots, DATASET@sparklab-PROJECT-TIME, of the folders that are datasets. Others on the
# same datasets are left alone. The dataset of a home that has gone is "retired" by executor/zfs.pl,
# and goes with its last snapshot.
#
# Channel programs do the work on many datasets: each is one call of the kernel, and one write to the
# pool. The zfs command would load every property of every dataset.
use strict;
use warnings;
use Fcntl qw(LOCK_EX);
use Errno qw(EBUSY ENOENT);

# Under .zfs they would be mounted inside an export, and each would flush the NFS server as it expired.
my $MOUNTS = '/run/sparklab-snapshots/mounts';
my (%left_in_retired, @doomed, %disk_above, %disks, $opened);

# A replica has the same snapshots, but another name than the one that its original is marked with.
my $LIST = <<'END';
local found = {}
local function visit(dataset)
    if zfs.get_prop(dataset, "sparklab:retired") == dataset then found[#found + 1] = dataset end
    if zfs.get_prop(dataset, "sparklab:original") == dataset then
        for snapshot in zfs.list.snapshots(dataset) do
            if string.find(snapshot, "@sparklab-", 1, true) then found[#found + 1] = snapshot end
        end
    end
    for child in zfs.list.children(dataset) do visit(child) end
end
visit(words[1])
return table.concat(found, "\n")
END

# It runs once all that was written before it is on disk, so "written" is of this moment.
my $TAKE = <<'END';
local taken = {}
for at = 2, #words, 3 do
    local dataset, project, previous = words[at], words[at + 1], words[at + 2]
    local start, time = dataset .. "@sparklab-" .. project .. "-", tonumber(words[1])
    if not zfs.exists(start .. previous)
        or zfs.get_prop(dataset, "written@sparklab-" .. project .. "-" .. previous) > 0 then
        if zfs.get_prop(dataset, "sparklab:original") ~= dataset then
            zfs.sync.set_prop(dataset, "sparklab:original", dataset)
        end
        while zfs.exists(start .. time) do time = time + 1 end
        taken[#taken + 1] = project .. " " .. time .. " " .. zfs.sync.snapshot(start .. time)
    end
end
return table.concat(taken, "\n")
END

# One that the site holds, as for a replica, goes when it is released.
my $DESTROY = <<'END';
local failed = {}
for _, snapshot in ipairs(words) do
    local failure = zfs.sync.destroy{snapshot, defer = true}
    if failure ~= 0 then failed[#failed + 1] = failure .. " " .. snapshot end
end
return table.concat(failed, "\n")
END

sub answer_of {
    my ($input, @command) = @_;
    pipe my $theirs, my $ours or die "cannot make a pipe: $!\n";
    print {$ours} $input and close $ours or die "cannot write to $command[0]: $!\n";
    my $child = open(my $pipe, '-|') // die "cannot start a process: $!\n";
    if (!$child) {
        open STDIN, '<&', $theirs and open STDERR, '>&', \*STDOUT and exec { $command[0] } @command;
        kill 'KILL', $$;
    }
    my $text = do { local $/ = undef; readline $pipe } // '';
    close $pipe or die(($text =~ s/\s+\z//r =~ s/\n/ /gr || "cannot run $command[0]") . "\n");
    return $text;
}

sub run_in_pool {
    my ($pool, $program, @words) = @_;
    my @options = (qw(-t 100000000 -m 67108864), $program eq $LIST ? '-n' : ());
    my $answer = answer_of("local words = (...).argv\n$program", qw(zfs program), @options, $pool, '-', @words);
    my ($text) = $answer =~ /return: '(.*)'\s*\z/s or die "ZFS gave no answer\n";
    return split /\n/, $text;
}

sub pool_of { my ($name) = @_; return $name =~ s{[/@].*}{}sr }

# For each mount point its dataset, or '' for any other mount.
sub datasets_by_path {
    my %at;
    for my $line (split /\n/, content_of('/proc/self/mountinfo')) {
        my ($root, $point, $type, $source) = $line =~ /\A(?:\S+ ){3}(\S+) (\S+) .*? - (\S+) (\S*)/ or next;
        s/\\([0-7]{3})/chr oct $1/ge for $point, $source;
        $at{$point} = $type eq 'zfs' && $root eq '/' ? $source : '';
    }
    return \%at;
}

# For each project and time, the dataset that has the snapshot.
sub find_snapshots {
    my ($mounted, @folders) = @_;
    my ($root, %found) = setting('root');
    $root =~ s{/[^/]*\z}{} while $root && !exists $mounted->{$root};
    my %is_pool = map { pool_of($_) => 1 } grep {$_} @$mounted{ $root || '/', map { $_->{path} } @folders };
    %left_in_retired = ();
    for my $name (map { run_in_pool($_, $LIST, $_) } sort keys %is_pool) {
        $left_in_retired{$name} = 0 if $name !~ /@/;
        my ($dataset, $project, $time) = $name =~ /\A(.*)\@sparklab-(\d+)-(\d+)\z/ or next;
        $found{$project}{$time} //= $dataset;
        $left_in_retired{$dataset}++ if exists $left_in_retired{$dataset};
    }
    return %found;
}

# The folder under a dataset that is not mounted has no mode at all.
sub claim_datasets {
    my @listed = @_;
    my $mounted = datasets_by_path();
    my %found = find_snapshots($mounted, @listed);
    my @folders = grep { $mounted->{ $_->{path} } || (lstat $_->{path} ? !((lstat _)[2] & oct 7777) : $found{ $_->{project} }) } @listed;
    my %is_listed = map { $_->{project} => 1 } @folders;
    push @folders, map { +{ project => $_ } } grep { !$is_listed{$_} } sort keys %found;
    for my $folder (@folders) {
        $folder->{dataset} = $mounted->{ $folder->{path} // '' };
        $folder->{dataset_of} = $found{ $folder->{project} } // {};
        $folder->{times} = [sort { $a <=> $b } keys %{ $folder->{dataset_of} }];
    }
    return @folders;
}

sub snapshot_name { my ($folder, $time) = @_; return "$folder->{dataset_of}{$time}\@sparklab-$folder->{project}-$time" }

sub take_in_pool {
    my ($pool, @folders) = @_;
    my %folder_of = map { $_->{project} => $_ } @folders;
    for my $line (run_in_pool($pool, $TAKE, next_time(@folders), map { (@$_{qw(dataset project)}, $_->{times}[-1] // 0) } @folders)) {
        my ($project, $time, $failure) = split ' ', $line;
        my $folder = $folder_of{$project};
        local $! = $failure;
        $folder->{problem} = "$!" and next if $failure;
        push @{ $folder->{times} }, $time;
        $folder->{dataset_of}{$time} = $folder->{dataset};
    }
    return;
}

sub take_snapshots {
    my @folders = @_;
    my ($mounted, %folders_in) = datasets_by_path();
    for my $folder (@folders) {
        $folder->{dataset} = $mounted->{ $folder->{path} } or $folder->{problem} = "$folder->{path} is not mounted" and next;
        push @{ $folders_in{ pool_of($folder->{dataset}) } }, $folder;
    }
    for my $pool (sort keys %folders_in) {
        next if eval { take_in_pool($pool, @{ $folders_in{$pool} }); 1 };
        $_->{problem} = $@ =~ s/\n\z//r for @{ $folders_in{$pool} };
    }
    return;
}

sub path_of_snapshot {
    my ($folder, $time) = @_;
    my $name = snapshot_name($folder, $time);
    return $folder->{dataset_of}{$time} eq ($folder->{dataset} // '') ? "$folder->{path}/.zfs/snapshot/" . $name =~ s/.*@//r : $name;
}

sub unmount_snapshot {
    my ($path) = @_;
    return if rmdir $path or $! == ENOENT;
    return eval { answer_of('', qw(umount --lazy --no-canonicalize --), $path); rmdir $path };
}

sub Mounted::DESTROY {
    my ($mount) = @_;
    local ($@, $!, $?) = ('', 0, 0);
    return $mount->{process} == $$ ? unmount_snapshot($mount->{path}) : ();
}

sub mount_snapshot {
    my ($folder, $time) = @_;
    my $mount = bless { path => "$MOUNTS/$$." . ++$opened, process => $$ }, 'Mounted';
    mkdir $MOUNTS, oct 700;
    unmount_snapshot($mount->{path});
    mkdir $mount->{path}, oct 700 or die "cannot write in $MOUNTS: $!\n";
    answer_of('', qw(mount -t zfs -o), 'ro,nosuid,nodev,noexec', '--', snapshot_name($folder, $time), $mount->{path});
    return $mount;
}

sub unmount_leftovers {
    opendir my $names, $MOUNTS or return;
    unmount_snapshot("$MOUNTS/$_") for grep { /\A(\d+)\./ && !kill 0, $1 } readdir $names;
    return;
}

sub destroy_doomed {
    my (%names_in, @failures);
    unmount_leftovers();
    push @{ $names_in{ pool_of($_) } }, $_ for splice @doomed;
    for my $pool (sort keys %names_in) {
        while (my @names = splice @{ $names_in{$pool} }, 0, 2000) {
            push @failures, grep { $_->[0] != ENOENT } map { [split / /, $_, 2] } run_in_pool($pool, $DESTROY, @names);
        }
    }
    %disk_above = %disks = ();
    # One that has been opened meanwhile goes the next time.
    my ($failure) = grep { $_->[0] != EBUSY } @failures or return;
    local $! = $failure->[0];
    die "cannot remove $failure->[1]: $!\n";
}

sub figures_of {
    my ($properties, @datasets) = @_;
    return map { [split /\t/] } @datasets ? split /\n/, answer_of('', qw(zfs list -Hp -o), "name,$properties", @datasets) : ();
}

sub datasets_of { my ($folder) = @_; return keys %{ { map { $folder->{dataset_of}{$_} => 1 } @{ $folder->{times} } } } }

sub measure_snapshots {
    my @folders = @_;
    my %held = map { $_->[0] => $_->[ exists $left_in_retired{ $_->[0] } ? 1 : 2 ] }
        figures_of('used,usedbysnapshots', map { datasets_of($_) } @folders);
    for my $folder (@folders) {
        $folder->{cost} = 0;
        $folder->{cost} += $held{$_} for datasets_of($folder);
    }
    return;
}

# They are destroyed together, unless the room that each one frees is being counted.
sub doom_snapshot {
    my ($folder, $time) = @_;
    push @doomed, snapshot_name($folder, $time);
    $left_in_retired{ $folder->{dataset_of}{$time} }-- if $left_in_retired{ $folder->{dataset_of}{$time} };
    defined $folder->{cost} or return;
    destroy_doomed();
    $folder->{times} = [grep { $_ != $time } @{ $folder->{times} }];
    return measure_snapshots($folder);
}

sub sweep_datasets {
    destroy_doomed();
    my $lock = lock_named('retired', LOCK_EX);
    for my $dataset (grep { !$left_in_retired{$_} } sort keys %left_in_retired) {
        delete $left_in_retired{$dataset};
        my ($found) = eval { figures_of('mountpoint', $dataset) };
        $found or $@ =~ /does not exist/ ? next : die $@;    ## no critic (Carping)
        # The site's own snapshots are the site's to remove.
        next if $found->[1] ne 'none' || answer_of('', qw(zfs list -H -t snapshot -o name), $dataset) =~ /\@(?!sparklab-)/;
        answer_of('', qw(zfs destroy -r), $dataset);
    }
    return;
}

# The pool, or the nearest dataset above that has a quota.
sub disk_of_dataset {
    my ($folder) = @_;
    my $dataset = $folder->{dataset} || (values %{ $folder->{dataset_of} })[0] // return;
    my @above = $dataset =~ s{/[^/]*\z}{}r;
    return $disk_above{ $above[0] } //= do {
        push @above, $above[-1] =~ s{/[^/]*\z}{}r while $above[-1] =~ m{/};
        my ($name, $used, $free) = @{ (grep { $_->[3] || $_->[0] !~ m{/} } reverse figures_of('used,available,quota', @above))[0] };
        $disks{$name} //= { name => $name, size => $used + $free, free => $free };
    };
}

add_method(is_atomic => 1, claim => \&claim_datasets, take => \&take_snapshots, path => \&path_of_snapshot,
    mount => \&mount_snapshot, remove => \&doom_snapshot, sweep => \&sweep_datasets, disk => \&disk_of_dataset,
    measure => \&measure_snapshots);
