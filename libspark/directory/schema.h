/* What kind of server this is, where its entries are, and which attributes mean what. */
#pragma once

#include "base/settings.h"
#include "directory/entry.h"

#define ANY_PERSON "(|(objectClass=posixAccount)(objectClass=person)(objectClass=inetOrgPerson))"
#define SEVERAL_TREES "the server has several trees; set directory.base to %s"

enum {
    ALTERNATIVES = 4, /* the size of a list of attributes, with the NULL that ends it */
    ATTRIBUTE_LIMIT = 40,
    LOCK_ATTRIBUTES = 6,
};

/* Outside Active Directory, these say that an account is disabled. */
extern const struct lock_attribute {
    const char *name;
    const char *example; /* a valid value */
} lock_attributes[LOCK_ATTRIBUTES];

enum product {
    PRODUCT_OTHER,
    PRODUCT_OPENLDAP,
    PRODUCT_AD,
    PRODUCT_FREEIPA,
    PRODUCT_389,
    PRODUCT_AUTHENTIK,
    PRODUCT_LLDAP,
};

struct schema {
    enum product product;
    bool is_ad;
    bool maps_sids;
    struct buffer base;
    struct buffer folded_base;
    struct buffer folded_tree; /* the server's naming context that holds the base */

    /* Of ids, names and ssh_keys the first that an entry has counts; of members, all. */
    const char *ids[ALTERNATIVES];
    const char *names[ALTERNATIVES];
    const char *ssh_keys[ALTERNATIVES];
    const char *members[ALTERNATIVES];
    const char *login;
    const char *uid;
    const char *gid;
    const char *mail;
    const char *student_id; /* "" when it is not to be read */

    const char *person_filter;
    struct buffer first_range;         /* such as member;range=0-99 */
    char *attributes[ATTRIBUTE_LIMIT]; /* what a search asks for */
};

enum entry_kind {
    ENTRY_OTHER,
    ENTRY_PERSON,
    ENTRY_GROUP,
};

struct directory;

/* Fills directory->schema from the settings and the server's root entry. */
spark_status schema_read(struct directory *directory, struct error *error);
/* Gives the root entry to `take`, unless the server hides it. */
spark_status schema_search_root(struct directory *directory,
                                spark_status (*take)(const struct entry *, void *, struct error *),
                                void *data, struct error *error);
enum product schema_product(const struct entry *root);
/* Filters for all people, and for all groups. */
const char *schema_people(const struct schema *schema);
const char *schema_groups(const struct schema *schema);
/* The part that needs no server. */
spark_status schema_choose_attributes(struct schema *schema, const struct settings *settings,
                                      struct error *error);
void schema_free(struct schema *schema);
/* Fills `lists` with the attributes in which a group of this entry's classes has its members. */
void schema_member_lists(const struct schema *schema, const struct entry *entry,
                         const char *lists[ALTERNATIVES]);
enum entry_kind schema_classify(const struct schema *schema, const struct entry *entry);
