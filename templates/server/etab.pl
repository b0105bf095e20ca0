# Compares sparklab's exports file, the argument, with the table that the kernel is served from.
# With a second argument, a rule that is missing does not count.
# The input lists the folders that sparklab manages. Prints the first differences and fails if any.
use strict;
use warnings;

# Gives "PATH CLIENT" => options for a file with one rule on each line.
sub rules_in {
    my ($file) = @_;
    my %rules;
    open(my $lines, '<', $file) or return;
    while (<$lines>) {
        my ($path, $client, $options) = m{^(/\S*)\s+([^\s(]+)\((.*)\)\s*$} or next;
        $path =~ s/\\([0-7]{3})/chr oct $1/ge;
        # exportfs prints ids as signed numbers.
        $options =~ s/(anon[ug]id=)(-\d+)/$1 . ($2 + 2**32)/ge;
        $rules{"$path $client"} = $options;
    }
    return %rules;
}

sub text_of_other_files {
    local $/;
    my $text = '';
    for my $file (grep { $_ ne $ARGV[0] } '/etc/exports', glob '/etc/exports.d/*.exports') {
        open(my $other, '<', $file) or next;
        $text .= (<$other> // '') . "\n";
    }
    $text =~ s/\\([0-7]{3})/chr oct $1/ge;
    return $text;
}

my %wanted = rules_in($ARGV[0]);
my %live = rules_in('/var/lib/nfs/etab');
my %managed = map { chomp; $_ => 1 } <STDIN>;
my @differences;

for my $rule (grep { !$ARGV[1] || $live{$_} } sort keys %wanted) {
    my %has = map { $_ => 1 } split /,/, $live{$rule} // '';
    # The table names only the absence of this one.
    $has{subtree_check} = 1 if %has && !$has{no_subtree_check};
    my @lacking = grep { !$has{$_} } split /,/, $wanted{$rule};
    push @differences, %has ? "$rule lacks @lacking" : "$rule is missing" if @lacking;
}

# A rule for one of our folders that no file asks for was added by hand, or is left over.
my $others;
for my $rule (grep { !$wanted{$_} } sort keys %live) {
    my ($path) = $rule =~ /^(.*) \S+\z/;
    next unless $managed{$path} || $managed{ $path =~ s{/[^/]*\z}{}r };
    $others //= text_of_other_files();
    push @differences, "$rule is not wanted" unless $others =~ m{^\s*"?\Q$path\E/?["\s]}m;
}

exit(0) unless @differences;
print join('; ', splice(@differences, 0, 3));
exit(1);
