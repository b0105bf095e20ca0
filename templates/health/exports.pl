# Lists the exports that sparklab did not make. The arguments are the backend, the file that it
# serves from, sparklab's own file, and the folder of the homes.
use strict;
use warnings;
use Cwd 'realpath';

my ($backend, $table, $own_file, $homes) = @ARGV;
my ($homes_device) = stat($homes);
my $is_partial;

sub text_of {
    local $/;
    open(my $file, '<', $_[0]) or do { $is_partial = 1; return '' };
    return <$file> // '';
}

sub report {
    my ($path, $client, $is_confined) = @_;
    my ($device) = stat($path);
    my $is_neighbour = !$is_confined && defined $device && $device == ($homes_device // -1);
    printf "sparklab:fact foreign client=%s neighbour=%d text=%s\n", $client, $is_neighbour,
        (realpath($path) // $path) =~ tr/\n/ /r;
}

# Gives "PATH CLIENT" => a set of options.
sub rules_in {
    my ($text, %rules) = text_of($_[0]);
    while ($text =~ m{^(/\S*)\s+([^\s(]+)\((.*)\)}mg) {
        my ($path, $client, $options) = ($1, $2, $3);
        # exportfs prints ids as signed numbers.
        $options =~ s/(anon[ug]id=)(-\d+)/$1 . ($2 + 2**32)/ge;
        $rules{ ($path =~ s/\\([0-7]{3})/chr oct $1/ger) . " $client" } = { map { $_ => 1 } split /,/, $options };
    }
    return %rules;
}

sub is_as_strict {
    my ($live, $own) = @_;
    my @protections = grep { /^(ro|root_squash|(no_)?all_squash|(sec|anon[ug]id)=.*)\z/ } keys %$own;
    my @loopholes = grep { /^(insecure|crossmnt|anon[ug]id=(?!(65534|4294967294)\z).*)\z/ } keys %$live;
    return !grep({ !$live->{$_} } @protections) && !grep { !$own->{$_} } @loopholes;
}

# Of two rules for one path and client the kernel takes the first, which may be someone else's.
sub report_kernel_exports {
    my %own = rules_in($own_file);
    my %live = rules_in($table);
    for my $rule (sort keys %live) {
        next if $own{$rule} && is_as_strict($live{$rule}, $own{$rule});
        report($rule =~ /^(.*) (\S+)\z/s, !$live{$rule}{no_subtree_check});
    }
}

my %visited = ($own_file => 1);

sub report_ganesha_exports {
    my ($file) = @_;
    return if $visited{$file}++;
    my $text = text_of($file) =~ s/("[^"\n]*")|#.*/$1 \/\/ ''/ger;
    while ($text =~ /^\s*%(include|dir)\s+"?([^"\n]*[^"\s])/mg) {
        my ($kind, $name) = ($1, $2);
        $name = ($file =~ s{[^/]*\z}{}r) . $name unless $name =~ m{^/};
        report_ganesha_exports($_) for $kind eq 'include' ? $name : glob(-d $name ? qq("$name/*") : qq("$name"));
    }
    $is_partial = 1 if $text =~ /^\s*%url\b/m;
    my @paths = $text =~ m{\bPath\s*=\s*["']?(/[^"';\n]*?)["']?\s*;}gi;
    report($_, '', 0) for @paths;
}

-r $table or die "cannot read $table: $!\n";
$backend eq 'knfsd' ? report_kernel_exports() : report_ganesha_exports($table);
exit($is_partial ? 1 : 0);
