# Waiting for NFS-Ganesha.
use strict;
use warnings;

sub has_hangup_in {
    my ($status_file, $set) = @_;
    return (text_of($status_file) // return 1) =~ /^$set:\s+\w*[13579bdf]$/m;
}

# One thread takes SIGHUP and reloads. The signal is blocked in all, except while that one waits for the next.
sub ganesha_has_reloaded {
    my ($pid) = @_;
    opendir my $threads, "/proc/$pid/task" or die "it has ended\n";
    die "it has not begun\n" if has_hangup_in("/proc/$pid/status", 'ShdPnd');
    grep { /^\d/ && !has_hangup_in("/proc/$pid/task/$_/status", 'SigBlk') } readdir $threads or die "it is not done\n";
    return;
}

# Unless the command empties its cache, waits until all in it has expired. Its clock may lag by a tick.
sub ganesha_outwait {
    my ($seconds, @command) = @_;
    my $expiry = time + $seconds;
    return if @command && system({ $command[0] } @command) == 0;
    pause(0.02) while time <= $expiry;
    pause(0.02);
    return;
}
