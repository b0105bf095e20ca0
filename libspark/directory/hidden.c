#include "directory/hidden.h"

#include <strings.h>

#include "directory/dn.h"

enum {
    HOLDS_PEOPLE = 1,
    HOLDS_GROUPS = 2,
};

spark_status directory_remember(struct directory *directory, const char *id,
                                const struct known_person *person, struct error *error)
{
    TRY(vector_add(&directory->known, error, *person));
    return lookup_table_set(&directory->known_by_id, id, (int64_t)directory->known.count - 1,
                            error);
}

const struct known_person *directory_recall(const struct directory *directory, const char *id)
{
    int64_t index;

    return lookup_table_find(&directory->known_by_id, id, &index) ? &directory->known.items[index]
                                                                  : NULL;
}

/*
 * Sets `is_hidden` if an attribute that a search left out is there or may be. OpenLDAP says so when
 * asked to compare it with any valid value; other servers do not tell the two apart.
 */
static spark_status probe(struct directory *directory, const char *dn, const char *attribute,
                          const char *value, bool *is_hidden, struct error *error)
{
    struct berval any = {.bv_len = strlen(value), .bv_val = (char *)value};

    if (*is_hidden || directory->schema.product != PRODUCT_OPENLDAP)
        return SPARK_OK;
    transport_renew_deadline(directory);
    int code = ldap_compare_ext_s(directory->ldap, dn, attribute, &any, NULL, NULL);
    *is_hidden =
        code == LDAP_INSUFFICIENT_ACCESS || code == LDAP_COMPARE_TRUE || code == LDAP_COMPARE_FALSE;
    if (code >= 0 && code != LDAP_BUSY && code != LDAP_UNAVAILABLE)
        return SPARK_OK;
    return fail(error, DIRECTORY_FAILED, "cannot read %s on %s: %s", dn, directory->uri,
                transport_explain(directory, code));
}

/* Rights are seldom given entry by entry, so one readable state speaks for its neighbours. */
static spark_status check_state(struct directory *directory, const char *dn, bool was_disabled,
                                struct candidate *candidate, struct error *error)
{
    bool *is_unknown = &candidate->person.state_is_unknown;
    AUTO_BUFFER(folded);

    if (directory->schema.product != PRODUCT_OPENLDAP || candidate->person.disabled ||
        !dn_fold(dn, &folded))
        return SPARK_OK;
    TRY(buffer_check(&folded, error));

    const char *parent = dn_parent(buffer_text(&folded));
    if (!was_disabled && lookup_table_find(&directory->shows_states, parent, NULL))
        return SPARK_OK;
    for (size_t i = 0; i < LOCK_ATTRIBUTES; i++)
        if (!candidate->has_lock_attribute[i])
            TRY(probe(directory, dn, lock_attributes[i].name, lock_attributes[i].example,
                      is_unknown, error));
    return *is_unknown ? SPARK_OK : lookup_table_set(&directory->shows_states, parent, 0, error);
}

spark_status hidden_check_person(struct directory *directory, const char *dn,
                                 struct candidate *candidate, struct error *error)
{
    const struct schema *schema = &directory->schema;
    struct person *person = &candidate->person;

    if (candidate->flaw)
        return SPARK_OK;

    const struct known_person *known = directory_recall(directory, person->id);
    TRY(check_state(directory, dn, known && known->disabled, candidate, error));
    if (!known)
        return SPARK_OK;
    if (candidate->hides_gid && known->has_group) {
        candidate->flaw = strdup("its gidNumber cannot be read");
        return candidate->flaw ? SPARK_OK : fail_memory(error);
    }
    if (!streq(person->login, known->login) && strings_contain(&candidate->logins, known->login)) {
        memcpy(person->first_login, person->login, LOGIN_SIZE);
        memcpy(person->login, known->login, LOGIN_SIZE);
    }
    /* Active Directory takes these away with the same right as the state. */
    bool is_restricted = schema->is_ad && person->state_is_unknown;
    if (known->has_keys && !person->ssh_keys.count && !candidate->has_bad_key) {
        person->keys_are_unknown = is_restricted;
        for (const char *const *name = schema->ssh_keys; *name; name++)
            TRY(probe(directory, dn, *name, "x", &person->keys_are_unknown, error));
    }
    if (known->has_email && !*person->email) {
        person->email_is_unknown = is_restricted;
        TRY(probe(directory, dn, schema->mail, "x", &person->email_is_unknown, error));
    }
    return SPARK_OK;
}

const char *hidden_state_remedy(const struct schema *schema, const struct candidate *candidate)
{
    if (candidate->filter_is_untested)
        return "check directory.user_filter: nobody matches it, or this account may not search its attributes";
    return schema->is_ad
               ? "ask for the right to read users' userAccountControl and accountExpires (\"Read account restrictions\", which the group \"Pre-Windows 2000 Compatible Access\" has)"
               : "ask for the right to read people's pwdAccountLockedTime, shadowExpire, nsAccountLock, krbPrincipalExpiration, ak-active and suspended, as far as it has them";
}

/* Entries that name the group as theirs give a hidden list away. */
static spark_status find_backlink(struct directory *directory, const char *dn, bool *found,
                                  struct error *error)
{
    AUTO_BUFFER(filter);

    filter_add(&filter, "memberOf", dn, strlen(dn));
    TRY(buffer_check(&filter, error));
    return search_any(directory, (struct search){.filter = filter.data, .may_be_refused = true},
                      found, error);
}

spark_status hidden_check_list(struct directory *directory, const struct record *group,
                               struct error *error)
{
    const struct member_list *listed = &group->group->listed;
    bool is_empty = !listed->dns.count && !listed->logins.count;
    bool is_hidden = group->group->hides_gid;

    for (size_t i = 0; is_empty && i < ALTERNATIVES && group->group->lists[i]; i++) {
        const char *name = group->group->lists[i];
        TRY(probe(directory, group->dn, name, strcasecmp(name, "memberUid") ? "cn=x" : "x",
                  &is_hidden, error));
    }
    if (is_empty && directory->schema.product != PRODUCT_OPENLDAP)
        TRY(find_backlink(directory, group->dn, &is_hidden, error));
    group->group->gap = is_hidden ? GAP_GROUPS : GAP_NONE;
    return SPARK_OK;
}

/* Replaces `place` with the DN less its first value, as in cn=,ou=people,dc=example. */
static spark_status place_of(const char *dn, struct buffer *place, struct error *error)
{
    AUTO_BUFFER(folded);

    buffer_truncate(place, 0);
    if (dn_fold(dn, &folded))
        buffer_printf(place, "%.*s=,%s", (int)strcspn(buffer_text(&folded), "="),
                      buffer_text(&folded), dn_parent(buffer_text(&folded)));
    TRY(buffer_check(&folded, error));
    return buffer_check(place, error);
}

static spark_status list_places(struct reading *reading, struct error *error)
{
    AUTO_BUFFER(place);

    EACH (record, &reading->records) {
        int64_t holds = 0;
        if (record->kind != RECORD_PERSON && record->kind != RECORD_GROUP)
            continue;
        TRY(place_of(record->dn, &place, error));
        (void)lookup_table_find(&reading->places, buffer_text(&place), &holds);
        holds |= record->kind == RECORD_PERSON ? HOLDS_PEOPLE : HOLDS_GROUPS;
        TRY(lookup_table_set(&reading->places, buffer_text(&place), holds, error));
    }
    return SPARK_OK;
}

/*
 * A groupOfNames must have a member, so people put in a made-up name or the server's administrator,
 * who has no entry. Those stand outside the tree, or at its top.
 */
static bool is_placeholder(const struct record *member, const char *place, int64_t holds)
{
    static const char *const made_up[] = {"dummy", "placeholder", "nobody",
                                          "empty", "none",        "null"};
    const char *name = member->dn + strcspn(member->dn, "=");
    const char *parent = dn_parent(place);
    size_t length = strcspn(name, ",");

    for (size_t i = 0; i < ARRAY_SIZE(made_up); i++)
        if (length == strlen(made_up[i]) + 1 && strncasecmp(name + 1, made_up[i], length - 1) == 0)
            return true;
    if (!*parent)
        return true;
    return (after_prefix(parent, "dc=") || after_prefix(parent, "o=")) &&
           member->answer != LDAP_REFERRAL && !(holds & HOLDS_GROUPS);
}

/*
 * Active Directory takes a deleted entry out of its groups, so there one that is listed is hidden,
 * or of another domain. Elsewhere a deleted entry and a hidden one get the same answer. It is then
 * taken for a deleted person only if it is named by a login, or stands where there are only people.
 */
spark_status hidden_member_gap(struct reading *reading, const struct record *member, enum gap *gap,
                               struct error *error)
{
    const struct schema *schema = &reading->directory->schema;
    AUTO_BUFFER(place);
    int64_t holds = 0;

    TRY(place_of(member->dn, &place, error));
    if (schema->is_ad) {
        bool is_foreign = member->answer == LDAP_REFERRAL ||
                          !dn_is_within(buffer_text(&place), buffer_text(&schema->folded_tree));
        *gap = is_foreign ? GAP_NONE : GAP_GROUPS;
        return SPARK_OK;
    }
    if (!reading->places.object)
        TRY(list_places(reading, error));
    if (strncasecmp(buffer_text(&place), "uid=,", strlen("uid=,")) == 0)
        holds = HOLDS_PEOPLE;
    else
        (void)lookup_table_find(&reading->places, buffer_text(&place), &holds);
    if (holds == HOLDS_PEOPLE)
        *gap = member->answer == LDAP_NO_SUCH_OBJECT ? GAP_NONE : GAP_PEOPLE;
    else if (is_placeholder(member, buffer_text(&place), holds))
        *gap = GAP_NONE;
    else
        *gap = GAP_ENTRY;
    return SPARK_OK;
}
