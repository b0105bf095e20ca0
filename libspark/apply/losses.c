#include "apply/losses.h"

#include "apply/host_task.h"
#include "apply/model.h"
#include "apply/plan_input.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "base/vector.h"
#include "policy/access.h"
#include "store/change.h"

enum {
    NAMES_SHOWN = 20
};

/* The journal's words for what hits people whom the command does not name. */
static const char *const sweeping_actions[] = {
    "node.assign",       "node.release", "node.remove", "pool.remove-node", "group.remove",
    "group.remove-pool", "term.close",   "term.set",    "term.add-course",  "term.end-course",
};

void losses_free(struct losses *losses)
{
    EACH (stake, &losses->stakes) {
        bitset_free(&stake->losers);
        bitset_free(&stake->keepers);
    }
    free(losses->stakes.items);
    strings_free(&losses->sentences);
    model_free(&losses->past);
}

static bool is_sweeping(const spark_lab *lab, const struct effects *effects)
{
    /* These release a person's nodes on the way. */
    if (effects->checks_all_hosts || change_has_entry(lab, "user.remove", NULL))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(sweeping_actions); i++)
        if (change_has_entry(lab, sweeping_actions[i], NULL))
            return true;
    return effects->empties_group;
}

static spark_status add_sentence(spark_lab *lab, struct losses *losses, strings *logins,
                                 const char *loss, const char *place)
{
    AUTO_BUFFER(names);

    if (!logins->count)
        return SPARK_OK;
    strings_sort_unique(logins);
    strings_abridge(logins, " ", lab->asked.dry_run ? SIZE_MAX : NAMES_SHOWN, &names);
    TRY(buffer_check(&names, &lab->error));
    return strings_addf(&losses->sentences, &lab->error, "%s %s %s", buffer_text(&names), loss,
                        place);
}

/* Those of a term that is closed before its end, or whose new dates leave out the present. */
// clang-format off
#define SHUT_OUT_OF_COURSES                                                                        \
    " FROM courses c JOIN terms t ON t.id = c.term_id JOIN memberships m USING (group_id)"         \
    " JOIN users u ON u.id = m.user_id"                                                            \
    " LEFT JOIN group_periods was ON was.group_id = c.group_id AND was.valid_from < now()"         \
    "  AND ifnull(was.valid_to, now()) = now()"                                                    \
    " WHERE ifnull(c.valid_to, now()) = now() AND m.valid_from < now()"                            \
    " AND ifnull(m.valid_to, now()) = now() AND ifnull(m.ends_at > now(), true)"                   \
    " AND ifnull(was.ends_at > now(), true) AND (t.closed_at = now() OR t.ends_at <= now()"        \
    "  OR t.starts_at > now() AND ifnull(was.starts_at <= now(), true))"
// clang-format on

static spark_status find_terms(spark_lab *lab, struct losses *losses)
{
    AUTO_INTEGERS(terms);

    TRY(db_integers(lab, &terms, "SELECT DISTINCT t.id" SHUT_OUT_OF_COURSES));
    EACH (term, &terms) {
        AUTO_STRINGS(logins);
        AUTO_BUFFER(place);
        TRY(db_strings(lab, &logins, "SELECT login" SHUT_OUT_OF_COURSES " AND t.id = ?", *term));
        TRY(db_text(lab, &place,
                    "SELECT name || CASE WHEN closed_at THEN ', which runs until ' ||"
                    " time_text(ends_at) WHEN ends_at <= now() THEN ', whose end would be ' ||"
                    " time_text(ends_at) ELSE ', whose start would be ' || time_text(starts_at) END"
                    " FROM terms WHERE id = ?",
                    *term));
        TRY(add_sentence(lab, losses, &logins, "would be shut out of the courses of",
                         buffer_text(&place)));
    }
    return SPARK_OK;
}

/* Of a course that has not ended, or of a directory group, all; else those who leave the lab by it.
 */
// clang-format off
#define SHUT_OUT_OF_GROUPS                                                                         \
    " FROM groups g JOIN memberships m ON m.group_id = g.id JOIN users u ON u.id = m.user_id"      \
    " LEFT JOIN group_periods was ON was.group_id = g.id AND ifnull(was.valid_to, now()) = now()"  \
    " WHERE m.valid_from < now() AND m.valid_to = now() AND ifnull(m.ends_at > now(), true)"       \
    " AND ifnull(was.ends_at > now(), true) AND NOT EXISTS"                                        \
    " (SELECT 1 FROM memberships WHERE group_id = g.id AND user_id = u.id AND " OPEN ")"           \
    " AND iif(g.removed_at IS NULL, m.source = 'directory' AND g.ldap_dn IS NULL,"                 \
    "  was.group_id NOTNULL OR EXISTS (SELECT 1 FROM user_states WHERE user_id = u.id AND " OPEN   \
    "  AND state = 'removed' AND valid_from = now() AND ends_at IS NULL))"
// clang-format on

static spark_status find_groups(spark_lab *lab, struct losses *losses)
{
    AUTO_STRINGS(groups);

    TRY(db_strings(lab, &groups, "SELECT DISTINCT g.name" SHUT_OUT_OF_GROUPS));
    EACH (group, &groups) {
        AUTO_STRINGS(logins);
        TRY(db_strings(lab, &logins, "SELECT login" SHUT_OUT_OF_GROUPS " AND g.name = ?", *group));
        TRY(add_sentence(lab, losses, &logins, "would be shut out with the loss of", *group));
    }
    return SPARK_OK;
}

static bool was_here(const spark_lab *lab, const struct user *user)
{
    return (streq(user->state, "active") || streq(user->state, "suspended")) &&
           (!user->ends_at || user->ends_at > lab->now);
}

/* Then it changes hands by an end date, or since its owners had left before this command. */
static bool is_left_alone(const spark_lab *lab, const struct node *before)
{
    if (before->owner_expired)
        return true;
    EACH (owner, &before->owners)
        if (was_here(lab, owner->user))
            return false;
    return before->owners.count && !change_has_entry(lab, "node.release", before->host.name);
}

/* An owner whom the administrator replaces is hit, with or without work on the node. */
static spark_status find_replaced(spark_lab *lab, struct losses *losses, const struct stake *stake,
                                  const struct node *after)
{
    AUTO_STRINGS(logins);
    bool by_hand = false;

    EACH (owner, &after->owners)
        by_hand |= !owner->group_id;
    if (!by_hand || !change_has_entry(lab, "node.release", after->host.name))
        return SPARK_OK;
    EACH (owner, &stake->node->owners)
        if (!bitset_has(&stake->keepers, position_in(&losses->past.users, owner->user)))
            TRY(strings_add(&logins, owner->user->login, &lab->error));
    return add_sentence(lab, losses, &logins, "would lose the assignment of", after->host.name);
}

static spark_status find_stake(spark_lab *lab, const struct model *model, struct losses *losses,
                               const struct node *before)
{
    const struct model *past = &losses->past;
    const struct node *after = model_find(&model->nodes, before->host.id);
    struct stake *stake = vector_push(&losses->stakes);

    if (!stake)
        return fail_memory(&lab->error);
    stake->node = before;
    stake->is_removed = !after;
    stake->changes_hands = after && after->handover && after->handover != before->handover;
    TRY(bitset_init(&stake->losers, past->users.count, &lab->error));
    TRY(bitset_init(&stake->keepers, past->users.count, &lab->error));
    EACH_MEMBER (position, &before->users->users) {
        const struct user *user = model_find(&model->users, past->users.items[position].id);
        if (!after || !user || !bitset_has(&after->users->users, position_in(&model->users, user)))
            bitset_add(&stake->losers, position);
    }
    if (!after)
        return SPARK_OK;
    if (stake->changes_hands)
        TRY(handover_keeps_scratch(lab, after, &stake->keeps_scratch));
    EACH (owner, &after->owners) {
        const struct user *user = model_find(&past->users, owner->user->id);
        if (user)
            bitset_add(&stake->keepers, position_in(&past->users, user));
    }
    return find_replaced(lab, losses, stake, after);
}

static spark_status needs_a_look(spark_lab *lab, const struct stake *stake, int64_t *needs)
{
    *needs = stake->node->host.enrolled && bitset_count_common(&stake->losers, &stake->losers);
    if (*needs || !stake->node->host.enrolled || !stake->changes_hands)
        return SPARK_OK;
    /* Whoever could ever log in may have left scratch. */
    return db_integer(lab, needs,
                      "SELECT EXISTS (SELECT 1 FROM pool_nodes JOIN pool_groups USING (pool_id)"
                      " WHERE node_id = ?1) OR EXISTS (SELECT 1 FROM assignments"
                      " WHERE node_id = ?1 AND valid_from < now())",
                      stake->node->host.id);
}

spark_status losses_find(spark_lab *lab, const struct effects *effects, const struct model *model,
                         struct losses *losses)
{
    if (!is_sweeping(lab, effects))
        return SPARK_OK;
    TRY(find_terms(lab, losses));
    if (effects->empties_group)
        TRY(find_groups(lab, losses));
    TRY(model_load(lab, lab->now - 1, &losses->past));
    EACH (node, &losses->past.nodes) {
        if (is_left_alone(lab, node))
            continue;
        TRY(find_stake(lab, model, losses, node));

        struct stake *stake = &losses->stakes.items[losses->stakes.count - 1];
        int64_t needs;
        TRY(needs_a_look(lab, stake, &needs));
        if (!needs) {
            bitset_free(&stake->losers);
            bitset_free(&stake->keepers);
            losses->stakes.count--;
        }
    }
    return SPARK_OK;
}

/* One kind of loss, over all nodes. */
struct tally {
    strings logins;
    strings hosts;
};

static void tally_free(struct tally *tally)
{
    strings_free(&tally->logins);
    strings_free(&tally->hosts);
}

static bool is_owner(const struct node *node, const struct user *user)
{
    EACH (owner, &node->owners)
        if (owner->user == user)
            return true;
    return false;
}

/* Counts those who are hit on this node, of the reported uids; with NULL, all who lose or give it
 * up. */
static spark_status count(spark_lab *lab, const struct model *past, const struct stake *stake,
                          const integers *uids, struct tally *tally)
{
    size_t before = tally->logins.count;

    EACH (user, &past->users) {
        size_t position = position_in(&past->users, user);
        bool is_hit = bitset_has(&stake->losers, position) ||
                      ((uids || is_owner(stake->node, user)) && stake->changes_hands &&
                       !bitset_has(&stake->keepers, position));
        /* A node never puts its own accounts out. */
        if (is_hit && (!uids || integers_search(uids, user->uid)) &&
            user_local_standing(user, &stake->node->host) == LOCAL_ABSENT)
            TRY(strings_add(&tally->logins, user->login, &lab->error));
    }
    if (tally->logins.count == before)
        return SPARK_OK;
    return strings_add(&tally->hosts, stake->node->host.name, &lab->error);
}

static spark_status count_reported(spark_lab *lab, const struct model *past,
                                   const struct stake *stake, const struct reply *reply,
                                   const char *fact, struct tally *tally)
{
    AUTO_STRINGS(values);
    AUTO_INTEGERS(uids);

    TRY(reply_facts(reply, fact, &values, &lab->error));
    EACH (value, &values) {
        int64_t uid;
        if (parse_reported_numbers(*value, &uid, 1))
            TRY(integers_add(&uids, uid, &lab->error));
    }
    integers_sort_unique(&uids);
    return count(lab, past, stake, &uids, tally);
}

static spark_status tell(spark_lab *lab, struct losses *losses, struct tally *tally,
                         const char *loss)
{
    AUTO_BUFFER(folded);

    hostlist_fold(&tally->hosts, &folded);
    TRY(buffer_check(&folded, &lab->error));
    return add_sentence(lab, losses, &tally->logins, loss, buffer_text(&folded));
}

spark_status losses_look(spark_lab *lab, struct losses *losses)
{
    const struct model *past = &losses->past;
    CLEANUP(tally_free) struct tally processes = {0};
    CLEANUP(tally_free) struct tally scratch = {0};
    CLEANUP(tally_free) struct tally unknown = {0};
    AUTO_HOST_TASKS(list);

    if (!losses->stakes.count)
        return SPARK_OK;
    EACH (stake, &losses->stakes) {
        struct script *script;
        TRY(host_tasks_add(lab, &list, &stake->node->host, "host/common.sh node/work.sh", &script));
        script_set(script, "scratch", lab_setting(lab, "lab.scratch"));
        script_set(script, "with_scratch",
                   stake->changes_hands && !stake->keeps_scratch ? "yes" : "");
        buffer_add(&script->text, "report_work\n");
    }
    TRY(host_tasks_run(lab, "looking for work", &list));
    EACH (task, &list) {
        const struct stake *stake = &losses->stakes.items[position_in(&list, task)];
        /* That a node does not answer is the usual reason to remove it. */
        if (task->failure && !stake->is_removed)
            TRY(count(lab, past, stake, NULL, &unknown));
        TRY(count_reported(lab, past, stake, &task->reply, "processes", &processes));
        TRY(count_reported(lab, past, stake, &task->reply, "scratch", &scratch));
    }
    TRY(tell(lab, losses, &processes, "would lose running processes on"));
    TRY(tell(lab, losses, &scratch, "would lose scratch files on"));
    return tell(lab, losses, &unknown, "may lose work, since there is no answer from");
}
