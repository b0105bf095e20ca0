/* Reads the directory's groups into the records. */
#include "apply/local_accounts.h"
#include "command/command.h"
#include "command/conflicts.h"
#include "command/people.h"
#include "command/removal_limit.h"
#include "command/unchanged.h"
#include "command/unread.h"
#include "jobs/homes/reown.h"
#include "store/common.h"

enum {
    LEFT_OUT = -1,
    ATTEMPTS = 3,
};

struct sync {
    spark_lab *lab;
    struct brake brake;
    integers group_ids;
    strings dns;
    struct directory_group *groups;
    strings other_ids; /* directory ids of users who are here by hand or by a roster */
    integers other_positions;
    struct search_result census;
    integers user_ids; /* for each person of the census: the user, 0 for none yet, or LEFT_OUT */
    int64_t version;   /* of the answer */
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
    search_result_free(&sync->census);
    integers_free(&sync->user_ids);
}

static spark_status list_wanted(struct sync *sync)
{
    spark_lab *lab = sync->lab;
    AUTO(rows, rows);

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

    TRY(answer_open(sync->lab, &directory, &sync->version));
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
        if (sync->census.people.items[*position].state_is_unknown)
            continue;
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
    integers_sort_unique(&staying);
    TRY(unread_keep_members(lab, &sync->census, group, group_id, &sync->brake, &present, &staying));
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
    const char *place = "the list of users added by hand or by roster";
    AUTO_INTEGERS(vanished);
    AUTO_INTEGERS(unusable);

    for (size_t i = 0; i < sync->other_positions.count; i++) {
        int64_t id = 0;
        if (sync->other_positions.items[i] == PERSON_NOT_FOUND)
            TRY(db_integer(lab, &id, "SELECT id FROM users WHERE directory_id = ? AND NOT disabled",
                           sync->other_ids.items[i]));
        if (id)
            TRY(integers_add(strings_contain(&sync->census.unusable, sync->other_ids.items[i])
                                 ? &unusable
                                 : &vanished,
                             id, &lab->error));
    }
    TRY(unread_hold(lab, &unusable, place, "their entries cannot be used"));
    if (sync->census.has_referrals)
        return unread_hold(lab, &vanished, place,
                           "their entries may be in the part that is on another server");
    TRY(brake_check(lab, &sync->brake, place, &vanished, sync->other_ids.count,
                    !sync->census.people.count));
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
    enum reason reason = lab->error.reason;
    effects_add_failure(&lab->effects, &lab->error);
    lab->effects.failure.reason = reason; /* it outranks what could not be read */
    return SPARK_OK;
}

static spark_status take_answer(struct sync *sync)
{
    spark_lab *lab = sync->lab;

    warn_of_census(lab, &sync->census);
    /* Known people go first: a rename frees a login for someone new. */
    TRY(people_refresh(lab, &sync->census, &sync->user_ids));
    for (size_t i = 0; i < sync->dns.count; i++)
        TRY(defer_refusal(lab, sync_group(sync, &sync->groups[i], sync->group_ids.items[i])));
    TRY(defer_refusal(lab, suspend_vanished(sync)));
    TRY(warn_of_host_accounts(lab));
    TRY(warn_of_reowning(lab));
    if (lab->effects.failure.reason)
        return SPARK_OK;
    TRY(conflicts_end_unseen(lab));
    return db_run(lab, "UPDATE lab SET synced_at = now()");
}

/* `is_done` stays false if a newer answer has overtaken this one, and nothing was recorded. */
static spark_status try_sync(spark_lab *lab, const struct brake *brake, bool is_last, bool *is_done)
{
    CLEANUP(sync_free) struct sync sync = {.lab = lab, .brake = *brake};
    bool was_open = change_is_open(lab);
    AUTO_STRINGS(disabled);

    *is_done = true;
    TRY(list_wanted(&sync));
    if (!lab_has_directory(lab)) {
        if (sync.dns.count)
            lab_warn(
                lab,
                "some groups follow a directory, but directory.type is local: they are left as they are");
        return change_start(lab);
    }

    /* End dates must take effect even while the directory is down. */
    spark_status status = read_directory(&sync);
    if (status != SPARK_OK) {
        if (status == SPARK_INVALID)
            lab->error.reason = DIRECTORY_FAILED;
        effects_add_failure(&lab->effects, &lab->error);
        return change_start(lab);
    }
    status = answer_start(lab, sync.version, NULL);
    if (status != SPARK_REFUSED || !change_is_open(lab))
        return status == SPARK_OK ? take_answer(&sync) : status;
    *is_done = is_last || was_open;
    if (!*is_done) {
        change_discard(lab);
        lab->effects.failure = (struct error){0};
        return SPARK_OK;
    }
    effects_add_failure(&lab->effects, &lab->error);
    TRY(answer_list_disabled(lab, &sync.census, &disabled));
    return answer_suspend(lab, &disabled);
}

static spark_status cmd_sync(spark_lab *lab, struct spark_request *request)
{
    struct brake brake;
    bool is_done = false;

    TRY(brake_read(lab, request->options, &brake));
    change_never_redo(lab);
    lab->effects.checks_all_hosts = true;
    lab->effects.must_go_through = true;
    for (int attempt = 1; !is_done; attempt++)
        TRY(try_sync(lab, &brake, attempt == ATTEMPTS, &is_done));
    /* For `status`, since a timer's exit status is seldom seen. */
    return db_run(lab, "UPDATE lab SET sync_error = iif(?, substr(?, 1, 300), NULL)",
                  lab->effects.failure.reason != NO_FAILURE, lab->effects.failure.message);
}

spark_status cmd_directory_test(spark_lab *lab, struct spark_request *request)
{
    CLEANUP(sync_free) struct sync sync = {.lab = lab};
    AUTO_DIRECTORY(directory);
    struct directory_facts facts;
    json_auto_t *groups = json_array();
    const struct directory_group *partial = NULL;
    size_t missing = 0;

    if (!lab_has_directory(lab))
        return lab_fail(
            lab, SPARK_INVALID,
            "there is no directory: set directory.type to ldap or ad, and directory.uri, with `sparklab config set`");
    TRY(list_wanted(&sync));
    TRY(answer_open(lab, &directory, &sync.version));
    TRY(directory_describe(directory, &facts, &lab->error));
    TRY(directory_read_groups(directory, sync.groups, sync.dns.count, &sync.census, &lab->error));
    warn_of_census(lab, &sync.census);
    for (const struct directory_group *group = sync.groups; group->dn; group++) {
        missing += !group->found;
        partial = group->gap ? group : partial;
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
    TRY(json_give(report, &request->answer, &lab->error));
    if (missing || !facts.sees_people)
        return lab_fail(
            lab, SPARK_MISMATCH,
            "%s answers, but shows %s under %s: check the base and what the bind account may read",
            facts.uri, missing ? "not all of the lab's groups" : "no people", facts.base);
    if (facts.state_remedy || sync.census.state_remedy)
        return lab_fail(lab, SPARK_MISMATCH, "%s answers, but does not say who is disabled: %s",
                        facts.uri,
                        facts.state_remedy ? facts.state_remedy : sync.census.state_remedy);
    if (partial)
        return lab_fail(
            lab, SPARK_MISMATCH,
            "%s answers, but does not show %s, which %s needs: ask for the right to read it, or have it taken out of the group",
            facts.uri, partial->unread, partial->dn);
    return SPARK_OK;
}

// clang-format off
const struct spark_noun sync_noun = {"sync", NULL, COMMANDS({
    .summary = "Read the directory, end what has expired, and apply",
    .details = "A group that would lose more members than sync.max_removals allows is left as it is, and the exit status is 4. End dates take effect even when the directory is down.",
    .example = "sync",
    .options = OPTIONS({"max-removals", "N|PCT%", "how many may leave a group this time"}),
    .run = cmd_sync, .kind = SPARK_CHANGES, .who = OPERATORS, .flags = SPARK_SLOW,
})};
// clang-format on
