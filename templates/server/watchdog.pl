# Goes before a program that changes the data's filesystem, and ends it if it falls silent, with the
# status 201. On a filesystem that is frozen it would else hold the script, and with it the lock that
# every later withdrawal needs.
use strict;
use warnings;

{
    my $patience = 15;
    pipe(my $output, my $input) or die "cannot make a pipe: $!\n";
    my $child = fork() // die "cannot start a process: $!\n";
    if (!$child) {
        setpgrp();
        open(STDOUT, '>&', $input) && open(STDERR, '>&', $input) or die "cannot redirect the output: $!\n";
        last;
    }
    close($input);
    $| = 1;
    my ($silent, $pending) = (0, '');
    vec(my $watched = '', fileno($output), 1) = 1;
    until ($silent >= $patience) {
        if (select(my $ready = $watched, undef, undef, 0.5) <= 0) {
            print "sparklab:tick \n";
            $silent += 0.5;
        } elsif (sysread($output, $pending, 65536, length $pending)) {
            print $1 if $pending =~ s/\A(.*\n)//s;
            $silent = 0;
        } else {
            waitpid($child, 0);
            exit($? & 127 ? 1 : $? >> 8);
        }
    }
    kill('KILL', -$child);
    print "sparklab:problem the lab's filesystem took no change for $patience seconds: is it frozen?\n";
    exit(201);
}
