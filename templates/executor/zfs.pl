# Makes, moves and removes the ZFS datasets of homes and exports. See backend/fs/zfs.c.
#
# A dataset belongs to the path that its property mountpoint names, whatever it is called. Each change
# that is cut off leaves it mounted there, or ready for zfs_mount. Under it lies an empty folder that
# is immutable, so that not even root writes there while it is away.
use strict;
use warnings;
use Fcntl qw(O_RDONLY O_WRONLY O_CREAT O_DIRECTORY O_NOFOLLOW LOCK_EX);

my ($GET_FLAGS, $SET_FLAGS, $IMMUTABLE) = (0x80086601, 0x40086602, 0x10);
# Commands that run side by side share one write to the pool.
my $AT_ONCE = 16;

sub output_of {
    my @command = @_;
    my $child = open(my $pipe, '-|') // die "cannot start a process: $!\n";
    if (!$child) {
        open STDERR, '>&', \*STDOUT or exit 126;
        exec { $command[0] } @command or exit 127;
    }
    my $text = do { local $/ = undef; readline $pipe } // '';
    close $pipe or die(($text =~ s/\s+\z//r || "cannot run $command[0]") . "\n");
    return $text;
}

# Does $task for each item, and then dies with the first failure.
sub side_by_side {
    my ($task, @items) = @_;
    pipe my $failures, my $theirs or die "cannot make a pipe: $!\n";
    my @workers;
    for my $first (grep { $_ < @items } 0 .. $AT_ONCE - 1) {
        push @workers, fork // die "cannot start a process: $!\n";
        next if $workers[-1];
        for (my $at = $first; $at < @items; $at += $AT_ONCE) {
            eval { $task->($items[$at]); 1 } or syswrite $theirs, $@;
        }
        exit 0;
    }
    close $theirs;
    my ($failure) = readline $failures;
    for my $worker (@workers) {
        waitpid $worker, 0;
        $failure //= "it was cut off\n" if $?;
    }
    die($failure =~ s/\n\z//r . "\n") if $failure;
    return;
}

# Apply and the work on single homes run under different locks.
sub lock_datasets {
    my $lock;
    sysopen $lock, '/run/sparklab-host.datasets', O_WRONLY | O_CREAT, oct 600 and flock $lock, LOCK_EX or die "$!\n";
    return $lock;
}

# For each mount point its dataset, or '' for any other mount.
sub mounted_datasets {
    my %at;
    for my $line (split /\n/, text_of('/proc/self/mountinfo') // die "cannot read the mounts: $!\n") {
        my ($root, $point, $type, $source) = map {s/\\([0-7]{3})/chr oct $1/ger} $line =~ /\A(?:\S+ ){3}(\S+) (\S+) .*? - (\S+) (\S*)/;
        $at{$point} = $type eq 'zfs' && $root eq '/' ? $source : '' if defined $point;
    }
    return \%at;
}

sub dataset_above {
    my ($mounted, $path) = @_;
    while ($path =~ s{/[^/]*\z}{}) {
        return $mounted->{ $path || '/' } if exists $mounted->{ $path || '/' };
    }
    return '';
}

# Each has its path, name, whether it is mounted, and the properties. One that is not mounted counts only
# if it descends from the dataset above its path: a replica in another pool names the same path.
sub datasets {
    my ($mounted, @properties) = @_;
    grep {$_} values %$mounted or return;
    my @found;
    for my $line (split /\n/, output_of(qw(zfs list -Hp -t filesystem -o), join ',', qw(mountpoint name canmount), @properties)) {
        my ($path, $name, $can_mount, @values) = split /\t/, $line, -1;
        next if $path !~ m{\A/} || !defined $can_mount;
        my $is_here = exists $mounted->{$path} ? $mounted->{$path} eq $name
            : $can_mount eq 'on' && !index $name, dataset_above($mounted, $path) . '/';
        push @found, [$path, $name, exists $mounted->{$path} ? 1 : 0, @values] if $is_here;
    }
    return @found;
}

sub zfs_list { my @properties = @_; return map { join "\t", @$_ } datasets(mounted_datasets(), @properties) }

sub set_immutable {
    my ($path, $wanted) = @_;
    my ($folder, $flags) = (undef, pack 'Q', 0);
    sysopen $folder, $path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW and ioctl $folder, $GET_FLAGS, $flags or die "$path: $!\n";
    my $found = unpack 'L', $flags;
    return if !($found & $IMMUTABLE) == !$wanted;
    ioctl $folder, $SET_FLAGS, $flags = pack 'L x4', $found ^ $IMMUTABLE or die "cannot change the flags of $path: $!\n";
    return;
}

sub has_files {
    my ($path) = @_;
    opendir my $folder, $path or return lstat $path ? 1 : 0;
    return scalar grep { !/\A\.\.?\z/ } readdir $folder;
}

sub remove_mount_point {
    my ($path) = @_;
    lstat $path or return;
    set_immutable($path, 0);
    rmdir $path or die "cannot remove $path: $!\n";
    return;
}

sub mount_dataset {
    my ($name, $path) = @_;
    has_files($path) and die "what is in $path would be hidden by $name; move it away\n";
    make_parents($path);
    remove_mount_point($path);
    mkdir $path, 0 or die "cannot create $path: $!\n";
    set_immutable($path, 1);
    output_of(qw(zfs mount), $name);
    chmod 0, "$path/.zfs" or $!{ENOENT} or die "cannot close $path/.zfs: $!\n";
    return;
}

# The NFS server keeps mounts busy, and remembers those that were missing. It need not be running.
sub flush_nfs { return eval { output_of(qw(exportfs -f)) } }

sub zfs_mount {
    my ($path) = @_;
    my $lock = lock_datasets();
    my @away = map { $_->[1] } grep { $_->[0] eq $path && !$_->[2] } datasets(mounted_datasets()) or return;
    @away == 1 or die "several datasets have that mount point: @away\n";
    mount_dataset($away[0], $path);
    flush_nfs();
    return;
}

# The words are PROPERTIES, between spaces, and then pairs of a label and a path. A path stays as it is
# if it has files or a mount, or does not lie on ZFS.
sub zfs_make {
    my ($properties, @pairs) = @_;
    my %label_of = reverse @pairs;
    my $lock = lock_datasets();
    my $mounted = mounted_datasets();
    my @paths = grep { !exists $mounted->{$_} && !has_files($_) && dataset_above($mounted, $_) } sort keys %label_of or return;
    my %is_taken = map { $_ => 1 } split /\n/, output_of(qw(zfs list -H -t filesystem -o name));
    my %existing = map { @$_[0, 1] } datasets($mounted);
    my %name_of = %existing;
    for my $path (grep { !$existing{$_} } @paths) {
        my $parent = dataset_above($mounted, $path) . '/sparklab';
        output_of(qw(zfs create -u -o mountpoint=none), $parent) if !$is_taken{$parent}++;
        my ($name, $number) = ("$parent/" . $label_of{$path} =~ s/[^\w.-]/_/gr, 1);
        $name_of{$path} = $name;
        $name_of{$path} = "$name." . ++$number while $is_taken{ $name_of{$path} }++;
    }
    my @options = map { ('-o', $_) } split ' ', $properties;
    return side_by_side(sub {
        my ($path) = @_;
        output_of(qw(zfs create -u), @options, '-o', "mountpoint=$path", $name_of{$path}) if !$existing{$path};
        mount_dataset($name_of{$path}, $path);
    }, @paths);
}

sub check_detachable {
    my ($mounted, $path) = @_;
    my ($inner) = grep { !index $_, "$path/" } keys %$mounted;
    die "a filesystem is mounted at $inner; unmount it first\n" if $inner;
    output_of(qw(zfs get -H -o value mountpoint), $mounted->{$path}) eq "$path\n" or die "ZFS itself did not mount $path\n";
    return;
}

# Files that nodes have open stay open.
sub detach {
    my ($path) = @_;
    output_of(qw(umount --lazy --no-canonicalize --), $path);
    flush_nfs();
    return remove_mount_point($path);
}

# As folder_rename, where an identity of "-" is any.
sub zfs_move {
    my ($old, $identity, $new) = @_;
    my $lock = lock_datasets();
    my $mounted = mounted_datasets();
    my @found = lstat $old or die "$!\n";
    $identity eq '-' or $identity eq join ':', @found[0, 1], $found[2] >> 12 or die "it has been replaced meanwhile\n";
    lstat $new and die "$new is taken\n";
    my $name = $mounted->{$old} or return rename($old, $new) ? () : die "$!\n";
    # While it is open, it keeps its device number.
    opendir my $held, $old or die "$!\n";
    check_detachable($mounted, $old);
    detach($old);
    output_of(qw(zfs set), "mountpoint=$new", $name);
    mount_dataset($name, $new) if !exists mounted_datasets()->{$new};
    return;
}

# Destroys the datasets that are mounted directly in a folder. One that has snapshots is only
# emptied and retired: snapshots/zfs.pl destroys it with the last. The mark is its name, which no replica has.
sub zfs_remove {
    my ($folder) = @_;
    my $lock = lock_datasets();
    my $mounted = mounted_datasets();
    for my $path (grep { m{\A\Q$folder\E/[^/]+\z} && $mounted->{$_} } keys %$mounted) {
        my $name = $mounted->{$path};
        my $contents = output_of(qw(zfs list -H -r -t all -o name), $name);
        die "$name holds other datasets\n" if $contents =~ m{^\Q$name\E/}m;
        check_detachable($mounted, $path);
        # Nodes hold delegations on its files, which keep it busy until each is deleted.
        output_of('find', $path, qw(-xdev -mindepth 1 -delete));
        detach($path);
        if ($contents =~ /\@/) {
            output_of(qw(zfs set), $_, $name) for "sparklab:retired=$name", 'mountpoint=none';
            next;
        }
        # The NFS server lets go of closed files after some seconds.
        for (my $tries = 30; !eval { output_of(qw(zfs destroy -r), $name); 1 }; pause(0.5)) {
            $@ =~ /busy/ and $tries-- or die($@ =~ s/\n\z//r . "\n");
        }
    }
    return;
}

sub property_of { my ($name, $property) = @_; return output_of(qw(zfs get -Hp -o value), $property, $name) =~ s/\n\z//r }

# ZFS takes no refquota below what is in use.
sub set_refquota {
    my ($name, $bytes) = @_;
    for my $spare (0, 1 << 19) {
        return if eval { output_of(qw(zfs set), "refquota=" . ($bytes || 'none'), $name); 1 };
        my $used = property_of($name, 'referenced') + $spare;
        $bytes = $used if $bytes && $bytes < $used;
    }
    output_of(qw(zfs set), "refquota=" . ($bytes || 'none'), $name);
    return;
}

# After a kill, the next apply sets it again.
sub without_refquota {
    my ($name, $change) = @_;
    my $bytes = property_of($name, 'refquota');
    set_refquota($name, 0);
    my $failure = eval { $change->(); 1 } ? '' : $@ =~ s/\n\z//r;
    set_refquota($name, $bytes);
    die "$failure\n" if $failure;
    return;
}

# The limits of owners lie in the dataset itself, so one that is full takes none.
sub set_properties {
    my ($name, @properties) = @_;
    return if !@properties || eval { output_of(qw(zfs set), @properties, $name); 1 };
    my $failure = $@ =~ s/\n\z//r;
    $failure =~ /out of space/ or die "$failure\n";
    return without_refquota($name, sub { output_of(qw(zfs set), @properties, $name) });
}

# Each word is a dataset and its new properties, between tabs. sparklab's own note the others, and so follow them.
sub zfs_set {
    my @words = @_;
    return side_by_side(sub {
        my ($name, @properties) = split /\t/, shift;
        set_properties($name, grep { !/\A(?:refquota=|sparklab:)/ } @properties);
        set_properties($name, grep {/\Asparklab:/} @properties);
        set_refquota($name, $_) for map {/\Arefquota=(\d+)\z/} @properties;
    }, @words);
}

# A dataset that is full takes no new mode or owner, so its limits are lifted meanwhile.
sub zfs_with_room {
    my ($path, $change) = @_;
    return if eval { $change->(); 1 };
    my ($failure, $name) = ($@ =~ s/\n\z//r, mounted_datasets()->{$path});
    $name and $failure =~ /quota exceeded/ or die "$failure\n";
    my ($files) = property_of($name, 'sparklab:files') =~ /\A(\w+quota@\d+=\d+)\z/ or return without_refquota($name, $change);
    return without_refquota($name, sub {
        set_properties($name, $_) for 'sparklab:files=', $files =~ s/=.*/=none/r;
        $change->();
        set_properties($name, $_) for $files, "sparklab:files=$files";
    });
}

# How many files each dataset has, with a few of ZFS's own.
sub zfs_count {
    my @paths = @_;
    return map { /\A(\d+) (\d+)\z/ ? $1 - $2 : '' } @paths ? split /\n/, output_of(qw(stat -f -c), '%c %d', '--', @paths) : ();
}
