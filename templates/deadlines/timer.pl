# Collects hand-ins at their deadlines, by this machine's clock. The argument is its own folder. It
# ends when "list" is gone, and starts anew when a program is replaced. With a course's path and a
# deadline's name as well, it only prints what has been collected.
#
# One rule keeps late work out, however late or often a collection runs: nothing is taken whose ctime
# is not before the deadline, once it has been copied. Closing the hand-ins meanwhile, and a snapshot
# shortly before, only see to it that the version that was on time is still to be had.
use strict;
use warnings;
use Fcntl qw(O_WRONLY O_CREAT LOCK_EX LOCK_NB);
use POSIX qw(WNOHANG);

my ($AHEAD_SECONDS, $REPORT_SECONDS, $LONGEST_PAUSE) = (60, 3600, 300);
my ($own, @asked) = @ARGV;
my $state = $own =~ s{/[^/]*\z}{}r;
my ($running, @courses, @pending, %jobs, %workers, %problems);
local @ENV{qw(PATH LC_ALL)} = ('/usr/sbin:/usr/bin:/sbin:/bin', 'C');
umask 077;
chdir '/' or die "cannot enter /: $!\n";
require $_ for "$state/snapshots/library.pl", "$state/guard/folder.pl", map {"$own/$_.pl"} qw(tree list collect publish report);

sub version_of { my @paths = @_; return join ' ', map { (stat)[1, 7, 9] } @paths }
sub programs_version { return version_of(__FILE__, sort grep { index($_, $state) == 0 } keys %INC) }

# plan/deadlines.c reads "done".
sub find_pending {
    my ($done, %is_pending) = ('');
    @pending = ();
    for my $course (@courses) {
        for my $due (@{ $course->{dues} }) {
            my $is_done = !grep { !-d record_path($course, $_) } @{ $due->{hand_ins} };
            $done .= "$due->{line}\n" if $is_done;
            push @pending, [$course, $due->{time}] if !$is_done && !$is_pending{"$course $due->{time}"}++;
        }
    }
    eval { replace_file("$own/done", $done); 1 } or print {*STDERR} $@;
    return;
}

# Each job runs in a process of its own, so that none waits for another, or for a disk that hangs.
sub start_job {
    my ($name, $work) = @_;
    my $job = $jobs{$name} //= { name => $name, due => 0, pause => 1 };
    return if $job->{due} > time || grep { $_->{name} eq $name } values %workers;
    pipe $job->{said}, my $theirs or die "cannot make a pipe: $!\n";
    my $worker = fork // die "cannot start a process: $!\n";
    return $workers{$worker} = $job if $worker;
    close $running;
    my $is_done = eval { $work->(); 1 };
    syswrite $theirs, substr $@, 0, 1000;
    return POSIX::_exit($is_done ? 0 : 1);
}

sub tell_problems {
    eval { write_result('deadline', [map {"$_: $problems{$_}"} sort keys %problems], []); 1 } or print {*STDERR} $@;
    return;
}

sub end_jobs {
    while ((my $worker = waitpid -1, WNOHANG) > 0) {
        my ($job, $has_failed) = (delete $workers{$worker} // next, $?);
        $job->{said}->blocking(0);
        sysread $job->{said}, my $said, 1000;
        close $job->{said};
        delete $problems{ $job->{name} };
        $problems{ $job->{name} } = ($said || 'it was killed') =~ s/\n\z//r if $has_failed;
        print {*STDERR} "$job->{name}: $problems{ $job->{name} }\n" if $has_failed;
        $job->{due} = time + ($has_failed ? $job->{pause} : $REPORT_SECONDS);
        $job->{pause} = !$has_failed ? 1 : $job->{pause} * 4 < $LONGEST_PAUSE ? $job->{pause} * 4 : $LONGEST_PAUSE;
        tell_problems();
        find_pending();
    }
    return;
}

sub start_jobs {
    for my $next (sort { $a->[1] <=> $b->[1] } grep { $_->[1] - $AHEAD_SECONDS <= time } @pending) {
        my ($course, $time) = @$next;
        my $name = "$course->{path} at " . time_text($time);
        $time <= time ? start_job("collecting $name", sub { collect_course($course, $time, "$state/guard/collecting") })
            : start_job("the snapshot before $name", sub { snapshot_ahead($course) });
    }
    for my $course (@courses) {
        start_job("the reports in $course->{path}", sub { publish_course($course, keys %{ $course->{times} }) });
    }
    return;
}

# A job that is at work with an older list is run again afterwards.
sub read_list {
    @courses = read_courses("$own/list");
    %jobs = %problems = ();
    return find_pending();
}

if (@asked) {
    print show_collected($_, $asked[1]) for grep { $_->{path} eq $asked[0] } read_courses("$own/list");
    exit;
}
sysopen $running, "$own/running", O_WRONLY | O_CREAT, oct 600 or die "cannot write in $own: $!\n";
# The run that started this one may be looking whether it runs.
for (my $tries = 50; !flock $running, LOCK_EX | LOCK_NB; select my $nothing, undef, undef, 0.02) { $tries-- or exit }
my ($programs, $list) = (programs_version(), '');
while (my $present = version_of("$own/list")) {
    read_list() if $present ne $list;
    $list = $present;
    start_jobs();
    # The clock may be set meanwhile, so no sleep is long.
    select my $nothing, undef, undef, (grep { $_->[1] == time + 1 } @pending) ? 0.005 : 0.5;
    end_jobs();
    next if %workers || programs_version() eq $programs || !-e "$own/list";
    exec $^X, __FILE__, $own or die "cannot start anew: $!\n";
}
