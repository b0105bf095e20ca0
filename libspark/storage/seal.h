/*
 * An export list names clients, but not what they may do. So each export gets one more client, with
 * no access, whose address in the discard prefix 100::/64 holds a digest of the export's rules.
 */
#pragma once

#include "policy/shares.h"

MUST_USE spark_status seal_of(const struct share *share, int64_t *seal, struct error *error);
MUST_USE spark_status seals_add(integers *seals, const shares *list, struct error *error);
void seal_add_address(struct buffer *out, int64_t seal);
/* Whether a client in an export list is a seal, however the server spells addresses. */
bool seal_parse(const char *listed, int64_t *seal);
