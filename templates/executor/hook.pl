# A site's hook, on the controller. The files beside $mark keep two runs apart, and tell of success.
use strict;
use warnings;

# Gives the exit status, and the end of what the hook wrote.
sub hook_run {
    my ($mark, $hook, %environment) = @_;
    # In the executor's group, it ends when sparklab is interrupted or its time is up.
    setpgrp 0, getpgrp getppid;
    sysopen my $lock, "$mark.lock", oct 101, oct 600 or die "cannot write $mark.lock: $!\n";
    flock $lock, 2 or die "cannot lock $mark.lock: $!\n";
    return 0 if -e "$mark.done";
    local @ENV{ keys %environment } = values %environment;
    open STDOUT, '>', "$mark.log" and open STDERR, '>&', \*STDOUT or die "cannot write $mark.log: $!\n";
    system '/bin/sh', '-c', $hook;
    return $? & 127 ? 128 + ($? & 127) : $? >> 8, substr text_of("$mark.log") // '', -1000 if $?;
    sysopen my $done, "$mark.done", oct 101, oct 600 or die "cannot write $mark.done: $!\n";
    return 0;
}
