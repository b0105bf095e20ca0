# Snapshots as copies, for filesystems that have none of their own. A file that has not changed is a
# hard link to its previous copy. One that has is a reflink, as on XFS, or else takes its room again.
#
# They lie in .sparklab-snapshots/PROJECT/TIME/files, outside every quota. Beside it, "index" has
#
#   SINCE       when the copy began, by the filesystem's clock
#   BYTES       what its files hold
#   OWN-BYTES   what its folders and symbolic links take, which no two copies share
#   LEFT-OUT    how many entries could not be copied
#   INODE       the top's
#   TIME:BYTES  for each earlier copy, how much it shares
#
# in one line, and then "INODE NAME\0" of each folder.
#
# The index's mtime is when the folder was last seen unchanged. A copy is made as "new" and renamed,
# and is removed by a rename into "trash", so a kill leaves only whole ones.
use strict;
use warnings;
use Fcntl qw(O_RDONLY O_RDWR O_CREAT O_TRUNC O_NOFOLLOW O_DIRECTORY LOCK_EX LOCK_NB);

load('changes');

my ($STORE, $BILLION, $INODE_BYTES) = ('.sparklab-snapshots', 1_000_000_000, 512);
my ($root, %stores, @mount_points);

sub mount_point_of {
    my ($path) = @_;
    @mount_points = sort { length $b <=> length $a } map { (split / /)[4] =~ s/\\([0-7]{3})/chr oct $1/ger }
        split /\n/, content_of('/proc/self/mountinfo') if !@mount_points;
    index("$path/", "$_/") == 0 and return $_ for @mount_points;
    return '';
}

# All work goes through this handle, since the folders above it may be somebody's.
sub open_store {
    my ($store, $makes) = @_;
    return 1 if $store->{way};
    mkdir $store->{path}, oct 700 if $makes;
    sysopen my $handle, $store->{path}, O_RDONLY | O_DIRECTORY | O_NOFOLLOW or return $makes ? die "cannot make $store->{path}: $!\n" : 0;
    my ($device, $mode, $uid) = (stat $handle)[0, 2, 4];
    return $makes ? die "$store->{path} must be root's, with mode 0700\n" : 0 if $uid || $mode & oct 77;
    @$store{qw(handle device way)} = ($handle, $device, '/proc/self/fd/' . fileno $handle);
    return 1;
}

sub store_in {
    my ($parent) = @_;
    my $store = $stores{$parent} //= { path => "$parent/$STORE" };
    $store->{is_tried}++ or open_store($store);
    return $store;
}

# Reflinks need the folder's own filesystem. But its top is no place if users write there.
sub store_for {
    my ($folder, $real_paths) = @_;
    my ($parent, $name) = $folder->{path} =~ m{(.*/)(.*)}s;
    my $path = ($real_paths->{$parent} //= real_path($parent) || $parent) =~ s{/?\z}{/$name}r;
    my $point = mount_point_of($path);
    return store_in($point eq $path || $point eq mount_point_of($root) ? $root : $point);
}

sub numbers_in {
    my ($path) = @_;
    opendir my $folder, $path or return $!{ENOENT} ? () : die "cannot read the snapshots: $!\n";
    my @numbers = sort { $a <=> $b } grep {/\A\d+\z/} readdir $folder;
    return @numbers;
}

sub way_to { my ($folder, @names) = @_; return join '/', $folder->{store}{way}, $folder->{project}, @names }
sub read_times { my ($folder) = @_; return $folder->{times} = [$folder->{store}{way} ? numbers_in(way_to($folder)) : ()] }

sub claim_copies {
    my @folders = @_;
    $root = real_path(setting('root')) || setting('root');
    my (%real_paths, %is_listed);
    # Both outlast the last folder that is listed there.
    store_in($root);
    store_for({ path => setting('homes') . '/.' }, \%real_paths);
    $_->{store} = store_for($_, \%real_paths) and $is_listed{"$_->{store} $_->{project}"} = 1 for @folders;
    for my $store (grep { $_->{way} } values %stores) {
        push @folders, map { +{ project => $_, store => $store } } grep { !$is_listed{"$store $_"} } numbers_in($store->{way});
    }
    read_times($_) for @folders;
    return @folders;
}

# One that cannot be read, or that is from the future, counts as a copy of nothing.
sub read_index {
    my ($folder, $time, $reads_names) = @_;
    my %index = (since => 0, checked => 0, bytes => 0, own_bytes => 0, inode => 0, shares => {});
    open my $file, '<', way_to($folder, $time, 'index') or return \%index;
    my ($checked, $since, $bytes, $own_bytes, $left_out, $inode, @shares) = ((stat $file)[9], split ' ', readline($file) // '');
    $index{names} = { map { split / /, $_, 2 } split /\0/, do { local $/ = undef; readline($file) // '' } } if $reads_names;
    close $file and $inode or return \%index;
    @index{qw(bytes own_bytes left_out shares)} = ($bytes, $own_bytes, $left_out, { map { split /:/ } @shares });
    @index{qw(since checked inode)} = ($since, $checked, $inode) if $checked <= time && $since / $BILLION < time + 1;
    return \%index;
}

sub check_copies {
    my @folders = @_;
    for my $folder (@folders) {
        my $newest = @{ $folder->{times} } ? read_index($folder, $folder->{times}[-1]) : { inode => 0 };
        @$newest{qw(since checked)} = (0, 1) if $newest->{inode} != ((lstat $folder->{path})[1] // -1);
        $folder->{newest} = $newest;
    }
    find_changes(@folders);
    # What was left out is tried again, and so stays reported.
    $_->{changed} ||= 1 for grep { $_->{newest}{left_out} } @folders;
    return;
}

# Running out of inodes counts as running out of room.
sub disk_of_copies {
    my ($folder) = @_;
    my $store = $folder->{store};
    $store->{way} or return;
    syscall(call_number('fstatfs'), fileno $store->{handle}, my $room = "\0" x 120) == 0 or die "cannot ask for the room: $!\n";
    my ($block, $blocks, $free, $inodes, $free_inodes) = unpack 'x8 Q2 x8 Q3', $room;
    $free = $blocks * $free_inodes / $inodes if $inodes && $blocks * $free_inodes / $inodes < $free;
    @{ $store->{disk} }{qw(name size free)} = ($store->{path} =~ s{(?<=.)/?\Q$STORE\E\z}{}r, $block * $blocks, $block * $free);
    return $store->{disk};
}

sub shares_blocks {
    my ($store, $path) = @_;
    ((lstat $path)[0] // -1) == $store->{device} or return 0;
    return $store->{shares_blocks} //= do {
        my @files;
        sysopen $files[$_], "$store->{way}/probe.$$", O_RDWR | O_CREAT | O_TRUNC, oct 600 and unlink "$store->{way}/probe.$$" or return 1 for 0, 1;
        clone_file(@files) ? 1 : 0;
    };
}

# A rename sets the ctime of what is renamed, and not of what is in it. So a file whose ctime is old
# still has its name in the same folder, wherever that is now.
sub link_unchanged {
    my ($earlier, $since, $count, $child, $from, $to) = @_;
    my $now = exact_status($from) or return 1;
    return 0 if $now->{mode} >> 12 != 8 || $now->{changed} >= $since;
    my $then = exact_status("$earlier->{path}/$child") or return 0;
    return 0 if $then->{modified} ne $now->{modified} || $then->{size} != $now->{size} || $then->{mode} != $now->{mode};
    link "$earlier->{path}/$child", $to or return 0;
    $count->($now);
    return 1;
}

# Gives the options for copy_tree(). They fill $made.
sub copy_options {
    my ($folder, $made) = @_;
    my $previous = $folder->{times}[-1];
    my $index = $previous ? read_index($folder, $previous, 1) : {};
    my $files = $previous && real_path(way_to($folder, $previous, 'files'));
    $made->{sinces} = { map { $_ => read_index($folder, $_)->{since} } @{ $folder->{times} } };
    my (%is_counted, %has_copy);
    $has_copy{ int($_ / $BILLION) } = 1 for values %{ $made->{sinces} };
    my $count = sub {
        my ($status) = @_;
        return $made->{own_bytes} += $status->{bytes} + $INODE_BYTES if $status->{mode} >> 12 != 8;
        return if $status->{links} > 1 && $is_counted{ $status->{inode} }++;
        my $second = int($status->{changed} / $BILLION);
        return $made->{bytes_by_ctime}{ $has_copy{$second} ? $status->{changed} : $second * $BILLION } += $status->{bytes};
    };
    my $left_out = sub {
        my ($name, $cause) = @_;
        return $made->{left_out}++ || ($made->{first_left_out} = substr($name, 2) =~ s/(?<=\A.{100}).+/.../sr . ': ' . substr $cause, -100, -1);
    };
    return copied => $count, left_out => $left_out, wants => sub { !is_stage(@_) }, enter => sub {
        my ($entry) = @_;
        $made->{inode} //= check_top($folder, @$entry{qw(mode uid gid)}) // $entry->{inode};
        $made->{names} .= "$entry->{inode} $entry->{name}\0" if length $entry->{name} < 3000;
        my $name = $index->{names}{ $entry->{inode} } // return;
        my $earlier = held_entry(way_to($folder, $previous, 'files', $name), $name) // return;
        return if readlink $earlier->{path} ne $files . substr $name, 1;
        return sub { link_unchanged($earlier, $index->{since}, $count, @_) };
    };
}

# A file is shared with every copy that began after its last change.
sub write_index {
    my ($folder, $made) = @_;
    my @ctimes = sort { $a <=> $b } keys %{ $made->{bytes_by_ctime} };
    my ($bytes, @shares) = (0);
    for my $time (@{ $folder->{times} }, ~0) {
        $bytes += $made->{bytes_by_ctime}{ shift @ctimes } while @ctimes && $ctimes[0] < ($made->{sinces}{$time} // ~0);
        push @shares, "$time:$bytes";
    }
    pop @shares;
    replace_file(way_to($folder, 'new/index'), "$made->{since} $bytes @$made{qw(own_bytes left_out inode)} @shares\n$made->{names}");
    utime +(int $made->{since} / $BILLION) x 2, way_to($folder, 'new/index') or die "cannot write the index: $!\n";
    return;
}

# Real copies may use what is free beyond the reserve, or else half of what is free.
sub room_for {
    my ($folder) = @_;
    my $disk = disk_of_copies($folder);
    my $spare = $disk->{free} - reserve_of($disk);
    my $room = $spare > $disk->{free} / 2 ? $spare : $disk->{free} / 2;
    return $room if $folder->{changed} <= $room || shares_blocks($folder->{store}, $folder->{path});
    die 'it needs ', size_text($folder->{changed}), " on $disk->{name}, which has only ", size_text($disk->{free}), " free\n";
}

sub make_copy {
    my ($folder) = @_;
    my ($new, $time) = (way_to($folder, 'new'), next_time($folder));
    my $room = room_for($folder);
    mkdir way_to($folder), oct 700;
    mkdir $new, oct 700 or die "$!\n";
    drop_default_acl($new);
    my %made = (since => exact_status($new)->{changed}, left_out => 0);
    my $written = copy_tree($folder->{path}, "$new/files", room => $room, copy_options($folder, \%made));
    $made{inode} or die "$folder->{path} is no folder\n";
    sync_filesystem($new) if $written;
    write_index($folder, \%made);
    rename $new, way_to($folder, $time) or die "$!\n";
    $folder->{problem} = "cannot copy $made{first_left_out} ($made{left_out} left out in all)" if $made{left_out};
    return push @{ $folder->{times} }, $time;
}

sub copy_once {
    my ($folder) = @_;
    open_store($folder->{store}, 1);
    my $lock = lock_named($folder->{project}, LOCK_EX);
    my $seen = $folder->{times}[-1] // 0;
    check_copies($folder) if (read_times($folder)->[-1] // 0) != $seen;
    $folder->{changed} or return;
    remove_tree(way_to($folder, 'new'));
    return if eval { make_copy($folder) };
    my $failure = $@;
    remove_tree(way_to($folder, 'new'));
    die $failure;    ## no critic (Carping)
}

sub take_copies {
    my @folders = @_;
    my $began = time;
    check_copies(@folders);
    utime $began, $began, map { way_to($_, $_->{times}[-1], 'index') } grep { !$_->{changed} && @{ $_->{times} } } @folders;
    my @changed = sort { $a->{changed} <=> $b->{changed} } grep { $_->{changed} } @folders;
    prepare_walk(1) if @changed;
    eval { copy_once($_); 1 } or $_->{problem} = $@ =~ s/\n\z//r for @changed;
    return;
}

sub cost_of_copies {
    my ($folder) = @_;
    my ($cost, $own, $before) = (0, 0, 0);
    for my $time (@{ $folder->{times} }) {
        my $index = read_index($folder, $time);
        $cost += $index->{bytes} - ($index->{shares}{$before} // 0);
        $own += $index->{own_bytes};
        $before = $time;
    }
    return $own + ($cost > $folder->{live_bytes} ? $cost - $folder->{live_bytes} : 0);
}

sub measure_copies {
    my @folders = @_;
    my @cloned = grep { $_->{path} && @{ $_->{times} } && shares_blocks($_->{store}, $_->{path}) } @folders;
    $_->{live_bytes} = 0 for @folders;
    check_copies(@cloned);
    $_->{live_bytes} = $_->{changed} ? unchanged_bytes($_) : $_->{newest}{bytes} for @cloned;
    $_->{cost} = cost_of_copies($_) for @folders;
    return;
}

# It needs no new folder, which a full disk might refuse.
sub remove_copy {
    my ($folder, $time) = @_;
    rename way_to($folder, $time), way_to($folder, "trash.$time") or $!{ENOENT} or remove_tree(way_to($folder, $time));
    read_times($folder);
    $folder->{cost} = cost_of_copies($folder) if defined $folder->{cost};
    return;
}

sub sweep_copies {
    my @folders = @_;
    for my $folder (grep { $_->{store}{way} } @folders) {
        opendir my $names, way_to($folder) or next;
        my @left = grep {/\A(?:trash\.\d+|new)\z/} readdir $names;
        remove_tree(way_to($folder, $_)) for grep { $_ ne 'new' } @left;
        next if !@left && @{ $folder->{times} };
        my $lock = lock_named($folder->{project}, LOCK_EX | LOCK_NB) or next;
        remove_tree(way_to($folder, 'new'));
        rmdir way_to($folder);
    }
    return;
}

sub price_of_copies {
    my ($path) = @_;
    my $folder = { path => "$path/." };
    open_store($folder->{store} = store_for($folder, {}), 1);
    return shares_blocks($folder->{store}, $path) ? () : disk_of_copies($folder);
}

add_method(claim => \&claim_copies, take => \&take_copies, remove => \&remove_copy, sweep => \&sweep_copies,
    disk => \&disk_of_copies, measure => \&measure_copies, price => \&price_of_copies,
    path => sub { my ($folder, $time) = @_; return "$folder->{store}{path}/$folder->{project}/$time/files" });
