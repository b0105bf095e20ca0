#include "records/roster_import.h"

#include "host/accounts.h"
#include "records/common.h"
#include "records/groups.h"
#include "records/people.h"
#include "records/renames.h"

void roster_import_free(struct roster_import *import)
{
    roster_free(&import->roster);
    census_free(&import->census);
    integers_free(&import->positions);
    integers_free(&import->unclear_positions);
}

/* What the directory is asked for, and by which key. */
static const char *lookup_value(const struct roster_entry *entry, enum person_key *key)
{
    *key = *entry->login ? PERSON_BY_LOGIN : *entry->email ? PERSON_BY_EMAIL : PERSON_BY_STUDENT_ID;
    return *entry->login ? entry->login : *entry->email ? entry->email : entry->student_id;
}

static spark_status look_up(spark_lab *lab, struct directory *directory, enum person_key key,
                            const roster_entries *people, struct census *census,
                            integers *positions)
{
    AUTO_STRINGS(values);
    AUTO_INTEGERS(entries);
    AUTO_INTEGERS(found);

    for (size_t i = 0; i < people->count; i++) {
        enum person_key entry_key;
        const char *value = lookup_value(&people->items[i], &entry_key);
        if (entry_key != key || !*value)
            continue;
        TRY(strings_add(&values, value, &lab->error));
        TRY(integers_add(&entries, (int64_t)i, &lab->error));
    }
    if (values.count)
        TRY(directory_find_people(directory, key, &values, census, &found, &lab->error));
    for (size_t i = 0; i < found.count && i < entries.count; i++)
        positions->items[entries.items[i]] = found.items[i];
    return SPARK_OK;
}

static spark_status look_up_all(spark_lab *lab, struct directory *directory, bool by_id_too,
                                const roster_entries *people, struct census *census,
                                integers *positions)
{
    for (size_t i = 0; i < people->count; i++)
        TRY(integers_add(positions, PERSON_NOT_FOUND, &lab->error));
    TRY(look_up(lab, directory, PERSON_BY_LOGIN, people, census, positions));
    TRY(look_up(lab, directory, PERSON_BY_EMAIL, people, census, positions));
    return by_id_too ? look_up(lab, directory, PERSON_BY_STUDENT_ID, people, census, positions)
                     : SPARK_OK;
}

spark_status roster_import_read(spark_lab *lab, struct directory *directory, const char *path,
                                const char *column, const char *map_path,
                                struct roster_import *import)
{
    const struct roster_options options = {
        .column = column,
        .map_path = map_path,
        .email_domains = lab_setting(lab, "lab.email_domains"),
        .can_find_emails = directory,
        .can_find_student_ids = directory && *lab_setting(lab, "directory.student_id_attribute"),
    };

    import->path = streq(path, "-") ? "standard input" : path;
    TRY(roster_read(path, &options, &import->roster, &lab->error));
    if (*import->roster.column)
        lab_note(lab, "%s: took %zu %s from the column '%s'", import->path,
                 import->roster.entries.count,
                 import->roster.entries.count == 1 ? "person" : "people", import->roster.column);
    EACH (row, &import->roster.skipped)
        lab_note(lab, "%s: skipped %s", import->path, *row);
    if (!directory)
        return SPARK_OK;
    TRY(look_up_all(lab, directory, options.can_find_student_ids, &import->roster.entries,
                    &import->census, &import->positions));
    TRY(look_up_all(lab, directory, options.can_find_student_ids, &import->roster.unclear,
                    &import->census, &import->unclear_positions));
    TRY(people_add_holders(lab, directory, &import->census));
    warn_of_census(lab, &import->census);
    return SPARK_OK;
}

spark_status local_user_ensure(spark_lab *lab, const char *login, int64_t *id)
{
    TRY(db_integer(lab, id, "SELECT id FROM users WHERE login = ?", login));
    return *id ? SPARK_OK : user_create_local(lab, login, 0, id);
}

static spark_status local_user(spark_lab *lab, const struct roster_entry *entry, int64_t *id)
{
    AUTO_BUFFER(doubt);

    TRY(local_user_ensure(lab, entry->login, id));
    /* Without a directory, only the login tells people apart, and a registrar may reuse one. */
    TRY(db_text(
        lab, &doubt,
        "SELECT format('%s comes back to the files and keys of %s, but the roster says %s; if that is"
        " someone else, run `sparklab user remove %s` and give the newcomer another login', login,"
        " trim(name || ' ' || email), trim(?2 || ' ' || ?3), login) FROM current_users"
        " WHERE id = ?1 AND state IN ('removed', 'archived') AND NOT removed"
        " AND (lower(nullif(name, '')) != lower(nullif(?2, '')) OR lower(nullif(email, '')) != lower(nullif(?3, '')))",
        *id, entry->name, entry->email));
    if (doubt.length)
        lab_warn(lab, "%s", buffer_text(&doubt));
    /* A roster fills in what is missing, and overrules nothing that was set by hand. */
    return db_run(
        lab,
        "UPDATE users SET name = iif(name = '', ?, name), email = iif(email = '', ?, email) WHERE id = ?",
        entry->name, entry->email, *id);
}

static spark_status directory_user(spark_lab *lab, const struct roster_import *import, size_t index,
                                   int64_t *id)
{
    const struct roster_entry *entry = &import->roster.entries.items[index];
    int64_t position = import->positions.items[index];
    AUTO_BUFFER(problem);
    enum person_key key;

    *id = 0;
    if (position < 0)
        buffer_printf(&problem, "the directory has %s for %s", person_shortfall(position),
                      lookup_value(entry, &key));
    else
        TRY(person_refresh(lab, &import->census.people.items[position], id));
    if (position >= 0 && !*id)
        TRY(person_admit(lab, &import->census.people.items[position], id, &problem));
    if (!*id)
        lab_warn(lab, "%s: line %zu: %s", import->path, entry->line, buffer_text(&problem));
    return SPARK_OK;
}

/* Staff reach everyone's handed-in work, so nobody becomes staff unmentioned. */
static spark_status announce_staff(spark_lab *lab, const struct roster_import *import,
                                   const struct roster_entry *entry,
                                   const struct membership *membership)
{
    AUTO_BUFFER(login);

    if (!entry->staff)
        return SPARK_OK;
    TRY(db_text(lab, &login,
                "SELECT login FROM users WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM memberships"
                " WHERE user_id = ?1 AND group_id = ?2 AND role = 'staff' AND " OPEN ")",
                membership->user_id, membership->group_id));
    if (login.length)
        lab_note(lab, "%s: line %zu: %s is taken as staff", import->path, entry->line,
                 buffer_text(&login));
    return SPARK_OK;
}

static spark_status add_members(spark_lab *lab, const struct roster_import *import,
                                int64_t group_id, integers *staying)
{
    for (size_t i = 0; i < import->roster.entries.count; i++) {
        const struct roster_entry *entry = &import->roster.entries.items[i];
        struct membership membership = {group_id, 0, "roster", entry->staff ? "staff" : "member",
                                        KEEP_END};
        int64_t removed;
        TRY(import->positions.count ? directory_user(lab, import, i, &membership.user_id)
                                    : local_user(lab, entry, &membership.user_id));
        if (!membership.user_id)
            continue;
        TRY(db_integer(lab, &removed, "SELECT removed FROM users WHERE id = ?",
                       membership.user_id));
        if (removed) {
            lab_warn(
                lab,
                "%s: line %zu: this user was removed by hand; `sparklab user add %s` brings them back",
                import->path, entry->line, *entry->login ? entry->login : "LOGIN");
        } else {
            TRY(announce_staff(lab, import, entry, &membership));
            TRY(membership_open(lab, &membership));
        }
        TRY(integers_add(staying, membership.user_id, &lab->error));
    }
    return SPARK_OK;
}

/* A row that cannot be made out is no reason to lock a member's home. */
static spark_status keep_unclear(spark_lab *lab, const struct roster_import *import,
                                 int64_t group_id, integers *staying)
{
    for (size_t i = 0; i < import->roster.unclear.count; i++) {
        const struct roster_entry *entry = &import->roster.unclear.items[i];
        int64_t position =
            import->unclear_positions.count ? import->unclear_positions.items[i] : PERSON_NOT_FOUND;
        size_t before = staying->count;
        TRY(db_integers(
            lab, staying,
            "SELECT id FROM users u WHERE (login = ?2 OR directory_id = ?3"
            " OR ?2 = '' AND lower(email) = nullif(?4, '')) AND EXISTS (SELECT 1 FROM memberships"
            " WHERE user_id = u.id AND group_id = ?1 AND source = 'roster' AND " OPEN ")",
            group_id, entry->login, position < 0 ? "" : import->census.people.items[position].id,
            entry->email));
        if (staying->count > before)
            lab_warn(lab, "%s: line %zu: this member stays until the row is clear", import->path,
                     entry->line);
    }
    return SPARK_OK;
}

spark_status roster_import_record(spark_lab *lab, const struct roster_import *import,
                                  int64_t group_id, const struct brake *brake)
{
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(staying);
    AUTO_INTEGERS(leaving);

    TRY(people_rename(lab, &import->census));
    TRY(members_from_source(lab, group_id, "roster", &present));
    TRY(add_members(lab, import, group_id, &staying));
    if (!brake)
        return SPARK_OK;

    bool is_empty = !staying.count;
    /* Someone whose entry cannot be read at present has not left. */
    EACH (id, &import->census.unusable)
        TRY(db_integers(lab, &staying, "SELECT id FROM users WHERE directory_id = ?", *id));
    TRY(keep_unclear(lab, import, group_id, &staying));
    integers_sort_unique(&staying);
    TRY(brake_check_group(lab, brake, group_id, &present, &staying, is_empty, &leaving));
    EACH (id, &leaving)
        TRY(memberships_close(lab, group_id, *id, "roster"));
    return SPARK_OK;
}

spark_status spark_group_import(spark_lab *lab, const char *name, const char *path,
                                const spark_option *options)
{
    CLEANUP(roster_import_free) struct roster_import import = {0};
    AUTO_DIRECTORY(directory);
    struct brake brake;
    int64_t id;

    TRY(lab_enter(lab, options, "column= map= append max-removals="));
    TRY(brake_read(lab, options, &brake));
    if (lab_has_directory(lab))
        TRY(directory_open(lab->settings, &directory, &lab->error));
    TRY(roster_import_read(lab, directory, path, option_text(options, "column"),
                           option_text(options, "map"), &import));
    TRY(change_start(lab));
    lab->change.may_narrow = true;
    TRY(group_ensure(lab, name, &id));
    TRY(find_plain_group(lab, name, &id));
    TRY(roster_import_record(lab, &import, id, option_flag(options, "append") ? NULL : &brake));
    return warn_of_host_accounts(lab);
}
