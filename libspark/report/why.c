/* Explains the model's answer for one person. Each decision comes from policy, never from here. */
#include "apply/credentials.h"
#include "apply/model.h"
#include "base/date.h"
#include "base/file.h"
#include "base/hostlist.h"
#include "policy/access.h"
#include "policy/shares.h"
#include "report/commands.h"
#include "store/change.h"
#include "store/lookup.h"
#include "store/users.sql.h"
#include "store/wanted.sql.h"
#include "store/why.sql.h"

struct why {
    spark_lab *lab;
    struct model model;
    const struct user *user;
    size_t position;
    integers refusing; /* the nodes that turn the user's primary gid away */
    strings reasons;
};

static void why_free(struct why *why)
{
    model_free(&why->model);
    integers_free(&why->refusing);
    strings_free(&why->reasons);
}

#define add_reason(why, ...) strings_addf(&(why)->reasons, &(why)->lab->error, __VA_ARGS__)

static const char *until_text(int64_t ends_at, struct buffer *text)
{
    char date[DATE_TEXT_SIZE];

    if (ends_at)
        buffer_printf(text, " until %s", date_format(ends_at, date));
    return buffer_text(text);
}

static spark_status explain_state(struct why *why)
{
    const struct user *user = why->user;
    AUTO(user_row, by);
    AUTO_BUFFER(cause);
    char date[DATE_TEXT_SIZE];

    TRY(db_user(why->lab, user->id, &by));
    if (streq(user->state, "active")) {
        if (user->starts_at > why->model.time)
            buffer_printf(&cause, " from %s", date_format(user->starts_at, date));
        (void)until_text(user->ends_at, &cause);
    } else if (streq(user->state, "suspended") && (by.suspended || by.disabled)) {
        buffer_add(&cause, by.suspended ? ", by an administrator"
                                        : ", as the directory has disabled or dropped the account");
    } else if (streq(user->state, "removed") && (by.removed || !user->ends_at)) {
        buffer_add(&cause, by.removed ? ", by an administrator" : ", being in no group");
    } else if (streq(user->state, "removed")) {
        buffer_printf(&cause, ", since %s", date_format(user->ends_at, date));
    }
    return add_reason(why, "%s is %s%s", user->login, user->state, buffer_text(&cause));
}

static spark_status explain_terms(struct why *why)
{
    AUTO(out_of_term_rows, courses);
    char date[DATE_TEXT_SIZE];

    TRY(db_user_courses_out_of_term(why->lab, why->user->id, &courses));
    EACH (course, &courses) {
        bool is_to_come = course->starts_at > why->model.time;
        TRY(add_reason(why, "%s %s at %s", course->name, is_to_come ? "begins" : "ended",
                       date_format(is_to_come ? course->starts_at : course->ends_at, date)));
    }
    return SPARK_OK;
}

/* "group cs101 (directory, manual)" */
static spark_status describe_membership(struct why *why, const struct group *group,
                                        struct buffer *text)
{
    buffer_printf(text, "group %s", group->name);
    if (group->id == GROUP_EVERYONE)
        return buffer_check(text, &why->lab->error);
    buffer_add(text, " (");
    TRY(db_membership_sources(why->lab, why->user->id, group->id, text));
    buffer_add(text, ")");
    return buffer_check(text, &why->lab->error);
}

static spark_status explain_owners(struct why *why, const struct node *node)
{
    AUTO_BUFFER(owners);
    AUTO_BUFFER(until);

    EACH (owner, &node->owners) {
        if (owner->user == why->user)
            return add_reason(why, "%s is assigned to %s%s%s", node->host.name, owner->user->login,
                              owner->sudo ? ", with sudo" : "", until_text(owner->ends_at, &until));
        buffer_add_item(&owners, ", ", owner->user->login);
    }
    return add_reason(why, "%s is assigned to %s, so its pools do not count", node->host.name,
                      buffer_text(&owners));
}

static spark_status explain_pools(struct why *why, const struct node *node)
{
    size_t before = why->reasons.count;
    AUTO_BUFFER(pools);

    EACH (position, &node->pools) {
        const struct pool *pool = &why->model.pools.items[*position];
        buffer_add_item(&pools, ", ", pool->name);
        EACH (group_position, &pool->groups) {
            const struct group *group = &why->model.groups.items[*group_position];
            AUTO_BUFFER(membership);
            if (!bitset_has(&group->members, why->position))
                continue;
            TRY(describe_membership(why, group, &membership));
            TRY(add_reason(why, "%s may use pool %s, which holds %s", buffer_text(&membership),
                           pool->name, node->host.name));
        }
    }
    if (why->reasons.count > before)
        return SPARK_OK;
    return add_reason(why, "no group of %s may use a pool of %s (%s)", why->user->login,
                      node->host.name, pools.length ? buffer_text(&pools) : "it is in none");
}

static bool may_log_in(const struct why *why, const struct node *node)
{
    return !node->in_maintenance && !integers_contain(&why->refusing, node->host.id) &&
           bitset_has(&node->users->users, why->position) &&
           user_local_standing(why->user, &node->host) != LOCAL_CLASH;
}

static spark_status explain_node(struct why *why, const struct node *node)
{
    const char *name = node->host.name;

    if (node_closed_because(node))
        return add_reason(why, "%s takes nobody: %s", name, node_closed_because(node));
    if (node->in_maintenance)
        return add_reason(why, "%s takes nobody: it is being reimaged", name);
    TRY(node->owners.count ? explain_owners(why, node) : explain_pools(why, node));
    if (user_local_standing(why->user, &node->host) == LOCAL_CLASH)
        return add_reason(why, "%s has an account of its own with the login or uid of %s", name,
                          why->user->login);
    if (integers_contain(&why->refusing, node->host.id))
        return add_reason(why, "the gid of %s is that of one of the accounts of %s",
                          why->user->login, name);
    if (!node->host.enrolled)
        return add_reason(why, "this takes effect once %s is enrolled", name);
    if (node->awaits_address)
        return add_reason(why, "%s gets its exports once no other node has its storage address",
                          name);
    if (node->handover)
        return add_reason(why, "%s gets its exports once it confirms that its last users are gone",
                          name);
    if (node->host.applied_generation < node->host.wanted_generation)
        return add_reason(why, "%s is pending: it has not taken the latest records yet", name);
    return SPARK_OK;
}

static spark_status explain_grants(struct why *why, const struct export *export)
{
    size_t before = why->reasons.count;

    EACH (grant, &export->grants) {
        AUTO_BUFFER(grantee);
        AUTO_BUFFER(until);
        if (!grant_covers(&why->model, grant, why->user))
            continue;
        buffer_add(&grantee, grant->user         ? grant->user->login
                             : grant->staff_only ? "the staff of "
                                                 : "");
        if (grant->group)
            TRY(describe_membership(why, grant->group, &grantee));
        TRY(add_reason(why, "%s is granted %s on %s%s", buffer_text(&grantee),
                       mode_text(grant->mode), export->name, until_text(grant->ends_at, &until)));
    }
    if (why->reasons.count > before)
        return SPARK_OK;
    return add_reason(why, "%s is granted neither to %s nor to a group of theirs", export->name,
                      why->user->login);
}

static spark_status explain_export(struct why *why, const struct export *export,
                                   const struct node *node, enum mode *mode)
{
    enum mode granted = user_mode(&why->model, why->user, export);
    AUTO_STRINGS(wrong);

    *mode = granted;
    TRY(explain_grants(why, export));
    if (export->server)
        TRY(db_wrong_folders(why->lab, export->server->host.id, &wrong));
    EACH (folder, &wrong) {
        if (!path_is_within(export->path, *folder))
            continue;
        *mode = MODE_NONE;
        return add_reason(why,
                          "%s is not exported, since the owner, mode or ACL of %s could not be set",
                          export->name, export->path);
    }
    if (granted == MODE_READ && bitset_has(&export->students, why->position))
        TRY(add_reason(why, "as a student, %s writes only to their own hand-in folder",
                       why->user->login));
    if (!node)
        return SPARK_OK;
    *mode = may_log_in(why, node) ? user_mode_on(&why->model, why->user, export, node) : MODE_NONE;
    if (*mode != MODE_NONE && *mode != granted)
        return add_reason(
            why, "%s has readers too, whom %s cannot tell from writers, so it is read-only there",
            node->host.name, export->server->host.name);
    return SPARK_OK;
}

/* Everything that the person can reach. */
static spark_status add_overview(struct why *why, json_t *answer, bool explain)
{
    struct error *error = &why->lab->error;
    json_auto_t *exports = json_array();
    AUTO_STRINGS(nodes);
    AUTO_STRINGS(unenrolled);
    AUTO_BUFFER(folded);
    AUTO_BUFFER(waiting);

    EACH (node, &why->model.nodes) {
        if (!may_log_in(why, node))
            continue;
        TRY(strings_add(&nodes, node->host.name, error));
        if (!node->host.enrolled)
            TRY(strings_add(&unenrolled, node->host.name, error));
    }
    hostlist_fold(&unenrolled, &waiting);
    hostlist_fold(&nodes, &folded);
    if (explain)
        TRY(add_reason(why, "%s may log in to %s", why->user->login,
                       nodes.count ? buffer_text(&folded) : "no node"));
    if (explain && unenrolled.count)
        TRY(add_reason(why, "on %s this takes effect after `sparklab node enroll`",
                       buffer_text(&waiting)));
    EACH (export, &why->model.exports) {
        const char *mode = mode_text(user_mode(&why->model, why->user, export));
        if (mode)
            TRY(json_push(exports, json_pack("{ss ss}", "name", export->name, "mode", mode),
                          error));
        if (mode && explain)
            TRY(explain_grants(why, export));
    }
    TRY(json_put(answer, "nodes", json_strings(&nodes), error));
    return json_put(answer, "exports", TAKE(exports), error);
}

/*
 * The rules may admit someone who has nothing to log in with. A node that is not enrolled does not
 * count against them, since it may turn out to have an account of theirs.
 */
static spark_status explain_credentials(struct why *why, const struct node *node, bool *kept_out)
{
    const char *login = why->user->login;
    bool has;

    *kept_out = false;
    TRY(user_has_credentials(why->lab, why->user->id, node ? node->host.id : 0, &has));
    if (has || !streq(why->user->state, "active"))
        return SPARK_OK;
    EACH (other, &why->model.nodes)
        *kept_out |= other->host.enrolled && (!node || other == node);
    return add_reason(why,
                      "%s has no SSH key or password on record to log in with;"
                      " `sparklab user set %s --ssh-key FILE` adds a key",
                      login, login);
}

static spark_status answer_question(struct why *why, const struct node *node,
                                    const struct export *export, char **json)
{
    struct error *error = &why->lab->error;
    bool allowed = node ? may_log_in(why, node) : bitset_has(&why->model.active, why->position);
    enum mode mode = MODE_NONE;
    bool kept_out;

    TRY(explain_state(why));
    TRY(explain_terms(why));
    if (node)
        TRY(explain_node(why, node));
    if (export) {
        TRY(explain_export(why, export, node, &mode));
        allowed = mode != MODE_NONE;
    }
    TRY(explain_credentials(why, node, &kept_out));
    /* A question about an export alone is about its grants. */
    if (kept_out && (node || !export)) {
        allowed = false;
        mode = MODE_NONE;
    }

    json_auto_t *answer =
        json_pack("{ss ss ss? ss? sb ss?}", "login", why->user->login, "state", why->user->state,
                  "node", node ? node->host.name : NULL, "export", export ? export->name : NULL,
                  "allowed", allowed, "mode", mode_text(mode));
    TRY(add_overview(why, answer, !node && !export));
    TRY(json_put(answer, "reasons", json_strings(&why->reasons), error));
    TRY(json_give(answer, json, error));
    return allowed ? SPARK_OK : fail(error, NO_ACCESS, "%s is not allowed", why->user->login);
}

spark_status cmd_why(spark_lab *lab, struct spark_request *request)
{
    const char *login = request->operands[0];
    CLEANUP(why_free) struct why why = {.lab = lab};
    struct model *model = &why.model;
    int64_t user_id;
    int64_t node_id = 0;
    int64_t export_id = 0;

    TRY(read_transaction_begin(lab));
    TRY(find_user(lab, login, &user_id));
    if (option_text(request->options, "node"))
        TRY(find_node(lab, option_text(request->options, "node"), &node_id));
    if (option_text(request->options, "export"))
        TRY(find_export(lab, option_text(request->options, "export"), &export_id));
    TRY(model_load_one(lab, user_id, model));

    /* Readers on a node can cost a writer the right to write there. */
    const struct user *user = model_find(&model->users, user_id);
    const struct export *export = model_find(&model->exports, export_id);
    if (node_id && user && export && export_may_turn_read_only(export) &&
        user_mode(model, user, export) == MODE_WRITE) {
        model_free(model);
        TRY(model_load(lab, lab->now, model));
    }
    if (!(why.user = model_find(&model->users, user_id)))
        return lab_fail(lab, NOT_APPLICABLE, "%s is not committed yet", login);
    why.position = position_in(&model->users, why.user);
    TRY(db_hosts_refusing_gid(lab, user_id, &why.refusing));
    return answer_question(&why, model_find(&model->nodes, node_id),
                           model_find(&model->exports, export_id), &request->answer);
}
