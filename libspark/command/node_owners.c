/* Who has a node: its owners, its pools again, or in quarantine nobody. */
#include "apply/local_accounts.h"
#include "command/command.h"
#include "policy/node_state.h"
#include "store/facts.h"
#include "store/lookup.h"
#include "store/users.h"

static spark_status check_owner(spark_lab *lab, int64_t node_id, int64_t user_id, bool sudo)
{
    AUTO(user_row, user);
    AUTO(owner_facts_row, facts);
    AUTO_STRINGS(accounts);
    AUTO_BUFFER(admins);

    TRY(db_user(lab, user_id, &user));
    if (user.removed)
        return lab_fail(lab, NOT_APPLICABLE, "%s is removed; `sparklab user add` brings them back",
                        user.login);
    TRY(db_owner_facts(lab, node_id, user_id, &facts));
    TRY(unaccepted_accounts(lab, node_id, &accounts));
    EACH (login, &accounts)
        if (!streq(*login, user.login))
            buffer_add_item(&admins, ", ", *login);
    TRY(buffer_check(&admins, &lab->error));
    facts.admins = admins.data;
    switch (node_refuses_owner(&facts, sudo)) {
    case OTHER_USER_HAD_ROOT:
        return lab_fail(
            lab, UNSAFE,
            "%s has had root on %s, so it gets no other owner until it has a new system:"
            " release it and run `sparklab node reimage`, or reinstall it and enroll it"
            " with --reinstalled",
            facts.root_holder, facts.node);
    case HAS_UNKNOWN_ADMINS:
        return lab_fail(lab, UNSAFE,
                        "the local accounts %s can become root on %s, and so act as its owner; take"
                        " their privileges away and run `sparklab apply`, or trust them with"
                        " `sparklab node set %s --accept-admins`",
                        facts.admins, facts.node, facts.node);
    case IS_ALSO_SERVER:
        return lab_fail(lab, UNSAFE,
                        "%s is also the server %s, so root there would reach everyone's files",
                        facts.node, facts.server);
    case MAY_OWN:
        break;
    }
    return SPARK_OK;
}

spark_status node_assign(spark_lab *lab, int64_t node_id, const integers *user_ids, bool sudo,
                         int64_t ends_at)
{
    AUTO(node_assignment_rows, present);

    EACH (user, user_ids)
        TRY(check_owner(lab, node_id, *user, sudo));
    TRY(db_node_assignments(lab, node_id, &present));
    EACH (owner, &present)
        if (!integers_contain(user_ids, owner->user_id))
            TRY(db_assignments_close(lab, node_id, owner->user_id));
    EACH (user, user_ids)
        TRY(assignment_open(lab, node_id, *user, sudo, ends_at));
    return SPARK_OK;
}

spark_status node_take_if_free(spark_lab *lab, int64_t node_id, const integers *user_ids,
                               int64_t ends_at)
{
    AUTO(node_assignment_rows, present);

    TRY(db_node_assignments(lab, node_id, &present));
    bool sudo = present.count;
    EACH (owner, &present) {
        if (!integers_contain(user_ids, owner->user_id))
            return lab_fail(lab, IN_USE,
                            "%s is assigned to %s; `sparklab node assign` hands it over",
                            owner->node, owner->login);
        sudo &= owner->sudo;
    }
    return node_assign(lab, node_id, user_ids, sudo, ends_at);
}

spark_status cmd_node_assign(spark_lab *lab, struct spark_request *request)
{
    bool sudo = option_flag(request->options, "sudo");
    AUTO_INTEGERS(nodes);
    AUTO_INTEGERS(users);
    int64_t ends_at;

    TRY(option_until(lab, request->options, &ends_at));
    TRY(find_nodes(lab, request->operands[0], &nodes));
    TRY(find_users(lab, request->operands + 1, &users));
    EACH (user, &users) {
        TRY(refuse_if_gone(lab, *user));
        TRY(check_until(lab, ends_at, *user, 0));
    }
    EACH (node, &nodes)
        TRY(node_assign(lab, *node, &users, sudo, ends_at));
    EACH (user, &users)
        TRY(warn_if_shut_out(lab, *user));
    if (users.count > 1)
        lab_warn(
            lab,
            "a team's node is not squashed to one uid: root there%s can act as any of its owners, in their homes and in every export granted to one of them",
            sudo ? ", which each owner now has," : "");
    return SPARK_OK;
}

spark_status cmd_node_release(spark_lab *lab, struct spark_request *request)
{
    AUTO_INTEGERS(nodes);

    TRY(find_nodes(lab, request->operands[0], &nodes));
    /* Taking access away is never refused for what it leaves behind. */
    request->effects.must_go_through = true;
    EACH (node, &nodes)
        TRY(db_assignments_close(lab, *node, 0));
    return SPARK_OK;
}

static spark_status set_quarantined(spark_lab *lab, const char *hosts, bool quarantined)
{
    AUTO_INTEGERS(nodes);

    TRY(find_nodes(lab, hosts, &nodes));
    EACH (node, &nodes)
        TRY(db_node_set_quarantined(lab, *node, quarantined,
                                    quarantined ? "node.quarantine" : "node.resume"));
    return SPARK_OK;
}

spark_status cmd_node_quarantine(spark_lab *lab, struct spark_request *request)
{
    return set_quarantined(lab, request->operands[0], true);
}

spark_status cmd_node_resume(spark_lab *lab, struct spark_request *request)
{
    return set_quarantined(lab, request->operands[0], false);
}
