# A server's snapshots, whatever its filesystems. They are never exported: only root reads them.
#
# A folder is a home or an export. It is known by its project id, which outlasts renames and is never
# reused. One that has not changed gets no new snapshot, so its newest is still true.
#
# plan/snapshots.c writes the list. Its lines have these fields, between tabs:
#
#   set     KEY VALUE
#   held    PROJECT                                      none of its snapshots is ever removed
#   folder  PROJECT KIND NAME PATH OWNER IS-SCHEDULED    an owner of 0 is any
use strict;
use warnings;
use Fcntl qw(O_WRONLY O_CREAT LOCK_SH LOCK_EX LOCK_NB);
use IO::Handle;

my ($STATE, $LOCKS) = ('/var/lib/sparklab-host', '/run/sparklab-snapshots');
my (@methods, %setting);
sub load { my ($name) = @_; my $file = "$STATE/snapshots/$name.pl"; return require $file }
load($_) for qw(look homes copy);

sub setting { my ($key) = @_; return $setting{$key} }

# A method is a kind of snapshot. The first that claims a folder has it.
#
#   is_atomic
#   claim(FOLDERS)         gives those that are its own, and one with only a project for each that has
#                          snapshots and is not listed; it sets their {times}
#   take(FOLDERS)          adds to the {times} of those that have changed, or sets their {problem}
#   path(FOLDER, TIME)     a tree to read
#   mount(FOLDER, TIME)    optional: a hash whose {path} is read instead, for as long as it is kept
#   remove(FOLDER, TIME)   makes it vanish at once; sweep(FOLDERS) does the slow rest, and tidies up
#   disk(FOLDER)           {name, size, free} in bytes; the same hash for folders that share their room
#   measure(FOLDERS)       sets {cost}, the bytes that its snapshots alone hold; remove() lowers it
#   price(PATH)            optional: the disk, if snapshots of what is in that folder would be real copies
sub add_method { my (%method) = @_; return push @methods, \%method }

# Gives hashes with the fields of the list, is_held, and the times of the snapshots, oldest first.
# Those that have left the list lack a kind, a name and a path.
sub folders {
    my ($list) = @_;
    my (@listed, %is_held, @folders);
    for my $line (split /\n/, $list // content_of("$STATE/snapshots/list")) {
        my ($kind, @fields) = split /\t/, $line, -1;
        $setting{ $fields[0] } = $fields[1] if $kind eq 'set';
        $is_held{ $fields[0] } = 1 if $kind eq 'held';
        @{ $listed[@listed] }{qw(project kind name path owner is_scheduled)} = @fields if $kind eq 'folder';
    }
    load($_) for $setting{method} || (), 'copies';
    for my $method (@methods) {
        my @claimed = $method->{claim}->(grep { !$_->{method} } @listed);
        @$_{qw(method is_held)} = ($method, $is_held{ $_->{project} }) for @claimed;
        push @folders, @claimed;
    }
    return @folders;
}

sub price { my ($path) = @_; return $methods[0]{price} ? $methods[0]{price}->($path) : () }

sub title_of {
    my ($folder) = @_;
    return !$folder->{kind} ? "a former folder (project $folder->{project})"
        : $folder->{kind} eq 'home' ? "the home of $folder->{name}" : "the export $folder->{name}";
}

sub call_methods {
    my ($function, @folders) = @_;
    for my $method (@methods) {
        my @own = grep { $_->{method} == $method } @folders;
        # A kill can leave something to sweep of a folder that no method claims any more.
        $method->{$function}->(@own) if @own || $function eq 'sweep';
    }
    return;
}

# Gives a handle that holds the lock, or nothing if another does and $how has LOCK_NB.
sub lock_named {
    my ($name, $how) = @_;
    mkdir $LOCKS, oct 700;
    sysopen my $lock, "$LOCKS/$name", O_WRONLY | O_CREAT, oct 600 or die "cannot write in $LOCKS: $!\n";
    flock $lock, $how or return $!{EWOULDBLOCK} ? () : die "cannot lock $name: $!\n";
    return $lock;
}

# While logins are being renamed, a path can be someone else's. A locked home is root's, and its
# group tells whose it is.
sub check_top {
    my ($folder, $mode, $uid, $gid) = @_;
    $mode >> 12 == 4 or die "$folder->{path} is no folder\n";
    $mode & oct 7777 or $uid or $gid or die "$folder->{path} is not mounted\n";
    die "$folder->{path} belongs to uid ", $uid || $gid, "\n" if $folder->{owner} && $folder->{owner} != ($uid || $gid);
    return;
}

# Afterwards the last of a folder's {times} is current, or its {problem} says why not. One that has
# never been made has neither.
sub take {
    my @folders = @_;
    my @present;
    for my $folder (@folders) {
        delete $folder->{problem};
        if (my @status = lstat $folder->{path}) {
            eval { check_top($folder, @status[2, 4, 5]); push @present, $folder } or $folder->{problem} = $@ =~ s/\n\z//r;
        } elsif (!$!{ENOENT} || @{ $folder->{times} } || !-d ($folder->{path} =~ s{[^/]*\z}{}r)) {
            $folder->{problem} = "$folder->{path} is missing";
        }
    }
    return call_methods('take', @present);
}

# Two snapshots never share a time, even if the clock goes back.
sub next_time {
    my @folders = @_;
    my $time = time;
    $time <= $_ and $time = $_ + 1 for map { $_->{times}[-1] // () } @folders;
    return $time;
}

# Gives {path}, which stays while the hash is kept.
sub open_snapshot {
    my ($folder, $time) = @_;
    my $lock = lock_named("$folder->{project}-$time", LOCK_SH);
    my $mount = $folder->{method}{mount} && $folder->{method}{mount}->($folder, $time);
    my $path = $mount ? $mount->{path} : $folder->{method}{path}->($folder, $time);
    -d "$path/." or die "the snapshot $folder->{project}-$time has gone\n";
    return { path => $path, lock => $lock, mount => $mount };
}

# Gives whether it did: one that is being read stays, unless the caller waits. A hold may have come
# since the list was read.
sub remove_snapshot {
    my ($folder, $time, $waits) = @_;
    die title_of($folder), " is under a hold\n"
        if $folder->{is_held} || content_of("$STATE/snapshots/list") =~ /^held\t$folder->{project}$/m;
    my $lock = lock_named("$folder->{project}-$time", LOCK_EX | ($waits ? 0 : LOCK_NB)) or return 0;
    $folder->{method}{remove}->($folder, $time);
    $folder->{times} = [grep { $_ != $time } @{ $folder->{times} }];
    unlink "$LOCKS/$folder->{project}-$time";
    return 1;
}

# Where a restore is at work.
sub is_stage { my ($entry) = @_; return !$entry->{uid} && $entry->{name} =~ m{/\.sparklab-restore\.\d+\z} }

sub local_time {
    my ($time) = @_;
    local $ENV{TZ} = $setting{zone} || ':/etc/localtime';
    return localtime $time;
}

sub reserve_of { my ($disk) = @_; return $disk->{size} * $setting{reserve} / 100 }

sub size_text {
    my ($size) = @_;
    my @units = qw(B K M G T P);
    for (; $size >= 1024 && @units > 1; shift @units) { $size /= 1024 }
    return sprintf('%.1f', $size) =~ s/\.0\z//r . $units[0];
}

# A line for the controller, with the escapes of exports(5).
sub line_of {
    my @fields = @_;
    return join("\t", map { s/([\\\x00-\x1f\x7f])/sprintf '\\%03o', ord $1/ger } @fields) . "\n";
}

sub replace_file {
    my ($path, $text) = @_;
    open my $file, '>', "$path.new" or die "cannot write $path: $!\n";
    print {$file} $text and $file->flush and $file->sync and close $file or die "cannot write $path: $!\n";
    rename "$path.new", $path or die "cannot write $path: $!\n";
    return;
}

# How a timed job has ended. plan/results.c reads it.
sub write_result {
    my ($job, $problems, $notes) = @_;
    my $path = "$STATE/results/$job";
    my $lock = lock_named("result-$job", LOCK_EX);
    my ($good) = !@$problems ? time : -e $path ? content_of($path) =~ /^good\t(\d+)$/m : ();
    mkdir "$STATE/results", oct 700;
    return replace_file($path, join '', line_of('tried', time), line_of('good', $good // 0),
        (map { line_of('problem', $_) } @$problems), map { line_of('note', $_) } @$notes);
}

1;
