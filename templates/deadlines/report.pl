# Says what was collected from whom, and what has changed since. That goes by the content, since apply
# changes the ctime of a file when it lets the staff read it.
use strict;
use warnings;
no warnings 'recursion';    ## no critic (NoWarnings)
use Fcntl qw(O_RDONLY O_NONBLOCK LOCK_SH S_ISDIR S_ISREG);

my $MOST_CHANGES = 100;

sub has_same_bytes {
    my ($entry, $copy) = @_;
    $entry->{size} == (-s $copy // -1) or return 0;
    # One that a node is writing to cannot be opened at once.
    sysopen my $file, $entry->{path}, O_RDONLY | O_NONBLOCK or return 0;
    sysopen my $kept, $copy, O_RDONLY or die "cannot read $copy: $!\n";
    for (my $at = 0; length(my $bytes = chunk_at($kept, $at)); $at = sysseek $kept, 0, 1) {
        $bytes eq chunk_at($file, $at) or return 0;
    }
    return 1;
}

# What the staff add is no change by the student.
sub find_later_changes {
    my ($row, $copy, $left, $entry) = @_;
    return if is_too_long($entry);
    my $name = $entry->{name} =~ s{\A\./}{}r;
    my @changes;
    for my $child (held_names($entry)) {
        push @changes, find_later_changes($row, $copy, $left, child_of($entry, $child) // next);
    }
    return @changes if S_ISDIR($entry->{mode});
    my $is_touched = is_late($row, $entry);
    return $is_touched && $entry->{uid} == $row->{uid} ? "$name was added" : () if !delete $left->{$name};
    my $kept = "$copy/$name";
    return (-s $kept // -1) != length link_text($entry) || whole_text($kept) ne link_text($entry) ? "$name was changed" : () if !S_ISREG($entry->{mode});
    return if !$is_touched && $entry->{size} == (-s $kept // -1) && $entry->{time} == (stat _)[9];
    return has_same_bytes($entry, $kept) ? () : "$name was changed";
}

# Gives the row with its {changes}. $use gets it while it has the student's {folder} too.
sub with_changes {
    my ($course, $row, $use) = @_;
    my $record = $row->{record} or return $row;
    my %left = sums_of($record);
    local $row->{folder} = ($course->{find} //= hand_in_finder("$course->{path}/hand-in"))->($row);
    my @changes = $row->{folder} ? find_later_changes($row, deadline_path($course, $row->{name}) . "/$record->{place}", \%left, $row->{folder}) : ();
    push @changes, map {"$_ was removed"} sort keys %left;
    $row->{change_count} = @changes;
    splice @changes, $MOST_CHANGES, @changes, 'and more' if @changes > $MOST_CHANGES;
    $row->{changes} = [map { shown_name($_) } @changes];
    $use->($row) if $use;
    return $row;
}

# A hand-in still holds the work for the deadlines before.
sub has_nothing_new {
    my ($course, $hand_in, $record) = @_;
    my ($before) = sort { $b->{time} <=> $a->{time} } grep { $_->{id} == $hand_in->{id} && $_->{time} < $hand_in->{time} }
        map { @{ $course->{hand_ins}{$_} } } grep { $course->{times}{$_} < $course->{times}{ $hand_in->{name} } } keys %{ $course->{hand_ins} };
    my %old = $before ? sums_of({ path => record_path($course, $before) }) : return 0;
    my %sums = sums_of($record);
    return !grep { $sums{$_} ne ($old{$_} // '') } keys %sums;
}

# Each student's hand-in with its {state}, and its {record} once the copy has its place.
sub collected_rows {
    my ($course, $name, @records) = @_;
    my (%records_by_id, @rows);
    push @{ $records_by_id{ $_->{id} } }, $_ for grep { $_->{place} } @records;
    for my $hand_in (@{ $course->{hand_ins}{$name} // [] }) {
        my @own = @{ $records_by_id{ $hand_in->{id} } // [] };
        my ($record) = grep { $_->{time} == $hand_in->{time} } @own;
        my $state = !$record ? ($hand_in->{time} > time ? 'open' : 'due')
            : !$record->{files} ? 'nothing' : has_nothing_new($course, $hand_in, $record) ? 'nothing-new' : 'collected';
        push @rows, { %$hand_in, state => $state, record => $record, others => [grep { $_->{time} != $hand_in->{time} } @own] };
    }
    return @rows;
}

sub notes_of {
    my ($row) = @_;
    return @{ $row->{record} ? $row->{record}{notes} : [] },
        map { "the copy for " . time_text($_->{time}) . " is in $_->{place}" } @{ $row->{others} };
}

sub section {
    my ($heading, @lines) = @_;
    return @lines ? join '', "\n$heading:\n", map {"  $_\n"} @lines : '';
}

sub receipt_text {
    my ($row) = @_;
    my $record = $row->{record};
    return "$row->{name} of $row->{login}, due at " . time_text($row->{time}) . ', was collected at ' . time_text($record->{collected_at})
        . ".\nFiles: $record->{files}, with $record->{bytes} bytes.\n" . section('Notes', notes_of($row))
        . section('Checksums', map { shown_name(s/\n\z//r) } sum_lines($record));
}

sub report_text {
    my ($course, $name, @rows) = @_;
    my $logins = sub { my ($state) = @_; return map { $_->{login} } grep { $_->{state} eq $state } @rows };
    my $each = sub { my ($row, @lines) = @_; return map {"$row->{login}: $_"} @lines };
    my @done = grep { $_->{record} } @rows;
    return "$name was due at " . time_text($course->{times}{$name}) . ".\nCollected from " . @done . ' of ' . @rows . " students.\n"
        . section('Handed in nothing', $logins->('nothing'))
        . section('Handed in nothing new since the deadline before', $logins->('nothing-new'))
        . section('Extended', map { "$_->{login}: until " . time_text($_->{time}) } grep { $_->{is_extended} } @rows)
        . section('Due, but not collected yet', $logins->('due'))
        . section('Collected late', map { "$_->{login}: at " . time_text($_->{record}{collected_at}) } grep { $_->{record}{collected_at} > $_->{time} + 60 } @done)
        . section('Uncertain, since it had changed after the deadline when it was collected', map { $_->{login} } grep { $_->{record}{uncertain} } @done)
        . section('Notes', map { $each->($_, notes_of($_)) } @rows)
        . section('Changed later (looked for every hour)', map { $each->($_, @{ $_->{changes} }) } @done);
}

# Lines for the controller: "student" ID TIME STATE COLLECTED-AT FOLDER FILES BYTES CHANGES UNCERTAIN,
# and after each its "notes" and "changes".
sub show_collected {
    my ($course, $name) = @_;
    my $lock = lock_named("publish-$course->{project}", LOCK_SH);
    my @lines;
    prepare_walk();
    for my $row (map { with_changes($course, $_) } collected_rows($course, $name, records_of($course, $name))) {
        my $record = $row->{record};
        push @lines, join "\t", 'student', @$row{qw(id time state)},
            $record ? (@$record{qw(collected_at place files bytes)}, $row->{change_count}, $record->{uncertain}) : ();
        push @lines, (map {"notes\t$_"} notes_of($row)), map {"changes\t$_"} @{ $row->{changes} // [] };
    }
    return map {"$_\n"} @lines;
}

1;
