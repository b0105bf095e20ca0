# Facts about files, and what other modules share. steps/facts.c reads the answers.
use strict;
use warnings;

# The same on every architecture, which spares loading Fcntl and Errno.
my ($O_NONBLOCK, $O_PATH, %IS_ABSENT) = (oct 4000, oct 10000000, 2 => 'ENOENT', 20 => 'ENOTDIR');

# syscall.ph is slow to load, and not in perl-base. These are for 64-bit x86 and Arm.
my %NUMBERS_OF = (
    setxattr => [188, 5], fsetxattr => [190, 7], getxattr => [191, 8], listxattr => [194, 11], removexattr => [197, 14],
    inotify_add_watch => [254, 27], inotify_init1 => [294, 26], prlimit64 => [302, 261], sendfile => [40, 71],
    fstatfs => [138, 44], mknodat => [259, 33], utimensat => [280, 88], syncfs => [306, 267], renameat2 => [316, 276], statx => [332, 291]);
my ($machine, %COLUMN_OF) = (undef, '2 62' => 0, '2 183' => 1);

# The class and the machine in perl's own ELF header.
sub elf_machine {
    sysopen my $perl, $^X, 0 or return '';
    sysread $perl, my $header, 20 or return '';
    return join ' ', unpack 'x4 C x13 v', $header;
}

sub call_number {
    my ($name) = @_;
    my $column = $COLUMN_OF{ $machine //= elf_machine() };
    return $NUMBERS_OF{$name}[$column] // die "the number of $name is unknown\n" if defined $column;
    my $header = 'syscall.ph';
    eval { require $header } or die "it lacks the package perl\n";
    return main->can("SYS_$name")->();
}

sub real_path {
    my ($path) = @_;
    sysopen my $entry, $path, $O_PATH or return '';
    return readlink('/proc/self/fd/' . fileno $entry) // die "$!\n";
}

sub content_of {
    my ($path) = @_;
    sysopen my $file, $path, $O_NONBLOCK or die "$!\n";
    my $text = '';
    -f $file or return $text;
    while (sysread($file, $text, 1 << 16, length $text) // die "$!\n") {
        length $text <= 16 << 20 or die "it is larger than 16 MiB\n";
    }
    return $text;
}

# $depth is "entry", which follows no link, "status" or "text".
sub look_path {
    my ($depth, $path) = @_;
    my @status = lstat $path or return $IS_ABSENT{ $! + 0 } ? ('', '', '', '') : die "$!\n";
    my $is_link = -l _ ? 1 : 0;
    my @target = $is_link && $depth ne 'entry' ? stat $path : ();
    @status = @target if @target;
    my $is_file = $status[2] >> 12 == 8;
    return $path =~ s{.*/}{}sr, "$is_link @status[2, 4, 5, 7, 9, 0, 1]",
        @target || $depth eq 'status' ? real_path($path) : '', $is_file && $depth eq 'text' ? content_of($path) : '';
}

sub look_folder {
    my ($depth, $path) = @_;
    opendir my $folder, $path or return $IS_ABSENT{ $! + 0 } ? () : die "$!\n";
    return map { look_path($depth, "$path/$_") } sort grep { $_ ne '.' && $_ ne '..' } readdir $folder;
}

# Each path without symbolic links, or '' for one that leads nowhere.
sub look_real {
    my @paths = @_;
    return map { real_path($_) } @paths;
}

# The name, "MODE UID GID", the identity, and why it is unknown. One that fails hides no other.
sub describe_entry {
    my ($name, $path) = @_;
    my @status = lstat $path or return $name, '', '', $! == 2 ? '' : "$!";
    return $name, "@status[2, 4, 5]", "$status[0]:$status[1]:" . ($status[2] >> 12), '';
}

sub look_entries { my @paths = @_; return map { describe_entry($_, $_) } @paths }

# The folder itself comes first.
sub look_listing {
    my ($path) = @_;
    opendir my $folder, $path or return '.', '', '', $! == 2 ? '' : "$!";
    local $! = 0;
    my @names = grep { $_ ne '.' && $_ ne '..' } readdir $folder;
    return '.', '', '', "$!" if $!;
    return map { describe_entry($_, "$path/$_") } '.', @names;
}

sub look_late { return still_blocked() }

sub look_program {
    my ($name) = @_;
    return grep { -f && -x _ } map {"$_/$name"} split /:/, $ENV{PATH};
}

# The guard requires this file.
1;
