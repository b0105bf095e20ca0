/* The members that a group's entry lists, which Active Directory may give a range at a time. */
#pragma once

#include "directory/connection.h"

struct member_list {
    strings dns;
    strings logins;
    size_t next; /* where the next range starts; 0 when the list is whole */
};

struct range {
    size_t first;
    size_t last; /* not set in the final range */
    bool is_final;
};

/* Reads the "0-1499" or "1500-*" of an attribute such as member;range=0-1499. */
bool range_parse(const char *text, struct range *range);

spark_status members_read(const struct schema *schema, const struct entry *entry,
                          struct member_list *list, struct error *error);
/* Fetches the ranges that are still missing. */
spark_status members_complete(struct directory *directory, const char *dn, struct member_list *list,
                              struct error *error);
void members_free(struct member_list *list);
