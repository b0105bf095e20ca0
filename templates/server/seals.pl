# Compares the seals in sparklab's exports file, the first argument, with those that the running
# Ganesha lists; see storage/seal.h. With a second argument that is not empty, an export that is
# missing does not count. The rest are the server's addresses. Prints the first difference and fails.
use strict;
use warnings;

my ($file, $withdrawing, @addresses) = @ARGV;
my $seal = qr/\b100::(?:[0-9a-f]{4}:){3}[0-9a-f]{4}\b/;

sub differ { print $_[0]; exit(1) }

sub export_list {
    for my $address (@addresses) {
        open(my $showmount, '-|', 'showmount', '--no-headers', '-e', $address)
            or differ("cannot run showmount (of nfs-common): $!");
        my @lines = <$showmount>;
        return @lines if close $showmount;
    }
    differ('Ganesha does not list its exports, so its rules cannot be checked: it needs rpcbind, and '
        . '"Protocols = 3, 4" in NFS_CORE_PARAM');
}

my %wanted;
if (open(my $lines, '<', $file)) {
    %wanted = map { /($seal);.*# (\S+)$/ } <$lines>;
}
my %listed = map { /^(.*?)\s+\S*($seal)/ ? ($2, $1) : () } export_list();

$wanted{$_} or differ("it still has its old rules for $listed{$_}") for sort keys %listed;
for (grep { !$listed{$_} } sort keys %wanted) {
    differ('its export list shows none of the new rules') if $wanted{$_} eq 'loaded';
    differ("it does not export $wanted{$_}") unless $withdrawing;
}
