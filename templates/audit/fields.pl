# Finds the fields of kernel structures in the kernel's own description of them (BTF).
#
# bpftrace could, but it is given no module's types, and would start more slowly.
use strict;
use warnings;

my ($POINTER, $ARRAY, $STRUCT, $UNION) = (2, 3, 4, 5);
# typedef, volatile, const, restrict and type tag
my %is_alias = map { $_ => 1 } 8, 9, 10, 11, 18;
# What follows a type's 12 bytes, by its kind: once, and for each of its members.
my (@once, @each);
@once[ 1, 3, 14, 17 ] = (4, 12, 4, 4);
@each[ 4, 5, 6, 13, 15, 19 ] = (12, 12, 8, 8, 12, 12);

my ($types, $names, @start_of, %struct_named);

sub name_at { return unpack "x$_[0] Z*", $names }

# The kernel's description comes first, and a module's continues its numbers.
sub load_types {
    my @descriptions = @_;
    ($types, $names, @start_of) = ('', '', undef);
    for my $btf (@descriptions) {
        my ($header, $types_at, $types_size, $names_at, $names_size) = unpack 'x4 L5', $btf;
        $types .= substr $btf, $header + $types_at, $types_size;
        $names .= substr $btf, $header + $names_at, $names_size;
    }
    for (my $at = 0; $at < length $types;) {
        my ($name, $info) = unpack 'L2', substr $types, $at, 8;
        my $kind = $info >> 24 & 31;
        $struct_named{ name_at($name) } //= @start_of if $kind == $STRUCT;
        push @start_of, $at;
        $at += 12 + ($once[$kind] // 0) + ($info & 0xffff) * ($each[$kind] // 0);
    }
    return;
}

# `last` is a size or, for a pointer, the type that it points to.
sub type_numbered {
    my ($number) = @_;
    my $at = $start_of[$number] // return { kind => 0 };
    my ($info, $last) = unpack "x$at x4 L2", $types;
    my $kind = $info >> 24 & 31;
    return $is_alias{$kind} ? type_numbered($last) : { at => $at, kind => $kind, count => $info & 0xffff, last => $last };
}

# Gives its offset in bytes and its type, looking into members without a name too.
sub find_member {
    my ($type, $wanted) = @_;
    return if $type->{kind} != $STRUCT && $type->{kind} != $UNION;
    for my $at (map { $type->{at} + 12 * $_ } 1 .. $type->{count}) {
        my ($name, $number, $bits) = unpack "x$at L3", $types;
        my ($offset, $member) = (0, type_numbered($number));
        next if $name && name_at($name) ne $wanted;
        ($offset, $member) = find_member($member, $wanted) if !$name;
        return (($bits & 0xffffff) / 8 + $offset, $member) if $member;
    }
    return;
}

# An expression of bpftrace for STRUCT.MEMBER.MEMBER... at an address. It follows pointers.
# For an array it gives the address.
sub field_expression {
    my ($address, $field) = @_;
    my ($struct, @members) = split /\./, $field;
    my ($offset, $type) = (0, type_numbered($struct_named{$struct} // 0));
    for my $member (@members) {
        ($address, $offset, $type) = ("*(uint64 *)($address + $offset)", 0, type_numbered($type->{last}))
            if $type->{kind} == $POINTER;
        (my $step, $type) = find_member($type, $member) or die "this kernel does not describe $field\n";
        $offset += $step;
    }
    return "($address + $offset)" if $type->{kind} == $ARRAY;
    my $bits = $type->{kind} == $POINTER ? 64 : 8 * $type->{last};
    return "((uint64)*(uint$bits *)($address + $offset))";
}

1;
