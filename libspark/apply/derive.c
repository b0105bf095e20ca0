/* Reads the facts, asks policy, and records the states and holds that have changed. */
#include "apply/derive.h"

#include <inttypes.h>

#include "apply/realm.h"
#include "base/date.h"
#include "base/digest.h"
#include "policy/hosts.h"
#include "policy/node_state.h"
#include "policy/realm.h"
#include "store/change.h"
#include "store/counters.h"
#include "store/facts.sql.h"
#include "store/late_groups.h"
#include "store/quotas.h"
#include "store/realm.sql.h"

spark_status standing_load(spark_lab *lab, int64_t user_id, struct standing *standing)
{
    AUTO(user_facts_row, user);
    AUTO(membership_facts_rows, memberships);

    *standing = (struct standing){0};
    TRY(db_user_facts(lab, user_id, &user));
    TRY(db_membership_facts(lab, user_id, &memberships));
    if (user.found)
        *standing = user_standing(&user, memberships.items, memberships.count, lab->now);
    return SPARK_OK;
}

/* The gid of a local user starts as their uid. Where that means someone else, it gives way. */
static spark_status update_gids(spark_lab *lab)
{
    AUTO(local_gid_clash_rows, clashes);

    TRY(db_local_gid_clashes(lab, &clashes));
    EACH (clash, &clashes) {
        int64_t gid;
        spark_status status = allocate_unix_id(lab, &gid);
        /* This waits for the next transaction rather than refuse one that may take access away. */
        if (status != SPARK_OK)
            return status == SPARK_REFUSED ? SPARK_OK : status;
        TRY(db_user_replace_gid(lab, clash->user_id, gid));
        TRY(journal_add(lab, "user.set", clash->login,
                        "gid: %" PRId64 " -> %" PRId64 ", since it is that of %s on %s", clash->gid,
                        gid, clash->local_name, clash->host));
    }
    return SPARK_OK;
}

static spark_status update_archive(spark_lab *lab, const struct user_facts_row *user, bool belongs)
{
    if (belongs && streq(user->archive_phase, "purged"))
        return db_user_start_anew(lab, user->id);
    if (!user->archive_phase || user->came_back == belongs)
        return SPARK_OK;
    if (belongs)
        lab_warn(lab, "%s is archived, and has no access until `sparklab user restore %s`",
                 user->login, user->login);
    return db_user_set_came_back(lab, user->id, belongs);
}

static spark_status update_user(spark_lab *lab, const struct user_facts_row *user,
                                const struct standing *wanted)
{
    bool is_same = streq(user->recorded_state, wanted->state);

    TRY(update_archive(lab, user, wanted->belongs));
    if (is_same && user->recorded_start == wanted->starts_at &&
        user->recorded_end == wanted->ends_at)
        return SPARK_OK;
    if (user->recorded_state && !is_same)
        TRY(journal_add(lab, "user.state", user->login, "%s -> %s", user->recorded_state,
                        wanted->state));
    return db_user_state_set(lab, user->id, wanted->state, wanted->starts_at, wanted->ends_at);
}

/* Appends the ids of those who belong in the lab, in their order. */
static spark_status update_users(spark_lab *lab, integers *belonging)
{
    AUTO(user_facts_rows, users);
    AUTO(membership_facts_rows, memberships);
    AUTO(early_end_rows, early);
    char date[DATE_TEXT_SIZE];
    size_t end = 0;

    TRY(db_recent_user_facts(lab, &users));
    TRY(db_recent_membership_facts(lab, &memberships));
    EACH (user, &users) {
        size_t start = end;
        while (end < memberships.count && memberships.items[end].user_id == user->id)
            end++;
        struct standing standing =
            user_standing(user, end ? memberships.items + start : NULL, end - start, lab->now);
        TRY(update_user(lab, user, &standing));
        if (standing.belongs)
            TRY(integers_add(belonging, user->id, &lab->error));
    }
    TRY(db_early_ends(lab, &early));
    EACH (user, &early)
        lab_warn(lab,
                 "the access of %s ends at %s, before %s does; `sparklab user set %s --until never`"
                 " lifts that date",
                 user->login, date_format(user->ends_at, date), user->course, user->login);
    return SPARK_OK;
}

spark_status set_archived_aside(spark_lab *lab)
{
    AUTO_INTEGERS(ids);

    TRY(db_users_long_gone(lab, &ids));
    EACH (id, &ids) {
        AUTO(user_facts_row, user);
        struct standing standing;
        TRY(standing_load(lab, *id, &standing));
        if (standing.belongs)
            continue;
        TRY(db_user_facts(lab, *id, &user));
        TRY(update_user(lab, &user, &standing));
        TRY(db_user_set_aside(lab, *id));
    }
    return SPARK_OK;
}

static spark_status update_node(spark_lab *lab, const struct node_facts_row *node)
{
    const char *state = node_state(node);

    if (node->in_maintenance && !node_may_stay_in_maintenance(node))
        TRY(db_node_hold_close(lab, node->id, "maintenance"));
    if (streq(state, node->recorded_state))
        return SPARK_OK;
    if (node->recorded_state && !node->is_removed)
        TRY(journal_add(lab, "node.state", node->name, "%s -> %s", node->recorded_state, state));
    if (state_voids_keys(state))
        TRY(db_node_void_keys(lab, node->id));
    return db_node_state_set(lab, node->id, state);
}

static spark_status update_holds(spark_lab *lab, const struct node_facts_row *node,
                                 const struct notable_account_rows *accounts)
{
    AUTO_STRINGS(logins);
    AUTO_BUFFER(list);

    TRY(accounts_that_shut(accounts, node->id, &logins, &lab->error));
    strings_join(&logins, ", ", &list);
    TRY(buffer_check(&list, &lab->error));
    if (node_changes_hands(node)) {
        /* A confirmation that is on its way for an earlier hand-over must not count for this. */
        TRY(db_node_hold_close(lab, node->id, "handover"));
        TRY(db_node_hold_open(lab, node->id, "handover"));
        TRY(db_node_void_keys(lab, node->id));
        TRY(journal_add(lab, "node.handover", node->name,
                        "no exports until it is clear of its last users"));
    }
    if (node->has_accounts_hold && !logins.count) {
        TRY(db_node_hold_close(lab, node->id, "accounts"));
        TRY(journal_add(lab, "node.unhold", node->name, "no unknown privileged accounts"));
    } else if (!node->has_accounts_hold && logins.count) {
        TRY(db_node_hold_open(lab, node->id, "accounts"));
        TRY(db_node_void_keys(lab, node->id));
        TRY(journal_add(lab, "node.hold", node->name, "not shared, for the local accounts %s",
                        buffer_text(&list)));
    }
    return SPARK_OK;
}

static spark_status update_realm(spark_lab *lab)
{
    char secret[RANDOM_ID_SIZE];
    bool lacks_secret;

    TRY(db_servers_choose_realm(lab, usual_realm(lab)));
    TRY(db_realm_lacks_secret(lab, &lacks_secret));
    if (!lacks_secret)
        return SPARK_OK;
    TRY(random_id(secret, &lab->error));
    return db_realm_set_secret(lab, secret);
}

spark_status derive_states(spark_lab *lab)
{
    AUTO_INTEGERS(belonging);
    AUTO_INTEGERS(owners);
    AUTO(node_facts_rows, nodes);
    AUTO(notable_account_rows, accounts);

    TRY(db_terms_update_phases(lab));
    TRY(db_memberships_follow_rosters(lab));
    TRY(late_groups_expire(lab));
    TRY(update_realm(lab));
    TRY(update_gids(lab));
    TRY(hand_ins_get_projects(lab));
    TRY(update_users(lab, &belonging));
    TRY(db_assignments_follow_groups(lab));
    TRY(db_all_owners(lab, &owners));
    EACH (id, &owners)
        if (!integers_search(&belonging, *id))
            TRY(db_assignments_end_for_leaver(lab, *id));
    TRY(db_reimages_cancel_for_removed(lab));
    TRY(db_node_facts(lab, &nodes));
    TRY(db_notable_accounts(lab, 0, &accounts));
    EACH (node, &nodes)
        TRY(update_node(lab, node));
    EACH (node, &nodes)
        TRY(update_holds(lab, node, &accounts));
    return SPARK_OK;
}
