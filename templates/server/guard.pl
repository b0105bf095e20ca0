# Closes a home, an export or a hand-in folder again as soon as something opens it, as `cp -a`, tar
# and rsync do when they give it the owner and mode of their source. It creates and renames nothing.
#
# The argument is its own folder, which holds folders.pl and, as "folders", that program's input. It
# ends when the input is gone, and starts anew when a program is replaced.
use strict;
use warnings;
use Fcntl qw(LOCK_EX LOCK_NB LOCK_UN);

use constant { ATTRIB => 0x4, CLOSE_WRITE => 0x8, MOVED_TO => 0x80, CREATE => 0x100, DELETE => 0x200, OVERFLOW => 0x4000 };

my $own = shift;
sub programs { return join(' ', map { (stat "$own/$_")[1, 10] } 'guard.pl', 'folders.pl') }
my $programs = programs();
require 'syscall.ph';
require "$own/folders.pl";

umask(077);
open(my $running, '>>', "$own/running") or die "cannot write in $own: $!\n";
open(my $lock, '>>', "$own/lock") or die "cannot write in $own: $!\n";
open(my $mounts, '<', '/proc/self/mountinfo') or die "cannot read the mounts: $!\n";
# The script that started this one may be looking whether it runs.
for (my $tries = 50; !flock($running, LOCK_EX | LOCK_NB); select(undef, undef, undef, 0.02)) { $tries-- or exit }
my $inotify = syscall(SYS_inotify_init1(), 0);
$inotify >= 0 && open(my $events, '<&=', $inotify) or die "cannot watch folders: $!\n";

my (%line_of, %course_in, %student_in, %watched, %retry_at);
my $list_version = '';

# Gives the folder if it was not watched before.
sub watch {
    my ($path, $mask) = @_;
    my $number = syscall(SYS_inotify_add_watch(), $inotify, my $name = $path, $mask);
    warn "cannot watch $path: $!\n" if $number < 0 && !$!{ENOENT};
    return if $number < 0 || $watched{$number}{$path}++;
    return $path;
}

# A mount point's parent hears nothing of it, and a folder's own watch nothing of its replacement.
sub follow_list {
    my %folders = map { parent_of($_) => 1, $line_of{$_}[0] =~ /^(?:home|locked)\z/ ? () : ($_ => 1) } keys %line_of;
    return map { ($_, folders_in($_)) } map { watch($_, ATTRIB | MOVED_TO | CREATE) } keys %folders;
}

sub read_list {
    open(my $list, '<', "$own/folders") or exit;
    my $version = join(' ', (stat $list)[1, 7, 10]);
    return if $version eq $list_version;
    $list_version = $version;
    my @lines = read_lines($list);
    %line_of = map { my $line = $_; map { $_ => $line } $line->[1], parts_of(@$line) } of_kind('top|home|locked|share|course', @lines);
    %course_in = map { ("$_->[1]/hand-in" => $_) } of_kind('course', @lines);
    %student_in = map { @$_[1, 2] } of_kind('hand-in', @lines);
}

# A home never gets its owner here: it may be locked for a reason that the list does not have yet.
sub close_home {
    my ($kind, $path) = @_;
    my ($mode, $uid, $gid) = look($path) or return;
    set_owner(open_folder($path), $path, $uid, $gid, 0700) if $mode & 077 && changed($path);
    personal(@_) if $kind eq 'locked' && $uid == $_[2];
}

sub close_folder {
    my ($acls, $path) = @_;
    if (my $course = $course_in{ parent_of($path) }) {
        return keep_hand_in($acls, $path, $student_in{$path} // 0, @$course[2, 4]);
    }
    my ($kind, @fields) = @{ $line_of{$path} };
    return top(@fields[0, 1], 'adopted') if $kind eq 'top';
    return share($acls, @fields[0 .. 3], 0) if $kind eq 'share';
    return course($acls, @fields[0 .. 3], 0) if $kind eq 'course';
    close_home($kind, @fields);
}

# A failed try may itself cause an event, so the next waits a little.
sub close_folders {
    my %once = map { $_ => 1 } @_, keys %retry_at;
    my @paths = grep { ($retry_at{$_} // 0) <= time } keys %once;
    delete @retry_at{@paths};
    @paths = grep { ($line_of{$_} || $course_in{ parent_of($_) }) && lstat && -d _ } @paths;
    my %acls = eval { read_acls(map { $line_of{$_} ? parts_of(@{ $line_of{$_} }) : $_ } @paths) };
    run_step(\&close_folder, \%acls, $_) or $retry_at{$_} = time + 5 for @paths;
}

# Gives the folders that changed. Its own stands for a change in what is to be watched.
sub wait_for_changes {
    vec(my $readable = '', $inotify, 1) = 1;
    vec(my $remounted = '', fileno($mounts), 1) = 1;
    select($readable, undef, $remounted, %retry_at ? 1 : undef) > 0 or return keys %retry_at;
    my @paths = vec($remounted, fileno($mounts), 1) ? $own : ();
    vec($readable, $inotify, 1) && sysread($events, my $data, 1 << 16) or return @paths;
    my @fields = unpack('(l L L L/Z)*', $data);
    while (my ($number, $mask, undef, $name) = splice(@fields, 0, 4)) {
        push @paths, $own, keys %line_of, map { folders_in($_) } keys %course_in if $mask & OVERFLOW;
        push @paths, map { $_ eq $own || $name eq '' ? $_ : "$_/$name" } keys %{ $watched{$number} // {} };
    }
    return grep { $_ eq $own || $line_of{$_} || $course_in{ parent_of($_) } } @paths;
}

# folders.pl closes the lock when it has made new folders.
watch($own, CLOSE_WRITE | MOVED_TO | DELETE);
for (my @paths = $own;; @paths = wait_for_changes()) {
    @paths or next;
    flock($lock, LOCK_EX) or die "cannot lock $own/lock: $!\n";
    my %known = %line_of;
    read_list();
    exec($^X, "$own/guard.pl", $own) if programs() ne $programs;
    close_folders(@paths, follow_list(), grep { !$known{$_} } keys %line_of);
    flock($lock, LOCK_UN);
}
