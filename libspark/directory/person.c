#include "directory/person.h"

#include <time.h>

#include "base/date.h"
#include "base/key_text.h"
#include "base/text.h"
#include "directory/dn.h"

#define SECONDS_FROM_1601_TO_1970 INT64_C(11644473600)

enum {
    AD_ACCOUNT_DISABLED = 2,
    AD_TICKS_PER_SECOND = 10000000,
    CLEAN_TEXT_LIMIT = 500,
};

static const struct berval *first_of(const struct entry *entry, const char *const *names)
{
    const struct berval *values = NULL;

    for (; *names && !values; names++)
        values = entry_values(entry, *names);
    return values;
}

/* A copy on one line, cut to length, with a space for each run of controls or broken UTF-8. */
static char *clean_text(const struct berval *value)
{
    AUTO_BUFFER(raw);
    AUTO_BUFFER(clean);
    bool gap = false;

    for (const char *at = value ? value_text(value, &raw) : "";
         *at && clean.length < CLEAN_TEXT_LIMIT;) {
        uint32_t code_point;
        size_t length = utf8_next(at, &code_point);
        if (!length || is_control(code_point) || code_point == ' ') {
            gap = clean.length > 0;
        } else {
            buffer_add(&clean, gap ? " " : "");
            buffer_add_bytes(&clean, at, length);
            gap = false;
        }
        at += length ? length : 1;
    }
    return raw.failed || clean.failed ? NULL : strdup(buffer_text(&clean));
}

static bool has_passed(const struct berval *generalized_time, int64_t now)
{
    char text[32] = "";
    struct tm parts = {0};

    if (!generalized_time || generalized_time->bv_len >= sizeof(text))
        return false;
    memcpy(text, generalized_time->bv_val, generalized_time->bv_len);
    return strptime(text, "%Y%m%d%H%M%S", &parts) && timegm(&parts) <= now / 1000;
}

/* A lockout after wrong passwords does not count: anyone can cause one, and it ends by itself. */
static bool is_disabled(const struct entry *entry, int64_t now)
{
    int64_t number;

    if (entry_number(entry, "userAccountControl", &number) && (number & AD_ACCOUNT_DISABLED))
        return true;
    if (entry_number(entry, "accountExpires", &number) && number > 0 &&
        number / AD_TICKS_PER_SECOND - SECONDS_FROM_1601_TO_1970 <= now / 1000)
        return true;
    if (entry_number(entry, "shadowExpire", &number) && number > 0 && number <= now / MS_PER_DAY)
        return true;
    return entry_has(entry, "nsAccountLock", "true") || entry_has(entry, "ak-active", "false") ||
           entry_has(entry, "suspended", "true") ||
           entry_has(entry, "pwdAccountLockedTime", "000001010000Z") ||
           has_passed(entry_values(entry, "krbPrincipalExpiration"), now);
}

/* Every account of Active Directory or authentik has these, so one that is missing is hidden. */
static bool lacks_state(const struct schema *schema, const struct entry *entry)
{
    if (schema->is_ad)
        return !entry_values(entry, "userAccountControl") || !entry_values(entry, "accountExpires");
    return schema->product == PRODUCT_AUTHENTIK && !entry_values(entry, "ak-active");
}

/* The read_ functions give SPARK_INVALID for an entry that cannot be used. */
static spark_status read_id(const struct schema *schema, const struct entry *entry,
                            struct person *person, struct error *error)
{
    const struct berval *value = first_of(entry, schema->ids);
    char guid[GUID_TEXT_SIZE];
    AUTO_BUFFER(text);

    if (!value || !value->bv_len)
        return fail(
            error, BAD_VALUE,
            "it has no stable id; let this account read one, or set directory.id_attribute");
    const char *id = strcasestr(schema->ids[0], "GUID") && guid_format(value, guid)
                         ? guid
                         : value_text(value, &text);
    TRY(buffer_check(&text, error));
    TRY(check_text("id", id, error));
    person->id = strdup(id);
    return person->id ? SPARK_OK : fail_memory(error);
}

/* Of several logins, the one in the entry's name counts, as in SSSD. NULL if none is there. */
static const struct berval *naming_login(const struct entry *entry, const struct berval *logins)
{
    AUTO_BUFFER(attribute);
    AUTO_BUFFER(name);

    if (!logins[1].bv_val)
        return logins;
    if (dn_first_part(buffer_text(&entry->dn), &attribute, &name))
        for (const struct berval *login = logins; is_value(login); login++)
            if (value_is(login, buffer_text(&name)))
                return login;
    return NULL;
}

static spark_status read_login(const struct schema *schema, const struct entry *entry,
                               struct candidate *candidate, struct error *error)
{
    const struct berval *logins = entry_values(entry, schema->login);
    char login[LOGIN_SIZE];
    AUTO_BUFFER(text);

    if (!logins)
        return fail(error, BAD_VALUE, "it has no login (%s)", schema->login);

    const struct berval *named = naming_login(entry, logins);
    for (const struct berval *value = logins; !named && is_value(value); value++)
        if (login_parse(value_text(value, &text), login, error) == SPARK_OK)
            TRY(strings_add(&candidate->logins, login, error));
    value_text(named ? named : logins, &text);
    TRY(buffer_check(&text, error));
    return login_parse(candidate->logins.count ? candidate->logins.items[0] : buffer_text(&text),
                       candidate->person.login, error);
}

bool primary_group_sid(const struct entry *entry, char sid[SID_TEXT_SIZE])
{
    char own[SID_TEXT_SIZE];
    int64_t rid;

    return sid_format(entry_values(entry, "objectSid"), own) &&
           entry_number(entry, "primaryGroupID", &rid) && sid_with_rid(own, rid, sid);
}

static spark_status read_numbers(const struct schema *schema, struct sss_idmap_ctx *sid_map,
                                 const struct entry *entry, struct candidate *candidate,
                                 struct error *error)
{
    struct person *person = &candidate->person;
    char sid[SID_TEXT_SIZE];
    bool has_gid;

    if (sid_map) {
        if (!sid_format(entry_values(entry, "objectSid"), sid) ||
            !sid_map_id(sid_map, sid, &person->uid))
            return fail(error, BAD_VALUE,
                        "its objectSid gives no uid; check the directory.idmap settings");
        has_gid = primary_group_sid(entry, candidate->group_sid) &&
                  sid_map_id(sid_map, candidate->group_sid, &person->gid);
    } else {
        if (!entry_number(entry, schema->uid, &person->uid))
            return fail(error, BAD_VALUE, "it has no numeric uid (%s)", schema->uid);
        has_gid = entry_number(entry, schema->gid, &person->gid);
    }
    if (!has_gid || check_uid(person->gid, error) != SPARK_OK)
        person->gid = person->uid;
    return check_uid(person->uid, error);
}

static spark_status read_keys(const struct schema *schema, const struct entry *entry,
                              struct candidate *candidate, struct error *error)
{
    AUTO_BUFFER(text);

    for (const struct berval *value = first_of(entry, schema->ssh_keys); is_value(value); value++) {
        AUTO(key_reading, reading);
        TRY(keys_read(value_text(value, &text), &candidate->person.ssh_keys, &reading, error));
        candidate->has_bad_key |= reading.bad_line != 0;
    }
    /* Servers give values in any order, which must not look like a change. */
    strings_sort_unique(&candidate->person.ssh_keys);
    return buffer_check(&text, error);
}

spark_status candidate_read(const struct schema *schema, struct sss_idmap_ctx *sid_map,
                            const struct entry *entry, int64_t now, struct candidate *candidate,
                            struct error *error)
{
    struct person *person = &candidate->person;
    spark_status status = read_id(schema, entry, person, error);

    person->disabled = is_disabled(entry, now);
    person->state_is_unknown = !person->disabled && lacks_state(schema, entry);
    for (size_t i = 0; i < LOCK_ATTRIBUTES; i++)
        candidate->has_lock_attribute[i] = entry_values(entry, lock_attributes[i].name);
    candidate->hides_gid = !schema->is_ad && entry_has(entry, "objectClass", "posixAccount") &&
                           !entry_values(entry, "gidNumber");
    candidate->has_uid = sid_map || entry_values(entry, schema->uid);
    if (status == SPARK_OK)
        status = read_login(schema, entry, candidate, error);
    if (status == SPARK_OK)
        status = read_numbers(schema, sid_map, entry, candidate, error);
    if (status == SPARK_INVALID) {
        candidate->flaw = strdup(error->message);
        return candidate->flaw ? SPARK_OK : fail_memory(error);
    }
    TRY(status);
    person->name = clean_text(first_of(entry, schema->names));
    person->email = clean_text(entry_values(entry, schema->mail));
    person->student_id = clean_text(entry_values(entry, schema->student_id));
    if (!person->name || !person->email || !person->student_id)
        return fail_memory(error);
    return read_keys(schema, entry, candidate, error);
}

void person_free(struct person *person)
{
    free(person->id);
    free(person->name);
    free(person->email);
    free(person->student_id);
    strings_free(&person->ssh_keys);
    *person = (struct person){0};
}

void candidate_free(struct candidate *candidate)
{
    person_free(&candidate->person);
    strings_free(&candidate->logins);
    free(TAKE(candidate->flaw));
}
