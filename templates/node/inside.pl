# Prints "PID UID FOLDER" for each process that is inside a home or an export: by a working folder, an
# open or mapped file, or a mount of its own, as a container has. The argument is lab.prefix, and the
# input has "FOLDER -OPTIONS SOURCE" for each entry of the maps. Only /proc is read, so no server is asked.
use strict;

my %folder_of = map { /^(\S+) -\S+ (.+)/ ? ($2 =~ s/\\(.)/$1/gr, $1) : () } <STDIN>;
my $folder = qr{^(\Q$ARGV[0]\E/[^/]+(?:/[^/]+)?)};

sub lines_of { open(my $file, '<', $_[0]) or return; return <$file> }

sub with_parents {
    my ($path) = @_;
    my @paths = $path;
    push @paths, $path while $path =~ s{/[^/]*\z}{};
    return @paths;
}

sub mounts_of { return map { /^(\S+ \S+)/ } lines_of("$_[0]/mounts") }

my %everyone_has = map { $_ => 1 } mounts_of('/proc/self');

for my $process (glob '/proc/[0-9]*') {
    # The owner of these files is root for a process that may not dump core.
    my ($uid) = map {/^Uid:\s+([1-9]\d*)/} lines_of("$process/status") or next;
    my @links = map { readlink // () } "$process/cwd", "$process/root", glob("$process/fd/* $process/map_files/*");
    my %inside = map { $_ => 1 } map {/$folder/} @links;
    for my $mount (grep { !$everyone_has{$_} } mounts_of($process)) {
        my ($source, $point) = map { s/\\([0-7]{3})/chr oct $1/ger } split / /, $mount;
        $inside{$_} = 1 for grep { $_ && $_ ne $point } @folder_of{ with_parents($source) };
    }
    print substr($process, length '/proc/'), " $uid $_\n" for keys %inside;
}
