# Compares two trees: names, types, owners, modes, times, links, extended attributes (ACLs are among
# them) and every byte. It dies at the first difference, and reads no holes. Sockets, which no
# archive holds, are left out.
#
# Every name is looked up in a folder that is held open, and no symbolic link is followed, so
# whoever changes a tree meanwhile cannot lead the walk out of it.
use strict;
use warnings;
no warnings 'recursion';
use Errno qw(ENXIO EOPNOTSUPP);
use Fcntl qw(O_RDONLY O_DIRECTORY O_NOFOLLOW O_NONBLOCK S_ISDIR S_ISLNK S_ISREG);
require 'syscall.ph';

my ($SEEK_DATA, $SEEK_HOLE, $CHUNK, $ATTRIBUTE_LIMIT) = (3, 4, 1 << 20, 1 << 16);
my @first_names = ({}, {});
my $space = "\0" x $ATTRIBUTE_LIMIT;

sub open_safely {
    my ($path, $name, $flags) = @_;
    sysopen(my $file, $path, O_RDONLY | O_NOFOLLOW | $flags) or die "cannot read $name: $!\n";
    return $file;
}

sub names_in {
    my ($path, $name) = @_;
    opendir(my $folder, $path) or die "cannot read $name: $!\n";
    return sort grep { $_ ne '.' && $_ ne '..' && !(lstat("$path/$_") && -S _) } readdir $folder;
}

sub attributes {
    my ($path, $name) = @_;
    my $length = syscall(SYS_llistxattr(), $path, $space, $ATTRIBUTE_LIMIT);
    return '' if $length < 0 && $! == EOPNOTSUPP;
    $length >= 0 or die "cannot list the attributes of $name: $!\n";
    # XFS shows root each ACL a second time, in a form of its own.
    my @keys = sort grep { !/^trusted\.SGI_ACL_/ } split /\0/, substr($space, 0, $length);
    return join ' ', map {
        my $size = syscall(SYS_lgetxattr(), $path, "$_", $space, $ATTRIBUTE_LIMIT);
        $size >= 0 or die "cannot read the attributes of $name: $!\n";
        "$_=" . unpack('H*', substr($space, 0, $size));
    } @keys;
}

# Hard links are told by the first name under which the walk met the same file.
sub describe {
    my ($side, $path, $name) = @_;
    my ($device, $inode, $mode, $links, $uid, $gid, $special, $size, undef, $time) = lstat($path)
        or die "cannot read $name: $!\n";
    return {
        mode => $mode,
        owner => "$uid $gid",
        time => $time,
        content => S_ISDIR($mode) ? '' : S_ISLNK($mode) ? readlink($path) // '' : "$size $special",
        'hard links' => S_ISREG($mode) && $links > 1 ? $first_names[$side]{"$device $inode"} //= $name : $name,
        'ACL or attributes' => attributes($path, $name),
    };
}

sub read_at {
    my ($file, $offset) = @_;
    my $bytes;
    sysseek($file, $offset, 0) && defined sysread($file, $bytes, $CHUNK) or die "cannot read: $!\n";
    return $bytes;
}

# The start and end of each run of data.
sub extents {
    my ($file) = @_;
    my ($end, @extents) = (0);
    while (my $start = sysseek($file, $end, $SEEK_DATA)) {
        $end = sysseek($file, $start, $SEEK_HOLE) or die "cannot seek: $!\n";
        push @extents, [$start + 0, $end + 0];
    }
    $! == ENXIO or die "cannot seek: $!\n";
    return @extents;
}

sub compare_bytes {
    my ($name, @paths) = @_;
    my @files = map { open_safely($_, $name, O_NONBLOCK) } @paths;
    my $done = 0;
    for my $extent (sort { $a->[0] <=> $b->[0] } map { extents($_) } @files) {
        $done = $extent->[0] if $done < $extent->[0];
        for (; $done < $extent->[1]; $done += $CHUNK) {
            read_at($files[0], $done) eq read_at($files[1], $done) or die "$name differs in its bytes\n";
        }
    }
}

sub compare_folders {
    my ($name, @paths) = @_;
    my @folders = map { open_safely($_, $name, O_DIRECTORY) } @paths;
    my @held = map { '/proc/self/fd/' . fileno($_) } @folders;
    my @names = names_in($held[0], $name);
    join('/', @names) eq join('/', names_in($held[1], $name)) or die "$name differs in the names it holds\n";
    for my $child (@names) {
        compare("$name/$child", map {"$_/$child"} @held);
    }
}

sub compare {
    my ($name, @paths) = @_;
    my ($original, $copy) = map { describe($_, $paths[$_], $name) } 0, 1;
    $original->{$_} eq $copy->{$_} or die "$name differs in its $_\n" for sort keys %$original;
    compare_bytes($name, @paths) if S_ISREG($original->{mode}) && $original->{'hard links'} eq $name;
    compare_folders($name, @paths) if S_ISDIR($original->{mode});
}

compare('.', @ARGV);
