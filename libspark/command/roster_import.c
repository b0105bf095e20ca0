#include "command/roster_import.h"

#include "apply/local_accounts.h"
#include "command/command.h"
#include "command/group.h"
#include "command/people.h"
#include "command/renames.h"
#include "command/unread.h"
#include "store/common.h"

void roster_import_free(struct roster_import *import)
{
    roster_free(&import->roster);
    search_result_free(&import->census);
    integers_free(&import->positions);
    integers_free(&import->unclear_positions);
    integers_free(&import->left_positions);
}

/* What the directory is asked for, and by which key. */
static const char *lookup_value(const struct roster_entry *entry, enum person_key *key)
{
    *key = *entry->login ? PERSON_BY_LOGIN : *entry->email ? PERSON_BY_EMAIL : PERSON_BY_STUDENT_ID;
    return *entry->login ? entry->login : *entry->email ? entry->email : entry->student_id;
}

static spark_status look_up(spark_lab *lab, struct directory *directory, enum person_key key,
                            const roster_entries *people, struct search_result *census,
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
                                const roster_entries *people, struct search_result *census,
                                integers *positions)
{
    for (size_t i = 0; i < people->count; i++)
        TRY(integers_add(positions, PERSON_NOT_FOUND, &lab->error));
    TRY(look_up(lab, directory, PERSON_BY_LOGIN, people, census, positions));
    TRY(look_up(lab, directory, PERSON_BY_EMAIL, people, census, positions));
    return by_id_too ? look_up(lab, directory, PERSON_BY_STUDENT_ID, people, census, positions)
                     : SPARK_OK;
}

spark_status roster_import_read(spark_lab *lab, struct directory *directory, const char *group,
                                const char *path, const char *column, const char *map_path,
                                struct roster_import *import)
{
    AUTO_INPUT(file, path);
    AUTO_INPUT(map, map_path);
    const struct roster_options options = {
        .column = column,
        .map = is_blank(map_path) ? NULL : &map,
        .email_domains = lab_setting(lab, "lab.email_domains"),
        .can_find_emails = directory,
        .can_find_student_ids = directory && *lab_setting(lab, "directory.student_id_attribute"),
    };

    import->path = file_label(path);
    TRY(lab_read_input(lab, path, TABLE_BYTE_LIMIT, &file.bytes));
    if (options.map)
        TRY(lab_read_input(lab, map_path, TABLE_BYTE_LIMIT, &map.bytes));
    TRY(roster_read(&file, &options, &import->roster, &lab->error));
    if (*import->roster.encoding && !after_prefix(import->roster.encoding, "UTF-"))
        lab_note(lab, "%s: read as %s; if accents in names come out wrong, save it as UTF-8",
                 import->path, import->roster.encoding);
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
    TRY(look_up_all(lab, directory, options.can_find_student_ids, &import->roster.left,
                    &import->census, &import->left_positions));
    TRY(people_add_members(lab, directory, group, &import->census));
    TRY(people_add_holders(lab, directory, &import->census));
    warn_of_census(lab, &import->census);
    return SPARK_OK;
}

spark_status local_user_ensure(spark_lab *lab, const char *login, int64_t *id)
{
    TRY(db_integer(lab, id, "SELECT id FROM users WHERE login = ?", login));
    return *id ? SPARK_OK : user_create_local(lab, login, 0, id);
}

/* `id` is 0 for a row that may be someone else. */
static spark_status local_user(spark_lab *lab, const struct roster_import *import,
                               const struct roster_entry *entry, int64_t *id)
{
    AUTO_BUFFER(doubt);

    TRY(local_user_ensure(lab, entry->login, id));
    /* Without a directory, only the login tells people apart, and a registrar may reuse one. */
    TRY(db_text(
        lab, &doubt,
        "SELECT format('%s is left out, since the files and keys of that login are those of %s, and"
        " the roster says %s; for the same person, give the new details with `sparklab user set %s"
        " --name NAME --email ADDRESS`; for another, free the login with `sparklab user set %s"
        " --login OTHER`', login, trim(name || ' ' || email), trim(?2 || ' ' || ?3), login, login)"
        " FROM current_users WHERE id = ?1 AND state IN ('removed', 'archived') AND NOT removed"
        " AND (lower(nullif(name, '')) != lower(nullif(?2, '')) OR lower(nullif(email, '')) != lower(nullif(?3, '')))"
        " AND NOT EXISTS (SELECT 1 FROM memberships WHERE user_id = ?1 AND valid_from = now())",
        *id, entry->name, entry->email));
    if (doubt.length) {
        *id = 0;
        effects_fail(&lab->effects, SPARK_MISMATCH, "%s: line %zu: %s", import->path, entry->line,
                     doubt.data);
        return SPARK_OK;
    }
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
    if (position >= 0 && import->census.people.items[position].state_is_unknown)
        return SPARK_OK;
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

static const struct person *person_at(const struct roster_import *import, const integers *positions,
                                      size_t index)
{
    if (index >= positions->count || positions->items[index] < 0)
        return NULL;
    return &import->census.people.items[positions->items[index]];
}

static spark_status add_members(spark_lab *lab, const struct roster_import *import,
                                int64_t group_id, integers *staying)
{
    for (size_t i = 0; i < import->roster.entries.count; i++) {
        const struct roster_entry *entry = &import->roster.entries.items[i];
        struct membership membership = {group_id, 0, "roster", entry->staff ? "staff" : "member",
                                        KEEP_END};
        const struct person *person = person_at(import, &import->positions, i);
        int64_t removed;
        TRY(import->positions.count ? directory_user(lab, import, i, &membership.user_id)
                                    : local_user(lab, import, entry, &membership.user_id));
        if (!membership.user_id)
            continue;
        TRY(db_integer(lab, &removed, "SELECT removed FROM users WHERE id = ?",
                       membership.user_id));
        if (removed) {
            lab_warn(
                lab,
                "%s: line %zu: this user was removed by hand; `sparklab user add %s --group GROUP` brings them back",
                import->path, entry->line, *entry->login ? entry->login : "LOGIN");
        } else if (!person || !person->state_is_unknown) {
            TRY(announce_staff(lab, import, entry, &membership));
            TRY(membership_open(lab, &membership));
        }
        TRY(integers_add(staying, membership.user_id, &lab->error));
    }
    return SPARK_OK;
}

/* Appends the members from this source whom a row that was not taken names. */
static spark_status find_members(spark_lab *lab, int64_t group_id, const char *source,
                                 const struct roster_entry *entry, const struct person *person,
                                 integers *ids)
{
    return db_integers(
        lab, ids,
        "SELECT u.id FROM memberships JOIN users u ON u.id = user_id WHERE group_id = ?1"
        " AND source = ?5 AND " OPEN " AND (login = ?2 OR directory_id = ?3 OR ?3 = '' AND"
        " (?2 = '' AND lower(email) = nullif(?4, '')"
        " OR u.id IN (SELECT user_id FROM former_logins WHERE login = ?2)"
        " AND ?2 NOT IN (SELECT login FROM users)))",
        group_id, entry->login, person ? person->id : "", entry->email, source);
}

/* The members who stay although the roster did not give them. */
struct doubts {
    integers named;    /* by a row that could not be taken */
    size_t blind_line; /* of a row that could be any member; else 0 */
};

static void doubts_free(struct doubts *doubts)
{
    integers_free(&doubts->named);
}

static spark_status weigh_row(spark_lab *lab, const struct roster_import *import, int64_t group_id,
                              const struct roster_entry *entry, const struct person *person,
                              struct doubts *doubts)
{
    size_t before = doubts->named.count;

    TRY(find_members(lab, group_id, "roster", entry, person, &doubts->named));
    if (doubts->named.count > before)
        lab_warn(lab, "%s: line %zu: this member stays until the row is clear", import->path,
                 entry->line);
    else if (!*entry->login && !person && !doubts->blind_line)
        doubts->blind_line = entry->line;
    return SPARK_OK;
}

static spark_status find_doubts(spark_lab *lab, const struct roster_import *import,
                                int64_t group_id, struct doubts *doubts)
{
    const struct roster *roster = &import->roster;

    for (size_t i = 0; i < roster->unclear.count; i++)
        TRY(weigh_row(lab, import, group_id, &roster->unclear.items[i],
                      person_at(import, &import->unclear_positions, i), doubts));
    for (size_t i = 0; i < import->positions.count; i++)
        if (import->positions.items[i] < 0)
            TRY(weigh_row(lab, import, group_id, &roster->entries.items[i], NULL, doubts));
    EACH (name, &roster->lone_names)
        TRY(db_integers(lab, &doubts->named, "SELECT id FROM users WHERE lower(name) = lower(?)",
                        *name));
    return SPARK_OK;
}

/* A row that cannot be made out is no reason to lock a member's home. */
static spark_status keep_unread(spark_lab *lab, const struct roster_import *import,
                                int64_t group_id, const integers *present, integers *staying)
{
    CLEANUP(doubts_free) struct doubts doubts = {0};
    AUTO_INTEGERS(left);
    AUTO_INTEGERS(held);
    AUTO_BUFFER(name);
    AUTO_BUFFER(why);

    TRY(find_doubts(lab, import, group_id, &doubts));
    for (size_t i = 0; doubts.blind_line && i < import->roster.left.count; i++)
        TRY(find_members(lab, group_id, "roster", &import->roster.left.items[i],
                         person_at(import, &import->left_positions, i), &left));
    integers_sort_unique(staying);
    EACH (id, present)
        if (!integers_search(staying, *id) &&
            (integers_contain(&doubts.named, *id) ||
             (doubts.blind_line && !integers_contain(&left, *id))))
            TRY(integers_add(&held, *id, &lab->error));
    EACH (id, &held)
        TRY(integers_add(staying, *id, &lab->error));
    integers_sort_unique(staying);
    TRY(db_text(lab, &name, "SELECT name FROM groups WHERE id = ?", group_id));
    if (doubts.blind_line)
        buffer_printf(&why, "line %zu of %s could be any of them", doubts.blind_line, import->path);
    else
        buffer_printf(&why, "their rows in %s cannot be taken", import->path);
    TRY(buffer_check(&why, &lab->error));
    return unread_hold(lab, &held, buffer_text(&name), why.data);
}

/* An address of another domain was read well enough: it is nobody of the lab's. */
static void report_unclear(spark_lab *lab, const struct roster_import *import)
{
    size_t count = 0;
    size_t first = 0;

    EACH (entry, &import->roster.unclear)
        if (!entry->is_foreign && !count++)
            first = entry->line;
    if (count)
        effects_fail(&lab->effects, SPARK_MISMATCH,
                     "%s: %zu %s not clear, first on line %zu; mend or delete %s", import->path,
                     count, count == 1 ? "row is" : "rows are", first, count == 1 ? "it" : "them");
}

/* Whoever was put back by hand after the roster had dropped them is meant to stay. */
static spark_status drop_late_adds(spark_lab *lab, const struct roster_import *import,
                                   int64_t group_id, const integers *staying)
{
    AUTO_INTEGERS(dropped);

    for (size_t i = 0; i < import->roster.left.count; i++)
        if (import->roster.left.items[i].has_dropped)
            TRY(find_members(lab, group_id, "manual", &import->roster.left.items[i],
                             person_at(import, &import->left_positions, i), &dropped));
    EACH (id, &dropped) {
        int64_t is_late_add;
        TRY(db_integer(
            lab, &is_late_add,
            "SELECT 1 FROM memberships m JOIN courses c USING (group_id) WHERE group_id = ?1"
            " AND user_id = ?2 AND source = 'manual' AND role = 'member' AND m." OPEN " AND c." OPEN
            " AND NOT EXISTS (SELECT 1 FROM memberships WHERE group_id = ?1 AND user_id = ?2"
            " AND valid_to BETWEEN c.valid_from AND m.valid_from - 1)",
            group_id, *id));
        if (is_late_add && !integers_search(staying, *id))
            TRY(memberships_close(lab, group_id, *id, "manual"));
    }
    return SPARK_OK;
}

spark_status roster_import_record(spark_lab *lab, const struct roster_import *import,
                                  int64_t group_id, const struct brake *brake)
{
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(staying);
    AUTO_INTEGERS(leaving);

    TRY(people_refresh(lab, &import->census, NULL));
    TRY(members_from_source(lab, group_id, "roster", &present));
    TRY(add_members(lab, import, group_id, &staying));
    report_unclear(lab, import);
    if (!brake)
        return SPARK_OK;

    bool is_empty = !staying.count;
    TRY(keep_unread(lab, import, group_id, &present, &staying));
    TRY(brake_check_group(lab, brake, group_id, &present, &staying, is_empty, &leaving));
    EACH (id, &leaving)
        TRY(memberships_close(lab, group_id, *id, "roster"));
    return drop_late_adds(lab, import, group_id, &staying);
}

static spark_status record_import(spark_lab *lab, const char *name,
                                  const struct roster_import *import, int64_t version,
                                  const struct brake *brake)
{
    int64_t id;

    TRY(answer_start(lab, version, &import->census));
    lab->effects.must_go_through = true;
    TRY(group_ensure(lab, name, &id));
    TRY(find_plain_group(lab, name, &id));
    TRY(roster_import_record(lab, import, id, brake));
    return warn_of_host_accounts(lab);
}

spark_status cmd_group_import(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    const spark_option *options = request->options;
    CLEANUP(roster_import_free) struct roster_import import = {0};
    AUTO_DIRECTORY(directory);
    struct brake brake;
    int64_t version = 0;

    TRY(brake_read(lab, options, &brake));
    if (lab_has_directory(lab))
        TRY(answer_open(lab, &directory, &version));
    TRY(roster_import_read(lab, directory, name, request->operands[1],
                           option_text(options, "column"), option_text(options, "map"), &import));
    TRY(answer_list_disabled(lab, &import.census, &request->effects.disabled));
    return record_import(lab, name, &import, version,
                         option_flag(options, "append") ? NULL : &brake);
}
