# Loaded into a host's executor by a test: before the Nth step that is not a mere look, it runs
# /run/fault/action with the pids of the executor and of the process that takes the step.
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
        system 'bash', '/run/fault/action', getppid, $$ if -e "/run/fault/at-$count";
    }
    return UNIVERSAL::can($package, $type);
}

1;
