#!/usr/bin/perl
# Usage: queries.pl OUTPUT-DIR FILE.sql...
# Makes a typed C function of each query: FILE.sql.h declares them, and queries.c defines them.
# statements.inc lists their statements for tests/unit/test_queries.c.
# libspark/store/common.sql describes the format.
use strict;
use warnings;

use File::Basename;

my %C_TYPES = (int => 'int64_t ', bool => 'bool ', text => 'const char *');
# For each kind of result: its parameter, and the function of store/sql.h that fills it.
my %RESULTS = (
    int    => ['int64_t *out',       'sql_integer'],
    bool   => ['bool *out',          'sql_bool'],
    text   => ['struct buffer *out', 'sql_text'],
    ints   => ['integers *out',      'sql_integers'],
    texts  => ['strings *out',       'sql_strings'],
    json   => ['json_t **out',       'sql_json'],
    list   => ['char **out',         'sql_list'],
    object => ['char **out',         'sql_object'],
);
my ($folder, @files) = @ARGV;
my (%fragments, %names, %headers, %field_counts, @queries, $statements, $place);
my $source = qq{#include "store/sql.h"\n};

sub fail { die "$place: $_[0]\n" }

# "int id, text login" as pairs of type and name.
sub typed_names {
    return map { /^\s*(int|bool|text) (\w+)\s*$/ ? [$1, $2] : fail "'$_' is no type and name" } split /,/, $_[0];
}

sub read_file {
    my ($path) = @_;
    open my $file, '<', $path or die "cannot read $path: $!\n";
    my $header = basename($path) . '.h';
    my $line = 1;
    $headers{$header} = qq{#pragma once\n#include "store/rows.h"\n};
    $source .= qq{#include "store/$header"\n};
    for my $entry (split /^(?=-- (?:name|define): )/m, do { local $/; <$file> }) {
        $place = "$path:$line";
        $line += $entry =~ tr/\n//;
        my ($kind, $head, $body) = $entry =~ /\A-- (name|define): (.*(?:\n--   .*)*)\n((?s).*)/ or next;
        $head =~ s/\n--\s+/ /g;
        $body =~ s/^\s*--.*\n//mg;
        $body =~ s/;\s*\z// or fail 'the semicolon is missing';
        my ($name) = $head =~ /^(\w+)/;
        fail "$name is defined twice" if $names{$name}++;
        $fragments{$name} = $body if $kind eq 'define';
        push @queries, { place => $place, header => $header, head => $head, body => $body } if $kind eq 'name';
    }
}

sub fragment {
    my ($name, $arguments) = @_;
    my @arguments = split /,\s*/, $arguments // '';
    return ($fragments{$name} // fail "{$name} is not defined") =~ s{\$(\d)}{$arguments[$1 - 1] // fail "{$name} lacks an argument"}ger;
}

# The C expression for one statement and the values that it binds. Notes those in %$used.
sub statement {
    my ($sql, $types, $used, $columns) = @_;
    my (@values, %numbers);
    my $number = sub {
        my ($name) = @_;
        $used->{$name} = $types->{$name} // fail ":$name is no parameter";
        return '?' . ($numbers{$name} //= push @values, "sql_$types->{$name}_value($name)");
    };
    1 while $sql =~ s/\{([A-Z_]+)(?:\(([^{}]*)\))?\}/fragment($1, $2)/ge;
    $sql =~ s{('[^']*'|"[^"]*")|:(\w+)|\s+}{$1 // ($2 ? $number->("$2") : ' ')}ge;
    $sql =~ s/^ //;
    $sql =~ s/(["\\]|\?(?=\?))/\\$1/g;
    fail 'a quoted text spans lines' if $sql =~ /\n/;
    $statements .= qq{{"$place", "$sql", $columns},\n};
    return '(const struct sql_value[]){' . join(', ', qq{sql_text_value("$sql")}, @values, '{0}') . '}';
}

# Declares a row's struct and the vector of them.
sub row_type {
    my ($header, $row, $fields) = @_;
    my @fields = typed_names $fields;
    my @packed = sort { ($b->[0] eq 'bool') <=> ($a->[0] eq 'bool') } @fields;
    my $rows = "${row}s";
    fail "$row is defined twice" if $names{$row}++;
    $field_counts{$row} = @fields;
    $headers{$header} .= join '', "struct $row {\n    ROW_HEAD;\n", map({"    $C_TYPES{$_->[0]}$_->[1];\n"} @packed), "};\n",
        "struct $rows {\n    struct $row *items;\n    size_t count, capacity;\n};\n",
        "static inline void ${row}_free(struct $row *row) { free(row->texts); }\n",
        "static inline void ${rows}_free(struct $rows *rows) { EACH (row, rows) free(row->texts); free(rows->items); }\n",
        "bool ${row}_next(struct rows *rows, struct $row *row);\n";
    $source .= join '', "static const struct row_type ${row}_type = {sizeof(struct $row), (const struct row_field[]){",
        map({"{FIELD_\U$_->[0]\E, offsetof(struct $row, $_->[1])}, "} @fields), "{0}}};\n",
        "bool ${row}_next(struct rows *rows, struct $row *row) { return rows_read(rows, &${row}_type, row); }\n";
}

# The result's parameter, if it has one, and the call that fills it, up to the statement.
sub result {
    my ($header, $result) = @_;
    return (undef, 'sql_run(lab') unless defined $result;
    return (undef, "sql_journal(lab, $1") if $result =~ /^journal :(\w+)$/;
    return (undef, qq{sql_journal(lab, "$1"}) if $result =~ /^journal ([\w.-]+)$/;
    return ($RESULTS{$result}[0], "$RESULTS{$result}[1](lab, out") if $RESULTS{$result};

    my ($many, $row, $fields) = $result =~ /^(all |each |)(\w+_row)(?:\((.*)\))?$/ or fail "'$result' is no result";
    row_type($header, $row, $fields) if $fields;
    return ('struct rows *out', 'sql_query(lab, out') if $many eq 'each ';
    return ("struct ${row}s *out", "sql_rows(lab, &${row}_type, &out->items, &out->count, &out->capacity") if $many;
    return ("struct $row *out", "sql_row(lab, &${row}_type, out");
}

sub function {
    my ($query) = @_;
    $place = $query->{place};
    my ($name, $list, $result) = $query->{head} =~ /^(db_\w+)\(([^)]*)\)(?: -> (.*))?$/ or fail 'cannot read this heading';
    my @parameters = typed_names $list;
    my %types = map { reverse @$_ } @parameters;
    my %used = map { $_ => 1 } ($result // '') =~ /:(\w+)/;
    my ($out, $call) = result($query->{header}, $result);
    my @texts = split /;\n/, $query->{body};
    my $columns = !$out ? 'ANY' : $result =~ /^(?:all |each |)(\w+_row)/ ? $field_counts{$1} // fail "$1 has no fields yet" : 'SOME';
    my $last_text = pop @texts;
    my @statements = map { statement($_, \%types, \%used, 'ANY') } @texts;
    my $last = statement($last_text, \%types, \%used, $columns);
    my $prototype = "spark_status $name(" . join(', ', 'spark_lab *lab', map({"$C_TYPES{$_->[0]}$_->[1]"} @parameters), $out // ()) . ')';

    $used{$_} or fail "$_ is not used" for keys %types;
    $headers{ $query->{header} } .= "$prototype;\n";
    $source .= join '', "$prototype\n{\n", map({ '    TRY(' . ($out ? 'sql_run(lab' : $call) . ", ($_)));\n" } @statements),
        "    return $call, $last);\n}\n";
}

# An unchanged file keeps its time, so that make leaves what includes it alone.
sub write_file {
    my ($name, $text) = @_;
    my $path = "$folder/$name";
    if (open my $old, '<', $path) {
        local $/;
        return if <$old> eq $text;
    }
    open my $file, '>', $path or die "cannot write $path: $!\n";
    print $file $text;
    close $file or die "cannot write $path: $!\n";
}

read_file $_ for @files;
function $_ for @queries;
write_file($_, $headers{$_}) for keys %headers;
write_file('queries.c', $source);
write_file('statements.inc', $statements);
