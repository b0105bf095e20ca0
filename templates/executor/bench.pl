# A benchmark's tools, each watched by a process that outlives the step. See jobs/bench/tools.c.
use strict;
use warnings;

# The link $tool leads to the tool's open files, and to remove it asks the tool to finish.
sub bench_start {
    my ($work, $tool, $seconds, $ends_with_executor, @command) = @_;
    my ($deadline, $owner, $is_asked) = (time + $seconds, $ends_with_executor ? getppid : 1);
    sysopen my $lock, "$work/lock", oct 101, oct 600 or die "$!\n";
    flock $lock, 1 or die "$!\n";
    return if fork // die "cannot start a process: $!\n";
    setpgrp;
    my $child = fork // exit 1;
    if (!$child) {
        open STDOUT, '>', "$tool.log" and open STDERR, '>&', \*STDOUT and exec { $command[0] } @command;
        exit 127;
    }
    symlink "/proc/$child/fd", $tool;
    until (waitpid $child, 1) {
        kill 'KILL', $child if time > $deadline || !-e "$work/running" || !kill 0, $owner;
        kill 'TERM', $child if !-l $tool && !$is_asked++;
        pause(0.1);
    }
    exit !symlink $?, "$tool.status";
}

# Gives its wait status, if it has ended, and what it has printed.
sub bench_result {
    my ($tool, $waits) = @_;
    local $SIG{URG} = sub { die "the connection broke\n" };
    pause(0.1) while $waits && !-l "$tool.status";
    return readlink("$tool.status") // '', text_of("$tool.log") // '';
}
