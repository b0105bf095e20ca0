# Writes, renames and removes files for host/files.sh, which would need a process for each step.
# A request is a verb and its arguments, each ended by a NUL. The answer is a line with "ok" or
# the cause of failure.
# Warnings are off, since loading them takes longer than all the work.
use strict;
use Fcntl qw(O_WRONLY O_CREAT O_EXCL O_TRUNC O_NOFOLLOW O_SYNC);

sub remove {
    my ($path) = @_;
    return !lstat($path) || unlink($path);
}

sub fill {
    my ($file, $content) = @_;
    for (my $done = 0; $done < length $content;) {
        $done += syswrite($file, $content, length $content, $done) || return;
    }
    return close($file);
}

# Nobody else can open it before it has its owner and mode, and it is on disk at the answer.
sub create {
    my ($path, $mode, $owner, $group, $content) = @_;
    my $uid = $owner eq 'root' ? 0 : getpwnam($owner) // die "there is no user $owner\n";
    my $gid = $group eq 'root' ? 0 : getgrnam($group) // die "there is no group $group\n";
    remove($path) && sysopen(my $file, $path, O_WRONLY | O_CREAT | O_EXCL | O_SYNC, 0600) or return;
    return chown($uid, $gid, $file) && chmod(oct $mode, $file) && fill($file, $content);
}

sub overwrite {
    my ($path, $content) = @_;
    sysopen(my $file, $path, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_SYNC) or return;
    return fill($file, $content);
}

my %verbs = (
    create => [5, \&create],
    overwrite => [2, \&overwrite],
    rename => [2, sub { rename($_[0], $_[1]) }],
    remove => [1, \&remove],
);

# A request that was cut short is not carried out.
sub next_word {
    my $word = <STDIN>;
    defined $word && chomp $word or exit;
    return $word;
}

($/, $|) = ("\0", 1);
for (;;) {
    my ($count, $work) = @{ $verbs{ next_word() } };
    my @arguments = map { next_word() } 1 .. $count;
    print eval { $work->(@arguments) } ? "ok\n" : $@ || ("$!" || 'it failed') . "\n";
}
