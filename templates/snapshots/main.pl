# What the server's timers and the controller ask of the snapshots. The controller sends the list as
# the input, so that it is of this moment; jobs/homes/snapshot*.c read the answers.
use strict;
use warnings;
use Fcntl qw(LOCK_EX LOCK_NB);

my $MOST_PROBLEMS = 20;
require(__FILE__ =~ s/main\.pl\z/library.pl/r);
load($_) for qw(prune versions restore);

sub folders_of {
    my @projects = @_;
    my %is_asked = map { $_ => 1 } @projects;
    return grep { !@projects || $is_asked{ $_->{project} } } folders(do { local $/ = undef; readline STDIN });
}

sub folder_of {
    my ($project) = @_;
    return (grep { $_->{path} } folders_of($project))[0] // die "the folder is not on this server\n";
}

sub names_of { my ($path) = @_; return grep { $_ ne '' && $_ ne '.' && ($_ ne '..' or die "a path cannot have ..\n") } split m{/}, $path }

sub room {
    my ($always_measures) = @_;
    my $lock = lock_named('make-room', LOCK_EX | LOCK_NB) or return;
    my @notes = make_room($always_measures, folders()) or return;
    print {*STDERR} "$_\n" for @notes;
    return write_result('room', [], \@notes);
}

sub take_scheduled {
    my @folders = @_;
    my @due = grep { $_->{is_scheduled} } @folders;
    eval { clear_stages(@due); 1 } or print {*STDERR} $@;
    my @problems = eval { take(@due); 1 } ? map { $_->{problem} ? title_of($_) . ": $_->{problem}" : () } @due : $@ =~ s/\n\z//r;
    splice @problems, $MOST_PROBLEMS, @problems, 'and ' . (@problems - $MOST_PROBLEMS) . ' more' if @problems > $MOST_PROBLEMS;
    return @problems;
}

my %VERBS = (
    hourly => sub {
        my @problems = take_scheduled(folders());
        eval { prune(folders()); 1 } or push @problems, 'cannot prune: ' . $@ =~ s/\n\z//r;
        eval { room(1); 1 } or push @problems, 'cannot make room: ' . $@ =~ s/\n\z//r;
        # Last, since a full disk may refuse it.
        write_result('snapshot', \@problems, []);
        return @problems ? die join("\n", @problems), "\n" : ();
    },
    room => sub { room(0) },
    # PROJECT TIME IS-NEW PROBLEM for each. With no projects, for all that the timer takes.
    take => sub {
        my @projects = @_;
        my @folders = grep { @projects ? $_->{path} : $_->{is_scheduled} } folders_of(@projects);
        my %before = map { $_ => $_->{times}[-1] // 0 } @folders;
        @projects ? take(@folders) : write_result('snapshot', [take_scheduled(@folders)], []);
        print line_of($_->{project}, $_->{times}[-1] // 0, ($_->{times}[-1] // 0) != $before{$_} ? 1 : 0, $_->{problem} // '') for @folders;
    },
    list => sub {
        for my $folder (folders_of(@_)) {
            print line_of($folder->{project}, $_, $folder->{method}{path}->($folder, $_)) for @{ $folder->{times} };
        }
    },
    remove => sub {
        my ($project, $time) = @_;
        my @folders = folders_of($project);
        for my $folder (@folders) {
            next if !grep { $_ == $time } @{ $folder->{times} };
            remove_snapshot($folder, $time) or die "it is being read, as by a backup; try again later\n";
        }
        call_methods('sweep', @folders);
    },
    # The folder is gone, so only a snapshot that has begun can still come.
    purge => sub {
        my ($project) = @_;
        lock_named($project, LOCK_EX);
        my @folders = folders_of($project);
        for my $folder (@folders) {
            remove_snapshot($folder, $folder->{times}[0], 1) while @{ $folder->{times} };
        }
        call_methods('sweep', @folders);
    },
    versions => sub { my ($project, $path) = @_; print_versions(folder_of($project), names_of($path)) },
    restore => sub {
        my ($project, $time, $from, $to, @rest) = @_;
        print line_of(restore(folder_of($project), $time, [names_of($from)], [names_of($to)], @rest));
    },
    # USED FREE, if snapshots of the homes would be real copies.
    price => sub {
        my ($homes) = @_;
        folders();
        print line_of(size_text($_->{size} - $_->{free}), size_text($_->{free})) for price($homes);
    },
);

local @ENV{qw(PATH LC_ALL)} = ('/usr/sbin:/usr/bin:/sbin:/bin', 'C');
umask 077;
my ($verb, @words) = @ARGV;
($VERBS{ $verb // '' } // die 'usage: main.pl ', join('|', sort keys %VERBS), "\n")->(@words);
close STDOUT or die "cannot answer: $!\n";
