# The deadlines that plan/deadlines.c has listed, and the records of what was collected. The list's
# lines have these fields, between tabs:
#
#   zone     NAME
#   course   PATH PROJECT STAFF-GID HAS-ACLS
#   due      PATH TIME NAME ID                 with the id of a student, their extension; else 0
#   student  PATH ID UID LOGIN
#
# A collection has its record in PATH/collected/NAME/.records/ID-TIME, which appears whole:
#
#   about    FOLDER COLLECTED-AT FILES BYTES UNCERTAIN, and then a line for each note
#   files    the copy, until it has its place
#   sums     CHECKSUM  NAME\0..., which comes later
use strict;
use warnings;

# A hand-in, here, is one student's for one deadline.
sub add_hand_ins {
    my ($course) = @_;
    my %due_of = map { ("$_->{name} $_->{id}" => $_) } @{ $course->{dues} };
    for my $deadline (grep { !$_->{id} } @{ $course->{dues} }) {
        for my $student (sort { $a->{login} cmp $b->{login} } @{ $course->{students} }) {
            my $due = $due_of{"$deadline->{name} $student->{id}"} // $deadline;
            my $hand_in = { %$student, name => $due->{name}, time => $due->{time}, is_extended => $due->{id} };
            push @{ $due->{hand_ins} }, $hand_in;
            push @{ $course->{hand_ins}{ $due->{name} } }, $hand_in;
        }
        $course->{times}{ $deadline->{name} } = $deadline->{time};
    }
    return;
}

my $zone;

sub read_courses {
    my ($list) = @_;
    my %course_at;
    for my $line (split /\n/, content_of($list)) {
        my ($kind, $path, @fields) = split /\t/, $line, -1;
        $zone = $path if $kind eq 'zone';
        $course_at{$path} = { path => $path, project => $fields[0], staff => $fields[1], has_acls => $fields[2], students => [] } if $kind eq 'course';
        push @{ $course_at{$path}{dues} }, { line => $line, time => $fields[0], name => $fields[1], id => $fields[2], hand_ins => [] } if $kind eq 'due';
        push @{ $course_at{$path}{students} }, { id => $fields[0], uid => $fields[1], login => $fields[2] } if $kind eq 'student';
    }
    add_hand_ins($_) for values %course_at;
    return map { $course_at{$_} } sort keys %course_at;
}

sub time_text {
    my ($time) = @_;
    local $ENV{TZ} = $zone || ':/etc/localtime';
    POSIX::tzset();
    return POSIX::strftime('%Y-%m-%d %H:%M:%S %Z', localtime $time);
}

# A name that a student chose, as it is safe in one line on a terminal.
sub shown_name {
    my ($name) = @_;
    my $unsafe = utf8::decode($name) ? qr/[\\\x00-\x1f\x7f-\x9f\x{2028}-\x{202e}\x{2066}-\x{2069}]/ : qr/[^ -\[\]-~]/;
    $name =~ s/($unsafe)/sprintf '\\x%02x', ord $1/ge;
    utf8::encode($name);
    return $name;
}

sub deadline_path { my ($course, $name) = @_; return "$course->{path}/collected/$name" }

sub record_path {
    my ($course, $hand_in) = @_;
    return deadline_path($course, $hand_in->{name}) . "/.records/$hand_in->{id}-$hand_in->{time}";
}

# Unlike content_of(), of any length.
sub whole_text {
    my ($path) = @_;
    open my $file, '<', $path or return $!{ENOENT} ? () : die "cannot read $path: $!\n";
    my $text = do { local $/ = undef; readline($file) // '' };
    close $file or die "cannot read $path: $!\n";
    return $text;
}

# Oldest first. {place} is the name that the copy has now, if it has one.
sub records_of {
    my ($course, $name) = @_;
    my ($top, @records) = deadline_path($course, $name);
    opendir my $folder, "$top/.records" or return $!{ENOENT} ? () : die "cannot read $top: $!\n";
    for my $entry (readdir $folder) {
        my %record = (path => "$top/.records/$entry");
        @record{qw(id time)} = $entry =~ /\A(\d+)-(\d+)\z/ or next;
        my ($about, @notes) = split /\n/, whole_text("$record{path}/about") // die "$record{path} is damaged\n";
        @record{qw(folder collected_at files bytes uncertain notes)} = (split(/\t/, $about), \@notes);
        $record{aside} = $record{folder} . POSIX::strftime('~%Y%m%dT%H%M%SZ', gmtime $record{time});
        $record{place} = -d "$record{path}/files" ? '' : -d "$top/$record{aside}" ? $record{aside} : $record{folder};
        push @records, \%record;
    }
    @records = sort { $a->{time} <=> $b->{time} || $a->{id} <=> $b->{id} } @records;
    return @records;
}

# Checksums by name.
sub sums_of {
    my ($record) = @_;
    return map { substr($_, 66) => substr $_, 0, 64 } split /\0/, whole_text("$record->{path}/sums") // '';
}

# Gives a function that finds a student's folder in this place. It may still have a former login, or
# for a moment no sign of whose it is.
sub hand_in_finder {
    my ($path) = @_;
    my $place = held_entry($path, 'hand-in') // die "$path is missing\n";
    my (%uid_of, %name_of);
    for my $name (held_names($place)) {
        my $entry = held_entry("$place->{path}/$name", $name) // next;
        next if $entry->{mode} >> 12 != 4;
        $uid_of{$name} = $entry->{uid} || (acl_of($entry->{path}) =~ /,u:(\d+):/)[0] || 0;
        $name_of{ $uid_of{$name} } //= $name;
    }
    return sub {
        my ($student) = @_;
        my $uid = $uid_of{ $student->{login} } // -1;
        my $name = $uid == $student->{uid} ? $student->{login} : $name_of{ $student->{uid} } // ($uid ? undef : $student->{login});
        return defined $name ? scalar held_entry("$place->{path}/$name", '.') : undef;
    };
}

1;
