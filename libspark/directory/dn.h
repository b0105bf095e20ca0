/* Distinguished names and filter values. */
#pragma once

#include "base/buffer.h"

/* Appends text as servers compare it: in lower case, trimmed, with runs of spaces made one. */
void fold_text(struct buffer *out, const char *text);
/* Replaces `out` with a spelling that is the same for equal DNs. False for a malformed DN. */
bool dn_fold(const char *dn, struct buffer *out);
/* These two take folded DNs, in which every comma separates. */
bool dn_is_within(const char *dn, const char *base);
const char *dn_parent(const char *dn);
/* Appends the attribute and the value that a DN starts with. False for a malformed DN. */
bool dn_first_part(const char *dn, struct buffer *attribute, struct buffer *value);

/* Appends (attribute=value), with the value escaped. */
void filter_add(struct buffer *filter, const char *attribute, const void *value, size_t length);
