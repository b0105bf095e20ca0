# Gives the copies their checksums and their places in collected/NAME. It may be cut off anywhere,
# and the next run goes on from there.
use strict;
use warnings;
no warnings 'recursion';    ## no critic (NoWarnings)
use Fcntl qw(O_WRONLY O_CREAT O_EXCL LOCK_EX);

my $NAMES_AT_ONCE = 50;

sub write_new {
    my ($path, $text) = @_;
    sysopen my $file, $path, O_WRONLY | O_CREAT | O_EXCL, oct 600 or die "$!\n";
    print {$file} $text and close $file or die "$!\n";
    return;
}

sub project_of { my ($handle) = @_; return (attributes_of($handle))[3] // 0 }

# On XFS, what is collected counts against no quota, so a course that is full is collected too.
sub prepare_deadline_folder {
    my ($course, $name) = @_;
    my $top = deadline_path($course, $name);
    for my $path ("$course->{path}/collected", $top, "$top/.records") {
        $path eq "$course->{path}/collected" or mkdir $path, oct 700 or $!{EEXIST} or die "cannot make $path: $!\n";
        my $folder = eval { open_exactly($path) } // die "cannot open $path: $@";    ## no critic (Carping)
        (stat $folder)[4] == 0 or die "$path is not root's\n";
        set_project(0, $path, 1) if project_of($folder);
        set_permissions($folder, 0, $course->{staff}, 751, '') if $path eq $top && !has_permissions($folder, 0, $course->{staff}, 751, '');
    }
    return;
}

sub files_below {
    my ($top, $name) = @_;
    lstat "$top/$name" or die "cannot read $top: $!\n";
    return -d _ ? map { files_below($top, "$name/$_") } sort(names_in_tree("$top/$name")) : $name;
}

# The names begin with "./", so that none is taken for an option or for the standard input.
sub write_sums {
    my ($record) = @_;
    my ($top, $sums) = ("$record->{path}/files", '');
    my @names = files_below($top, '.');
    while (my @some = splice @names, 0, $NAMES_AT_ONCE) {
        open my $output, '-|', 'env', '-C', $top, 'sha256sum', '--zero', '--', @some or die "cannot run sha256sum: $!\n";
        $sums .= do { local $/ = undef; readline($output) // '' };
        close $output or die "sha256sum has failed in $top\n";
    }
    return replace_file("$record->{path}/sums", $sums =~ s{(?:\A|(?<=\0))(\w{64}  )\./}{$1}gr);
}

sub move_copy {
    my ($top, $record, $place) = @_;
    my $from = $record->{place} ? "$top/$record->{place}" : "$record->{path}/files";
    return if $record->{place} eq $place;
    rename $from, "$top/$place" or $!{ENOENT} or die "cannot write $top/$place: $!\n";
    $record->{place} = $place;
    return;
}

# Of a student's copies, that of their present deadline has their name, or else the newest.
sub place_copies {
    my ($course, $name, @records) = @_;
    my ($top, %records_by_id) = deadline_path($course, $name);
    my %time_of = map { $_->{id} => $_->{time} } @{ $course->{hand_ins}{$name} // [] };
    push @{ $records_by_id{ $_->{id} } }, $_ for @records;
    for my $id (keys %records_by_id) {
        my @own = @{ $records_by_id{$id} };
        my ($current) = ((grep { $_->{time} == ($time_of{$id} // 0) } @own), $own[-1]);
        my $is_placed = $current->{place} eq $current->{folder};
        move_copy($top, $_, $_->{aside}) for grep { $_ != $current && !($is_placed && $_->{place}) } @own;
        move_copy($top, $current, $current->{folder});
    }
    return;
}

# As sha256sum writes them.
sub sum_lines {
    my ($record) = @_;
    my %sums = sums_of($record);
    my %escapes = ("\\" => "\\\\", "\n" => '\n', "\r" => '\r');
    return map { (/[\\\n\r]/ ? "\\" : '') . "$sums{$_}  $record->{place}/" . s/([\\\n\r])/$escapes{$1}/gr . "\n" } sort keys %sums;
}

# One that has not changed is left alone, which spares a snapshot. Gives whether it was written.
sub put_text {
    my ($top, $name, $text, @permissions) = @_;
    my $new = "$top/.records/new";
    return 0 if (-s "$top/$name" // -1) == length $text && whole_text("$top/$name") eq $text;
    replace_file($new, $text);
    set_permissions(open_exactly($new), @permissions);
    rename $new, "$top/$name" or die "cannot write $top/$name: $!\n";
    return 1;
}

# Without ACLs, only its owner can be told from the other students. They could then fill it, so it
# shares the quota of their hand-in.
sub put_receipt {
    my ($course, $row) = @_;
    my ($top, $name, $uid) = (deadline_path($course, $row->{name}), "$row->{record}{folder}~receipt", $row->{uid});
    my @permissions = $course->{has_acls} ? (0, $course->{staff}, 440, "u::4,u:$uid:4,g::4,m::4,o::0") : ($uid, 0, 400, '');
    return if !put_text($top, $name, receipt_text($row), @permissions) || $course->{has_acls};
    my $project = $row->{folder} && (split ' ', (tree_projects("$row->{folder}{path}/."))[0])[1];
    set_project($project, "$top/$name", 0) if $project;
    return;
}

sub publish_deadline {
    my ($course, $name) = @_;
    my ($top, @records) = (deadline_path($course, $name), records_of($course, $name));
    @records or return;
    write_sums($_) for grep { !$_->{place} && !-e "$_->{path}/sums" } @records;
    place_copies($course, $name, @records);
    put_text($top, 'SHA256SUMS', join('', map { sum_lines($_) } sort { $a->{place} cmp $b->{place} } @records), 0, $course->{staff}, 440, '');
    my @rows = map { with_changes($course, $_, sub { put_receipt($course, @_) }) } collected_rows($course, $name, @records);
    put_text($top, 'REPORT', report_text($course, $name, @rows), 0, $course->{staff}, 440, '');
    return;
}

sub publish_course {
    my ($course, @names) = @_;
    my $lock = lock_named("publish-$course->{project}", LOCK_EX);
    my $times = $course->{times};
    my @problems;
    prepare_walk();
    for my $name (sort { $times->{$a} <=> $times->{$b} } @names) {
        eval { publish_deadline($course, $name); 1 } or push @problems, "$name: " . shown_name($@ =~ s/\n\z//r);
    }
    die join('; ', @problems), "\n" if @problems;
    return;
}

1;
