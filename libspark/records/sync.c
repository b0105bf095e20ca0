/* Reads the directory's groups into the records. */
#include "host/accounts.h"
#include "identity/reown.h"
#include "records/brake.h"
#include "records/common.h"
#include "records/conflicts.h"
#include "records/people.h"
#include "records/unchanged.h"

enum {
    LEFT_OUT = -1
};

struct sync {
    spark_lab *lab;
    struct brake brake;
    integers group_ids;
    strings dns;
    struct directory_group *groups;
    strings other_ids; /* directory ids of users who are here by hand or by a roster */
    integers other_positions;
    struct census census;
    integers user_ids; /* for each person of the census: the user, 0 for none yet, or LEFT_OUT */
    integers unusable; /* users whose entries exist but could not be read; they stay as they are */
};

static void sync_free(struct sync *sync)
{
    for (size_t i = 0; sync->groups && i < sync->dns.count; i++)
        integers_free(&sync->groups[i].members);
    free(sync->groups);
    integers_free(&sync->group_ids);
    strings_free(&sync->dns);
    strings_free(&sync->other_ids);
    integers_free(&sync->other_positions);
    census_free(&sync->census);
    integers_free(&sync->user_ids);
    integers_free(&sync->unusable);
}

static spark_status list_wanted(struct sync *sync)
{
    spark_lab *lab = sync->lab;
    AUTO_ROWS(rows);

    TRY(db_query(
        lab, &rows,
        "SELECT id, ldap_dn FROM groups WHERE ldap_dn IS NOT NULL AND removed_at IS NULL"));
    while (rows_next(&rows)) {
        TRY(integers_add(&sync->group_ids, rows_integer(&rows, 0), &lab->error));
        TRY(strings_add(&sync->dns, rows_text(&rows, 1), &lab->error));
    }
    TRY(rows.status);
    sync->groups = calloc(sync->dns.count + 1, sizeof(*sync->groups));
    if (!sync->groups)
        return fail_memory(&lab->error);
    for (size_t i = 0; i < sync->dns.count; i++)
        sync->groups[i].dn = sync->dns.items[i];
    return db_strings(lab, &sync->other_ids,
                      "SELECT directory_id FROM users WHERE NOT removed AND (by_hand OR id IN"
                      " (SELECT user_id FROM memberships WHERE source != 'directory' AND " OPEN
                      "))");
}

static spark_status read_directory(struct sync *sync)
{
    struct error *error = &sync->lab->error;
    AUTO_DIRECTORY(directory);
    AUTO_INTEGERS(absent);
    AUTO_STRINGS(members);

    TRY(directory_open(sync->lab->settings, &directory, error));
    TRY(directory_read_groups(directory, sync->groups, sync->dns.count, &sync->census, error));
    TRY(directory_find_people(directory, PERSON_BY_ID, &sync->other_ids, &sync->census,
                              &sync->other_positions, error));
    /* The brake may keep those who have left a group, and then it matters if they are disabled. */
    TRY(people_find_absent(sync->lab, &sync->census, &absent));
    EACH (id, &absent)
        TRY(db_strings(
            sync->lab, &members,
            "SELECT directory_id FROM users u WHERE id = ? AND EXISTS (SELECT 1 FROM memberships"
            " WHERE user_id = u.id AND source = 'directory' AND " OPEN ")",
            *id));
    TRY(people_add_missing(sync->lab, directory, &members, &sync->census));
    return people_add_holders(sync->lab, directory, &sync->census);
}

/* Known people go first: a rename frees a login for someone new. */
static spark_status refresh_known(struct sync *sync)
{
    spark_lab *lab = sync->lab;

    TRY(people_refresh(lab, &sync->census, &sync->user_ids));
    EACH (id, &sync->census.disabled)
        TRY(db_record(lab, "user.set",
                      "UPDATE users SET disabled = 1 WHERE directory_id = ? AND NOT disabled"
                      " RETURNING login, 'disabled in the directory'",
                      *id));
    EACH (id, &sync->census.unusable)
        TRY(db_integers(lab, &sync->unusable, "SELECT id FROM users WHERE directory_id = ?", *id));
    integers_sort_unique(&sync->unusable);
    return SPARK_OK;
}

static spark_status admit(struct sync *sync, int64_t position)
{
    int64_t *id = &sync->user_ids.items[position];
    AUTO_BUFFER(conflict);

    if (*id)
        return SPARK_OK;
    TRY(person_admit(sync->lab, &sync->census.people.items[position], id, &conflict));
    if (!*id) {
        TRY(conflict_warn(sync->lab, &sync->census.people.items[position], &conflict));
        *id = LEFT_OUT;
    }
    return SPARK_OK;
}

static spark_status add_newcomers(struct sync *sync, const struct directory_group *group,
                                  int64_t group_id, const integers *present)
{
    EACH (position, &group->members) {
        int64_t removed;
        TRY(admit(sync, *position));
        int64_t id = sync->user_ids.items[*position];
        if (id == LEFT_OUT || integers_search(present, id))
            continue;
        TRY(db_integer(sync->lab, &removed, "SELECT removed FROM users WHERE id = ?", id));
        if (!removed)
            TRY(membership_open(sync->lab,
                                &(struct membership){group_id, id, "directory", "member", 0}));
    }
    return SPARK_OK;
}

static spark_status sync_group(struct sync *sync, const struct directory_group *group,
                               int64_t group_id)
{
    spark_lab *lab = sync->lab;
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(staying);
    AUTO_INTEGERS(leaving);
    int64_t still_linked;

    TRY(db_integer(lab, &still_linked,
                   "SELECT 1 FROM groups WHERE id = ? AND ldap_dn = ? AND removed_at IS NULL",
                   group_id, group->dn));
    if (!still_linked)
        return SPARK_OK;
    if (!group->found)
        return lab_fail(
            lab, SPARK_REFUSED,
            "the directory does not show %s, so nobody is removed; check the DN and what the bind account may read",
            group->dn);
    TRY(members_from_source(lab, group_id, "directory", &present));
    EACH (position, &group->members)
        TRY(integers_add(&staying, sync->user_ids.items[*position], &lab->error));
    EACH (id, &sync->unusable)
        TRY(integers_add(&staying, *id, &lab->error));
    integers_sort_unique(&staying);
    TRY(brake_check_group(lab, &sync->brake, group_id, &present, &staying, !group->members.count,
                          &leaving));
    EACH (id, &leaving)
        TRY(memberships_close(lab, group_id, *id, "directory"));
    return add_newcomers(sync, group, group_id, &present);
}

/* A user who is here by hand or by a roster must not outlast their account. */
static spark_status suspend_vanished(struct sync *sync)
{
    spark_lab *lab = sync->lab;
    AUTO_INTEGERS(vanished);

    for (size_t i = 0; i < sync->other_positions.count; i++) {
        int64_t id = 0;
        if (sync->other_positions.items[i] == PERSON_NOT_FOUND)
            TRY(db_integer(lab, &id, "SELECT id FROM users WHERE directory_id = ? AND NOT disabled",
                           sync->other_ids.items[i]));
        if (id && !integers_search(&sync->unusable, id))
            TRY(integers_add(&vanished, id, &lab->error));
    }
    TRY(brake_check(lab, &sync->brake, "the list of users added by hand or by roster", &vanished,
                    sync->other_ids.count, !sync->census.people.count));
    EACH (id, &vanished)
        TRY(db_record(
            lab, "user.set",
            "UPDATE users SET disabled = 1 WHERE id = ? RETURNING login, 'gone from the directory'",
            *id));
    return SPARK_OK;
}

/* A refusal has changed nothing, so the other groups can still go ahead. */
static spark_status defer_refusal(spark_lab *lab, spark_status status)
{
    if (status != SPARK_REFUSED)
        return status;
    change_defer_failure(lab, status);
    return SPARK_OK;
}

static spark_status take_answer(struct sync *sync)
{
    spark_lab *lab = sync->lab;

    warn_of_census(lab, &sync->census);
    TRY(refresh_known(sync));
    for (size_t i = 0; i < sync->dns.count; i++)
        TRY(defer_refusal(lab, sync_group(sync, &sync->groups[i], sync->group_ids.items[i])));
    TRY(defer_refusal(lab, suspend_vanished(sync)));
    TRY(warn_of_host_accounts(lab));
    TRY(warn_of_reowning(lab));
    if (lab->change.verdict != SPARK_OK)
        return SPARK_OK;
    TRY(conflicts_end_unseen(lab));
    return db_run(lab, "UPDATE lab SET synced_at = now()");
}

spark_status spark_sync(spark_lab *lab, const spark_option *options)
{
    CLEANUP(sync_free) struct sync sync = {.lab = lab};

    TRY(lab_enter(lab, options, "max-removals="));
    TRY(brake_read(lab, options, &sync.brake));
    TRY(list_wanted(&sync));
    lab->change.apply_to_all = true;
    lab->change.may_narrow = true;
    if (!lab_has_directory(lab)) {
        if (sync.dns.count)
            lab_warn(
                lab,
                "some groups follow a directory, but directory.type is local: they are left as they are");
        return change_start(lab);
    }

    /* End dates must take effect even while the directory is down. */
    spark_status status = read_directory(&sync);
    if (status != SPARK_OK)
        change_defer_failure(lab, status == SPARK_INVALID ? SPARK_FAILED : status);
    TRY(change_start(lab));
    return status == SPARK_OK ? take_answer(&sync) : SPARK_OK;
}

spark_status spark_directory_test(spark_lab *lab, const spark_option *options, char **json)
{
    CLEANUP(sync_free) struct sync sync = {.lab = lab};
    AUTO_DIRECTORY(directory);
    struct directory_facts facts;
    json_auto_t *groups = json_array();
    size_t missing = 0;

    TRY(lab_enter(lab, options, ""));
    if (!lab_has_directory(lab))
        return lab_fail(
            lab, SPARK_INVALID,
            "there is no directory: set directory.type to ldap or ad, and directory.uri, with `sparklab config set`");
    TRY(list_wanted(&sync));
    TRY(directory_open(lab->settings, &directory, &lab->error));
    TRY(directory_describe(directory, &facts, &lab->error));
    TRY(directory_read_groups(directory, sync.groups, sync.dns.count, &sync.census, &lab->error));
    warn_of_census(lab, &sync.census);
    for (const struct directory_group *group = sync.groups; group->dn; group++) {
        missing += !group->found;
        TRY(json_push(groups,
                      json_pack("{so sb sI}", "dn", json_text(group->dn), "found", group->found,
                                "members", (json_int_t)group->members.count),
                      &lab->error));
    }

    json_auto_t *report =
        json_pack("{so so so so so so sb sb sO}", "uri", json_text(facts.uri), "product",
                  json_text(facts.product), "base", json_text(facts.base), "protection",
                  json_text(facts.protection), "identity", json_text(facts.identity),
                  "failed_servers", json_strings(facts.failed_servers), "sees_people",
                  facts.sees_people, "sees_groups", facts.sees_groups, "groups", groups);
    TRY(json_give(report, json, &lab->error));
    if (missing || !facts.sees_people)
        return lab_fail(
            lab, SPARK_MISMATCH,
            "%s answers, but shows %s under %s: check the base and what the bind account may read",
            facts.uri, missing ? "not all of the lab's groups" : "no people", facts.base);
    return SPARK_OK;
}
