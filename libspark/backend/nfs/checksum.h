/*
 * An export list names clients, but not what they may do. So each export gets one more client, with
 * no access, whose address in the discard prefix 100::/64 holds a digest of the export's rules.
 */
#pragma once

#include "policy/shares.h"

/* Appends that address, as an export list spells it. */
spark_status checksum_add(struct buffer *out, const struct share *share, struct error *error);
