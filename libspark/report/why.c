/* Explains the model's answer for one person. The verdicts come from the model, never from here. */
#include "apply/credentials.h"
#include "apply/model.h"
#include "base/date.h"
#include "base/hostlist.h"
#include "base/options.h"
#include "policy/access.h"
#include "policy/shares.h"
#include "report/commands.h"
#include "store/change.h"
#include "store/facts.h"
#include "store/lookup.h"

struct inquiry {
    spark_lab *lab;
    const struct model *model;
    const struct user *user;
    size_t position;
    integers refusing; /* the nodes that turn the user's primary gid away */
    strings reasons;
};

#define add_reason(inquiry, ...)                                                                   \
    strings_addf(&(inquiry)->reasons, &(inquiry)->lab->error, __VA_ARGS__)

static spark_status explain_state(struct inquiry *inquiry)
{
    return db_strings(
        inquiry->lab, &inquiry->reasons,
        "SELECT login || ' is ' || ?2 || CASE WHEN ?2 = 'active' THEN"
        " iif(starts_at > now(), ' from ' || time_text(starts_at), '') || coalesce(' until ' || time_text(s.ends_at), '')"
        " WHEN ?2 IN ('archived', 'purged') THEN ''"
        " WHEN removed THEN ', by an administrator' WHEN s.ends_at <= now() THEN ', since ' || time_text(s.ends_at)"
        " WHEN ?2 = 'removed' THEN ', being in no group' WHEN suspended THEN ', by an administrator'"
        " WHEN disabled THEN ', as the directory has disabled or dropped the account' ELSE '' END"
        " FROM users JOIN user_states s ON user_id = id AND " OPEN " WHERE id = ?1",
        inquiry->user->id, inquiry->user->state);
}

/* The model has left these memberships out. */
static spark_status explain_terms(struct inquiry *inquiry)
{
    return db_strings(inquiry->lab, &inquiry->reasons,
                      "SELECT " GROUP_NAME
                      " || iif(starts_at > now(), ' begins at ' || time_text(starts_at),"
                      " ' ended at ' || time_text(ends_at)) FROM group_periods WHERE " OPEN
                      " AND (starts_at > now() OR ends_at <= now()) AND group_id IN"
                      " (SELECT group_id FROM memberships WHERE user_id = ? AND " IN_FORCE ")",
                      inquiry->user->id);
}

/* "group cs101 (directory, manual)" */
static spark_status describe_membership(struct inquiry *inquiry, const struct group *group,
                                        struct buffer *text)
{
    buffer_printf(text, "group %s", group->name);
    if (group->id == GROUP_EVERYONE)
        return buffer_check(text, &inquiry->lab->error);
    buffer_add(text, " (");
    TRY(db_text(
        inquiry->lab, text,
        "SELECT source || coalesce(' until ' || time_text(ends_at), '') FROM membership_spans"
        " WHERE user_id = ? AND group_id = ? AND " NOT_OVER " ORDER BY source",
        inquiry->user->id, group->id));
    buffer_add(text, ")");
    return buffer_check(text, &inquiry->lab->error);
}

static const char *until_text(int64_t ends_at, struct buffer *text)
{
    char date[DATE_TEXT_SIZE];

    if (ends_at)
        buffer_printf(text, " until %s", date_format(ends_at, date));
    return buffer_text(text);
}

static spark_status explain_owners(struct inquiry *inquiry, const struct node *node)
{
    AUTO_BUFFER(owners);
    AUTO_BUFFER(until);

    EACH (owner, &node->owners) {
        if (owner->user == inquiry->user)
            return add_reason(inquiry, "%s is assigned to %s%s%s", node->host.name,
                              owner->user->login, owner->sudo ? ", with sudo" : "",
                              until_text(owner->ends_at, &until));
        buffer_add_item(&owners, ", ", owner->user->login);
    }
    return add_reason(inquiry, "%s is assigned to %s, so its pools do not count", node->host.name,
                      buffer_text(&owners));
}

static spark_status explain_pools(struct inquiry *inquiry, const struct node *node)
{
    size_t before = inquiry->reasons.count;
    AUTO_BUFFER(pools);

    EACH (position, &node->pools) {
        const struct pool *pool = &inquiry->model->pools.items[*position];
        buffer_add_item(&pools, ", ", pool->name);
        EACH (group_position, &pool->groups) {
            const struct group *group = &inquiry->model->groups.items[*group_position];
            AUTO_BUFFER(membership);
            if (!bitset_has(&group->members, inquiry->position))
                continue;
            TRY(describe_membership(inquiry, group, &membership));
            TRY(add_reason(inquiry, "%s may use pool %s, which holds %s", buffer_text(&membership),
                           pool->name, node->host.name));
        }
    }
    if (inquiry->reasons.count > before)
        return SPARK_OK;
    return add_reason(inquiry, "no group of %s may use a pool of %s (%s)", inquiry->user->login,
                      node->host.name, pools.length ? buffer_text(&pools) : "it is in none");
}

static bool may_log_in(const struct inquiry *inquiry, const struct node *node)
{
    return !node->in_maintenance && !integers_contain(&inquiry->refusing, node->host.id) &&
           bitset_has(&node->users->users, inquiry->position) &&
           user_local_standing(inquiry->user, &node->host) != LOCAL_CLASH;
}

static spark_status explain_node(struct inquiry *inquiry, const struct node *node)
{
    const char *name = node->host.name;

    if (node_closed_because(node))
        return add_reason(inquiry, "%s takes nobody: %s", name, node_closed_because(node));
    if (node->in_maintenance)
        return add_reason(inquiry, "%s takes nobody: it is being reimaged", name);
    TRY(node->owners.count ? explain_owners(inquiry, node) : explain_pools(inquiry, node));
    if (user_local_standing(inquiry->user, &node->host) == LOCAL_CLASH)
        return add_reason(inquiry, "%s has an account of its own with the login or uid of %s", name,
                          inquiry->user->login);
    if (integers_contain(&inquiry->refusing, node->host.id))
        return add_reason(inquiry, "the gid of %s is that of one of the accounts of %s",
                          inquiry->user->login, name);
    if (!node->host.enrolled)
        return add_reason(inquiry, "this takes effect once %s is enrolled", name);
    if (node->awaits_address)
        return add_reason(inquiry, "%s gets its exports once no other node has its storage address",
                          name);
    if (node->handover)
        return add_reason(
            inquiry, "%s gets its exports once it confirms that its last users are gone", name);
    if (node->host.applied_generation < node->host.wanted_generation)
        return add_reason(inquiry, "%s is pending: it has not taken the latest records yet", name);
    return SPARK_OK;
}

static spark_status explain_grants(struct inquiry *inquiry, const struct export *export)
{
    size_t before = inquiry->reasons.count;

    EACH (grant, &export->grants) {
        AUTO_BUFFER(grantee);
        AUTO_BUFFER(until);
        if (!grant_covers(inquiry->model, grant, inquiry->user))
            continue;
        buffer_add(&grantee, grant->user         ? grant->user->login
                             : grant->staff_only ? "the staff of "
                                                 : "");
        if (grant->group)
            TRY(describe_membership(inquiry, grant->group, &grantee));
        TRY(add_reason(inquiry, "%s is granted %s on %s%s", buffer_text(&grantee),
                       mode_text(grant->mode), export->name, until_text(grant->ends_at, &until)));
    }
    if (inquiry->reasons.count > before)
        return SPARK_OK;
    return add_reason(inquiry, "%s is granted neither to %s nor to a group of theirs", export->name,
                      inquiry->user->login);
}

static spark_status explain_export(struct inquiry *inquiry, const struct export *export,
                                   const struct node *node, enum mode *mode)
{
    enum mode granted = user_mode(inquiry->model, inquiry->user, export);

    *mode = granted;
    TRY(explain_grants(inquiry, export));
    if (export->server && folder_is_held(export->server, export->path)) {
        *mode = MODE_NONE;
        return add_reason(inquiry,
                          "%s is not exported, since the owner, mode or ACL of %s could not be set",
                          export->name, export->path);
    }
    if (granted == MODE_READ && bitset_has(&export->students, inquiry->position))
        TRY(add_reason(inquiry, "as a student, %s writes only to their own hand-in folder",
                       inquiry->user->login));
    if (!node)
        return SPARK_OK;
    *mode = may_log_in(inquiry, node) ? user_mode_on(inquiry->model, inquiry->user, export, node)
                                      : MODE_NONE;
    if (*mode != MODE_NONE && *mode != granted)
        return add_reason(
            inquiry,
            "%s has readers too, whom %s cannot tell from writers, so it is read-only there",
            node->host.name, export->server->host.name);
    return SPARK_OK;
}

/* Everything that the person can reach. */
static spark_status add_overview(struct inquiry *inquiry, json_t *answer, bool explain)
{
    struct error *error = &inquiry->lab->error;
    json_auto_t *exports = json_array();
    AUTO_STRINGS(nodes);
    AUTO_STRINGS(unenrolled);
    AUTO_BUFFER(folded);
    AUTO_BUFFER(waiting);

    EACH (node, &inquiry->model->nodes) {
        if (!may_log_in(inquiry, node))
            continue;
        TRY(strings_add(&nodes, node->host.name, error));
        if (!node->host.enrolled)
            TRY(strings_add(&unenrolled, node->host.name, error));
    }
    hostlist_fold(&unenrolled, &waiting);
    hostlist_fold(&nodes, &folded);
    if (explain)
        TRY(add_reason(inquiry, "%s may log in to %s", inquiry->user->login,
                       nodes.count ? buffer_text(&folded) : "no node"));
    if (explain && unenrolled.count)
        TRY(add_reason(inquiry, "on %s this takes effect after `sparklab node enroll`",
                       buffer_text(&waiting)));
    EACH (export, &inquiry->model->exports) {
        const char *mode = mode_text(user_mode(inquiry->model, inquiry->user, export));
        if (mode)
            TRY(json_push(exports, json_pack("{ss ss}", "name", export->name, "mode", mode),
                          error));
        if (mode && explain)
            TRY(explain_grants(inquiry, export));
    }
    TRY(json_put(answer, "nodes", json_strings(&nodes), error));
    return json_put(answer, "exports", TAKE(exports), error);
}

/*
 * The rules may admit someone who has nothing to log in with. A node that is not enrolled does not
 * count against them, since it may turn out to have an account of theirs.
 */
static spark_status explain_credentials(struct inquiry *inquiry, const struct node *node,
                                        bool *kept_out)
{
    const char *login = inquiry->user->login;
    bool has;

    *kept_out = false;
    TRY(user_has_credentials(inquiry->lab, inquiry->user->id, node ? node->host.id : 0, &has));
    if (has || !streq(inquiry->user->state, "active"))
        return SPARK_OK;
    EACH (other, &inquiry->model->nodes)
        *kept_out |= other->host.enrolled && (!node || other == node);
    return add_reason(inquiry,
                      "%s has no SSH key or password on record to log in with;"
                      " `sparklab user set %s --ssh-key FILE` adds a key",
                      login, login);
}

static spark_status answer_inquiry(struct inquiry *inquiry, const struct node *node,
                                   const struct export *export, char **json)
{
    struct error *error = &inquiry->lab->error;

    TRY(db_integers(
        inquiry->lab, &inquiry->refusing,
        "SELECT host_id FROM gid_clashes c WHERE user_id = ? AND is_private AND NOT EXISTS"
        " (SELECT 1 FROM host_accounts WHERE host_id = c.host_id AND login = c.login)",
        inquiry->user->id));

    bool allowed =
        node ? may_log_in(inquiry, node) : bitset_has(&inquiry->model->active, inquiry->position);
    enum mode mode = MODE_NONE;
    bool kept_out;

    TRY(explain_state(inquiry));
    TRY(explain_terms(inquiry));
    if (node)
        TRY(explain_node(inquiry, node));
    if (export) {
        TRY(explain_export(inquiry, export, node, &mode));
        allowed = mode != MODE_NONE;
    }
    TRY(explain_credentials(inquiry, node, &kept_out));
    /* A question about an export alone is about its grants. */
    if (kept_out && (node || !export)) {
        allowed = false;
        mode = MODE_NONE;
    }

    json_auto_t *answer =
        json_pack("{ss ss ss? ss? sb ss?}", "login", inquiry->user->login, "state",
                  inquiry->user->state, "node", node ? node->host.name : NULL, "export",
                  export ? export->name : NULL, "allowed", allowed, "mode", mode_text(mode));
    TRY(add_overview(inquiry, answer, !node && !export));
    TRY(json_put(answer, "reasons", json_strings(&inquiry->reasons), error));
    TRY(json_give(answer, json, error));
    return allowed ? SPARK_OK : fail(error, NO_ACCESS, "%s is not allowed", inquiry->user->login);
}

/* Readers on a node can cost a writer the right to write there. */
static bool depends_on_others(const struct model *model, int64_t user_id, int64_t export_id)
{
    const struct user *user = model_find(&model->users, user_id);
    const struct export *export = model_find(&model->exports, export_id);

    return user && export && export_may_turn_read_only(export) &&
           user_mode(model, user, export) == MODE_WRITE;
}

static spark_status inquire(spark_lab *lab, const char *login, const spark_option *options,
                            char **json)
{
    AUTO_MODEL(model);
    int64_t user_id;
    int64_t node_id = 0;
    int64_t export_id = 0;

    TRY(find_user(lab, login, &user_id));
    if (option_text(options, "node"))
        TRY(find_node(lab, option_text(options, "node"), &node_id));
    if (option_text(options, "export"))
        TRY(find_export(lab, option_text(options, "export"), &export_id));
    TRY(model_load_one(lab, user_id, &model));
    if (node_id && depends_on_others(&model, user_id, export_id)) {
        model_free(&model);
        TRY(model_load(lab, lab->now, &model));
    }

    struct inquiry inquiry = {
        .lab = lab, .model = &model, .user = model_find(&model.users, user_id)};
    if (!inquiry.user)
        return lab_fail(lab, SPARK_INVALID, "%s is not committed yet", login);
    inquiry.position = position_in(&model.users, inquiry.user);
    spark_status status = answer_inquiry(&inquiry, model_find(&model.nodes, node_id),
                                         model_find(&model.exports, export_id), json);
    strings_free(&inquiry.reasons);
    integers_free(&inquiry.refusing);
    return status;
}

spark_status cmd_why(spark_lab *lab, struct spark_request *request)
{
    TRY(snapshot_begin(lab));
    return snapshot_end(lab,
                        inquire(lab, request->operands[0], request->options, &request->answer));
}
