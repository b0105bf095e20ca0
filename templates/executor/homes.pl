# Walks through people's files. Others may be at work in them, so each entry is opened without
# following a link, and is looked at, changed and entered through that handle alone.
use strict;
use warnings;
use Fcntl qw(O_RDONLY O_NOFOLLOW S_ISDIR S_ISLNK S_ISREG);

my ($O_PATH, $SEEK_DATA, $SEEK_HOLE, $CHUNK) = (oct 10000000, 3, 4, 1 << 20);
my %KIND_OF_ACL_TAG = (2 => 'user', 8 => 'group');
my $space = "\0" x (1 << 16);

# A handle stays open for each level of a tree.
sub prepare_walk {
    my ($reads_attributes) = @_;
    my ($most) = content_of('/proc/self/limits') =~ /^Max open files +\d+ +(\d+)/m;
    system 'prlimit', "--pid=$$", "--nofile=$most" if $most;
    call_number('listxattr') if $reads_attributes;
    return;
}

# Nothing if it has gone.
sub held_entry {
    my ($way, $name) = @_;
    sysopen my $handle, $way, $O_PATH | O_NOFOLLOW or return $!{ENOENT} ? () : die "cannot open $name: $!\n";
    my %entry = (way => $way, name => $name, handle => $handle, path => '/proc/self/fd/' . fileno $handle);
    @entry{qw(device inode mode links uid gid special size read time)} = stat $handle or die "cannot read $name: $!\n";
    return \%entry;
}

sub held_names {
    my ($entry) = @_;
    S_ISDIR($entry->{mode}) or return;
    opendir my $folder, $entry->{path} or die "cannot read $entry->{name}: $!\n";
    return grep { $_ ne '.' && $_ ne '..' } sort readdir $folder;
}

# XFS shows root each ACL a second time, in a form of its own.
sub held_attributes {
    my ($entry, $wanted) = @_;
    my ($length, %values) = syscall call_number('listxattr'), $entry->{path}, $space, length $space;
    $length >= 0 or return $!{EOPNOTSUPP} ? () : die "cannot list the attributes of $entry->{name}: $!\n";
    for my $key (grep { /$wanted/ && !/^trusted\.SGI_ACL_/ } split /\0/, substr $space, 0, $length) {
        my $size = syscall call_number('getxattr'), $entry->{path}, $key, $space, length $space;
        $size >= 0 or die "cannot read the attributes of $entry->{name}: $!\n";
        $values{$key} = substr $space, 0, $size;
    }
    return %values;
}

# Hard links are told by the first name under which the walk met the same file. No archive holds sockets.
sub traits_to_compare {
    my ($entry, $first_names) = @_;
    my ($mode, $name) = @$entry{qw(mode name)};
    my %attributes = held_attributes($entry, qr/./s);
    my $is_linked = S_ISREG($mode) && $entry->{links} > 1;
    return {
        mode => $mode,
        owner => "@$entry{qw(uid gid)}",
        time => $entry->{time},
        content => S_ISDIR($mode) ? '' : S_ISLNK($mode) ? readlink($entry->{way}) // '' : "@$entry{qw(size special)}",
        names => join('/', grep { !(lstat("$entry->{path}/$_") && -S _) } held_names($entry)),
        'hard links' => $is_linked ? $first_names->{"@$entry{qw(device inode)}"} //= $name : $name,
        'ACL or attributes' => pack('(N/a*)*', map { $_ => $attributes{$_} } sort keys %attributes),
    };
}

sub chunk_at {
    my ($file, $offset) = @_;
    sysseek $file, $offset, 0 and defined sysread $file, my $bytes, $CHUNK or die "cannot read: $!\n";
    return $bytes;
}

# The start and end of each run of data.
sub data_extents {
    my ($file) = @_;
    my ($end, @extents) = (0);
    while (my $start = sysseek $file, $end, $SEEK_DATA) {
        $end = sysseek $file, $start, $SEEK_HOLE or die "cannot seek: $!\n";
        push @extents, [$start + 0, $end + 0];
    }
    $!{ENXIO} or die "cannot seek: $!\n";
    return @extents;
}

sub compare_bytes {
    my ($name, @entries) = @_;
    my ($done, @files) = (0);
    sysopen $files[$_], $entries[$_]{path}, O_RDONLY or die "cannot read $name: $!\n" for 0, 1;
    for my $extent (sort { $a->[0] <=> $b->[0] } map { data_extents($_) } @files) {
        $done = $extent->[0] if $done < $extent->[0];
        for (; $done < $extent->[1]; $done += $CHUNK) {
            chunk_at($files[0], $done) eq chunk_at($files[1], $done) or die "$name differs in its bytes\n";
        }
    }
    return;
}

sub compare_entries {
    my ($first_names, $name, @ways) = @_;
    my @entries = map { held_entry($_, $name) // die "$name has gone\n" } @ways;
    my ($original, $copy) = map { traits_to_compare($entries[$_], $first_names->[$_]) } 0, 1;
    $original->{$_} eq $copy->{$_} or die "$name differs in its $_\n" for sort keys %$original;
    compare_bytes($name, @entries) if S_ISREG($original->{mode}) && $original->{'hard links'} eq $name;
    for my $child (split m{/}, $original->{names}) {
        compare_entries($first_names, "$name/$child", map {"$_->{path}/$child"} @entries);
    }
    return;
}

# Fails at the first difference between two trees. It reads no holes.
sub homes_compare {
    my @trees = @_;
    prepare_walk(1);
    return compare_entries([{}, {}], '.', @trees);
}

# The kernel's form: a version, then the tag, rights and id of each entry, in order. Nothing if it stays.
sub acl_with_new_ids {
    my ($acl, $ids) = @_;
    my ($version, @entries) = unpack 'a4 (a8)*', $acl;
    my ($is_changed, %rights);
    for my $entry (@entries) {
        my ($tag, $rights, $id) = unpack 'v v V', $entry;
        my $new_id = $ids->{ ($KIND_OF_ACL_TAG{$tag} // '') . ":$id" };
        $is_changed ||= defined $new_id;
        $rights{ pack 'n N', $tag, $new_id // $id } |= $rights;
    }
    return if !$is_changed;
    return join '', $version, map { pack 'v v V', unpack('n', $_), $rights{$_}, unpack('x2 N', $_) } sort keys %rights;
}

sub give_new_ids {
    my ($walk, $entry) = @_;
    my ($ids, $mode, $uid, $gid) = ($walk->{ids}, @$entry{qw(mode uid gid)});
    my $kind = S_ISDIR($mode) && ($mode & oct 777) == oct 700 ? 'closed' : 'any';
    my @owner = ($ids->{"user:$uid"} // -1, $ids->{"$kind:$uid:$gid"} // $ids->{"any:$uid:$gid"} // -1);
    my %acls = $walk->{maps_acls} ? held_attributes($entry, qr/^system\.posix_acl_/) : ();
    $acls{$_} = acl_with_new_ids($acls{$_}, $ids) for keys %acls;
    my @changed = grep { defined $acls{$_} } keys %acls;
    return 1 if "@owner" eq '-1 -1' && !@changed;
    if ($walk->{is_confined} && !S_ISDIR($mode)) {
        return 1 if ++$walk->{names_met}{ $entry->{inode} } < $entry->{links};
        delete $walk->{names_met}{ $entry->{inode} };
    }
    syscall(call_number('setxattr'), $entry->{path}, $_, $acls{$_}, length $acls{$_}, 0) == 0 or return for @changed;
    return "@owner" eq '-1 -1' || chown @owner, $entry->{path};
}

# A folder comes after all that is in it, so one whose change was cut off still shows its old owner.
sub reown_entry {
    my ($walk, $way, $name) = @_;
    my $entry = held_entry($way, $name) or return;
    return if $walk->{is_confined} && $entry->{device} != ($walk->{device} //= $entry->{device});
    reown_entry($walk, "$entry->{path}/$_", "$name/$_") for held_names($entry);
    return if give_new_ids($walk, $entry);
    # Snapshots cannot change, and need not.
    return if $!{EROFS} && !$walk->{is_confined};
    die "cannot change the owner or ACL of $name: $!\n";
}

# jobs/homes/owners.c describes the words. Gives how many files were left for their names elsewhere.
sub homes_reown {
    my ($is_confined, $maps_acls, $ids, @trees) = @_;
    my %walk = (is_confined => $is_confined, maps_acls => $maps_acls, ids => { split ' ', $ids }, names_met => {});
    prepare_walk($maps_acls);
    reown_entry(\%walk, $_, $_) for @trees;
    return scalar keys %{ $walk{names_met} };
}

# For each word UID/NAME: the uid of the account with that name, and the name of that with the uid.
sub homes_accounts {
    my @homes = @_;
    return map { m{(\d+)/(.*)}s ? (scalar getpwnam($2) // 0, scalar getpwuid($1) // '') : () } @homes;
}

# The snapshots require this file.
1;
