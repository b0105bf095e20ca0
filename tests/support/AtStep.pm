# Loaded into a host's executor by a test. Before the Nth step that is no mere look, or the first of a
# type, it runs /run/fault/action with the pids of the executor and of the process that takes the step.
package AtStep;
use strict;
use warnings;

sub main::can {
    my ($package, $type) = @_;
    if ($type !~ /^(look|SYS)_/ && open my $log, '>>', '/run/fault/steps') {
        print {$log} "$type\n";
        close $log or die "$!\n";
        open my $steps, '<', '/run/fault/steps' or die "$!\n";
        my $count = () = readline $steps;
        system 'bash', '/run/fault/action', getppid, $$ if unlink "/run/fault/at-$count", "/run/fault/at-$type";
    }
    return UNIVERSAL::can($package, $type);
}

1;
