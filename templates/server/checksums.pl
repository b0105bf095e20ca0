# Compares the checksums and clients in sparklab's exports file, the first argument, with those that the
# running Ganesha lists; see backend/nfs/ganesha.c. With a second argument that is not empty, an export that
# is missing does not count. The rest are the server's addresses. Prints the first difference and fails.
use strict;
use warnings;
use Socket qw(inet_pton AF_INET6);

my ($file, $withdrawing, @addresses) = @ARGV;
my $checksum = qr/\b100::(?:[0-9a-f]{4}:){3}[0-9a-f]{4}\b/;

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

sub address_of {
    my $address = $_[0] =~ s{/(?:32|128)\z}{}r;
    return inet_pton(AF_INET6, $address) // $address;
}

my (%wanted, %listed);
if (open(my $text, '<', $file)) {
    for my $export (split /^(?=EXPORT\b)/m, join('', <$text>)) {
        my ($found, $label) = $export =~ /($checksum);.*# (\S+)$/m or next;
        my @clients = map { split /, */ } $export =~ /\bClients = ([^;]+);/g;
        $wanted{$found} = { label => $label, clients => { map { address_of($_) => 1 } @clients } };
    }
}
for (export_list()) {
    my ($path, $clients, $found) = /^(.*?)\s+(\S*($checksum)\S*)$/ or next;
    $wanted{$found} or differ("it still has its old rules for $path");
    $wanted{$found}{clients}{ address_of($_) } or differ("it exports $path to $_ as well") for split /,/, $clients;
    $listed{$found} = 1;
}
for my $label (sort map { $wanted{$_}{label} } grep { !$listed{$_} } keys %wanted) {
    differ('its export list shows none of the new rules') if $label eq 'loaded';
    differ("it does not export $label") unless $withdrawing;
}
