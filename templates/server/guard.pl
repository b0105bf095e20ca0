# Gives a folder its permissions back as soon as something changes them, as `cp -a`, tar and rsync do
# when they give it the owner and mode of their source. It creates and renames nothing.
#
# The argument is its own folder, which holds two modules and the lists. It ends when "list" is gone.
# Their lines have these fields, between tabs:
#
#   watch  PATH                             changes to it, in it and on the way to it are noticed
#   volume PATH                             is left alone while nothing is mounted there
#   spare  PATH                             is never changed, under any name
#   keep   PATH OWNER BITS PERMISSIONS...   a * at the end of the path is any name that has no line
#
# The last only counts while the folder has that owner (-1 is any) and one of those bits (0 is any).
use strict;
use warnings;
use Fcntl qw(O_WRONLY O_CREAT LOCK_EX LOCK_NB);

my ($ATTRIB, $MOVED_TO, $CREATE, $DELETE, $OVERFLOW) = (0x4, 0x80, 0x100, 0x200, 0x4000);
my $own = shift;
require $_ for "$own/look.pl", "$own/folder.pl";

sysopen my $running, "$own/running", O_WRONLY | O_CREAT, oct 600 or die "cannot write in $own: $!\n";
sysopen my $mounts, '/proc/self/mountinfo', 0 or die "cannot read the mounts: $!\n";
# The run that started this one may be looking whether it runs.
for (my $tries = 50; !flock $running, LOCK_EX | LOCK_NB; select my $nothing, undef, undef, 0.02) { $tries-- or exit }
my $inotify = syscall call_number('inotify_init1'), 0;
require IO::Handle;
my $events = IO::Handle->new_from_fd($inotify, 'r') or die "cannot watch folders: $!\n";
my ($version, %is_listed, %kept, %to_watch, %is_volume, @spared, %watched, %retry_at);

sub present_version { return join ' ', map { (stat "$own/$_")[1, 7, 10] } qw(list locked volumes) }

sub lines_of {
    my ($name) = @_;
    open my $file, '<', "$own/$name" or return;
    chomp(my @lines = readline $file);
    close $file or die "cannot read $own/$name: $!\n";
    return @lines;
}

# Gives the paths of the lines that have come or gone.
sub read_lists {
    $version = present_version();
    %kept = %to_watch = %is_volume = @spared = ();
    my @lines = lines_of('list') or exit;
    push @lines, lines_of('locked'), lines_of('volumes');
    my @changed = grep { !delete $is_listed{$_} } @lines;
    push @changed, keys %is_listed;
    %is_listed = map { $_ => 1 } @lines;
    for my $line (@lines) {
        my ($kind, $path, @fields) = split /\t/, $line, -1;
        push @{ $kept{$path} }, \@fields if $kind eq 'keep';
        $is_volume{$path} = 1 if $kind eq 'volume';
        push @spared, $path if $kind eq 'spare';
        $to_watch{ substr($path, 0, pos $path) || '/' } = 1 while $kind eq 'watch' && $path =~ m{(?=/|\z)}g;
    }
    return map { (split /\t/)[1] // () } @changed;
}

# Gives whether it was not watched before.
sub watch {
    my ($path, $mask) = @_;
    my $number = syscall call_number('inotify_add_watch'), $inotify, $path, $mask;
    warn "cannot watch $path: $!\n" if $number < 0 && !$!{ENOENT};
    return $number >= 0 && !$watched{$number}{ $path eq '/' ? '' : $path }++;
}

sub lines_for { my ($path) = @_; return $kept{$path} // $kept{ $path =~ s{[^/]*\z}{*}r } }

sub matches_of {
    my ($path) = @_;
    my ($parent) = $path =~ m{(.*)/\*\z} or return $path;
    opendir my $folder, $parent or return;
    return map {"$parent/$_"} grep { !/\A\.\.?\z/ } readdir $folder;
}

# While hand-ins are collected, "other" cannot enter their place. The lock ends with whoever collects.
sub is_closed_for_deadline {
    my ($folder, $uid, $gid, $mode, $acl) = @_;
    return has_permissions($folder, $uid, $gid, $mode =~ s/1\z/0/r, $acl) && folder_lock("$own/collecting") eq 'held';
}

# A run changes the lists before the folders, so what it has done is never taken for a change to undo.
sub restore {
    my ($path) = @_;
    my $lines = lines_for($path);
    $lines and lstat $path and -d _ or return;
    my $folder = open_exactly($path);
    return if $is_volume{$path} && (stat $folder)[0] == (stat "$path/..")[0];
    for my $line (@$lines) {
        my ($owner, $bits, @permissions) = @$line;
        my ($mode, $uid) = (stat $folder)[2, 4];
        next if !-d _ || $owner >= 0 && $uid != $owner || $bits && !($mode & oct $bits);
        next if has_permissions($folder, @permissions);
        return $retry_at{$path} = 0 if is_closed_for_deadline($folder, @permissions);
        return $retry_at{$path} = 0 if present_version() ne $version;
        die "it is on the way to the keys of the management account\n" if grep { identity_of($_) eq identity_of($folder) } @spared;
        set_permissions($folder, @permissions);
        print {*STDERR} "restored $path\n";
    }
    return;
}

# A failed try may itself cause an event, so the next waits a little.
sub restore_all {
    my @paths = @_;
    my %once = map { $_ => 1 } @paths, keys %retry_at;
    for my $path (grep { ($retry_at{$_} // 0) <= time } keys %once) {
        delete $retry_at{$path};
        # The copy that caused it may have been at work on the folder still.
        next if eval { restore($path); 1 } || eval { restore($path); 1 } || eval { restore($path); 1 };
        print {*STDERR} "cannot restore $path: $@";
        $retry_at{$path} = time + 5;
    }
    return;
}

# Gives the folders that changed, or "all".
sub wait_for_changes {
    vec(my $readable = '', $inotify, 1) = 1;
    vec(my $remounted = '', fileno $mounts, 1) = 1;
    select($readable, undef, $remounted, %retry_at ? 1 : undef) > 0 or return keys %retry_at;
    my @paths = vec($remounted, fileno $mounts, 1) ? 'all' : ();
    vec $readable, $inotify, 1 and sysread $events, my $data, 1 << 16 or return @paths;
    my @fields = unpack '(l L L L/Z)*', $data;
    while (my ($number, $mask, undef, $name) = splice @fields, 0, 4) {
        push @paths, 'all' if $mask & $OVERFLOW;
        push @paths, map { $_ eq $own || $name eq '' ? $_ : "$_/$name" } keys %{ $watched{$number} // {} };
    }
    return grep { $_ eq 'all' || $_ eq $own || $to_watch{$_} || lines_for($_) } @paths;
}

watch($own, $MOVED_TO | $DELETE);
for (my @paths = 'all';; @paths = wait_for_changes()) {
    @paths or next;
    my $checks_all = grep { $_ eq 'all' } @paths;
    # A chmod or an edit in place gives no event, and restore() waits until the lists are read again.
    my $has_news = $checks_all || present_version() ne $version || grep { $_ eq $own } @paths;
    push @paths, map { matches_of($_) } read_lists() if $has_news;
    $checks_all += grep { watch($_, $ATTRIB | $MOVED_TO | $CREATE) } keys %to_watch;
    restore_all($checks_all ? map { matches_of($_) } keys %kept : @paths);
}
