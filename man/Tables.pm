# Reads the initializers of C tables from the preprocessor's output.
package Tables;

use strict;
use warnings;

# What an initializer without designators fills, in order.
my %FIELDS = (
    spark_noun        => [qw(name summary commands)],
    spark_option_spec => [qw(name value help)],
    spark_column      => [qw(field title type)],
    spark_command     => [qw(verb operands summary)],
    setting           => [qw(key fallback summary)],
);
my %ESCAPES = (n => "\n", t => "\t");
my $STRING = qr/"(?:[^"\\]|\\.)*"/;

my ($source, %tables);

sub take { return $source =~ /\G\s*\Q$_[0]\E/gc }

sub comes { return substr($source, pos $source, 200) =~ /^\s*\Q$_[0]\E/ }

sub lost { die 'cannot read a table at: ' . substr($source, pos $source, 80) . "\n" }

sub read_text {
    my $text = '';
    $text .= substr($1, 1, -1) =~ s{\\(.)}{$ESCAPES{$1} // $1}ger while $source =~ /\G\s*($STRING)/gc;
    return $text;
}

# Calls the function for each item up to the closing brace.
sub read_items {
    my ($read_item) = @_;
    until (take '}') {
        $read_item->();
        take ',' or comes '}' or lost;
    }
}

sub read_struct {
    my ($type) = @_;
    my ($position, %fields) = (0);
    read_items sub {
        my $field = $source =~ /\G\s*\.(\w+)\s*=/gc ? $1 : $FIELDS{$type}[$position++];
        my $value = read_value();
        $fields{$field} = $value if defined $field;
    };
    return \%fields;
}

# Leaves out the entry that ends it.
sub read_array {
    my ($type) = @_;
    my @items;
    read_items sub {
        return if $source =~ /\G\s*\{\s*0\s*\}/gc;
        push @items, take('{') ? read_struct($type) : read_value();
    };
    return [grep { defined } @items];
}

# Gives text, an array, undef for NULL, or for a name or a number a reference to its text.
sub read_value {
    return read_text() if comes '"';
    return undef if $source =~ /\G\s*\(\(void\s*\*\)\s*0\)/gc;
    return read_array($1) if $source =~ /\G\s*\(const struct (\w+)\s*\[\]\)\s*\{/gc;
    # A known name is looked up at once, since the next file may use it for a table of its own.
    return $tables{$1} // \"$1" if $source =~ /\G\s*&?(-?\w+(?: \| \w+)*)/gc;
    take '(' or lost;
    my $value = read_value();
    take ')' or lost;
    return $value;
}

sub load {
    ($source) = @_;
    my $types = join '|', keys %FIELDS;
    while ($source =~ /\bconst struct ($types)\s+(?:\*\s*const\s+(?=nouns\b))?(\w+)(\[\])?\s*=\s*\{/g) {
        my ($type, $name, $is_array) = ($1, $2, $3);
        $tables{$name} = $is_array ? read_array($type) : read_struct($type);
    }
}

# A table by its name, or what a field holds: the table itself, its name, or nothing.
sub table {
    my ($what) = @_;
    return [] unless defined $what;
    return $what if ref $what eq 'ARRAY' or ref $what eq 'HASH';
    my $name = ref $what ? $$what : $what;
    return $tables{$name} // die "there is no table $name\n";
}

1;
