/* Who has a node: its owners, its pools again, or in quarantine nobody. */
#include "command/command.h"
#include "command/node.h"
#include "store/common.h"

static spark_status check_owner(spark_lab *lab, int64_t node_id, int64_t user_id)
{
    TRY(fail_if(
        lab, SPARK_INVALID,
        "SELECT login || ' is removed; `sparklab user add` brings them back' FROM users WHERE id = ? AND removed",
        user_id));
    return fail_if(
        lab, SPARK_REFUSED,
        "SELECT format('%s has had root on %s, so it gets no other owner until it has a new system:"
        " release it and run `sparklab node reimage`, or reinstall it and enroll it with --reinstalled', " USER_LOGIN
        ", " NODE_NAME ") FROM root_holders"
        " WHERE node_id = ?1 AND NOT EXISTS (SELECT 1 FROM root_holders WHERE node_id = ?1 AND user_id = ?2)",
        node_id, user_id);
}

spark_status node_assign(spark_lab *lab, int64_t node_id, const integers *user_ids, bool sudo,
                         int64_t ends_at)
{
    AUTO_INTEGERS(present);

    EACH (user, user_ids)
        TRY(check_owner(lab, node_id, *user));
    /* Root there reaches the owners' files, whatever keeps the other local accounts out. */
    EACH (user, user_ids)
        TRY(fail_if(
            lab, SPARK_REFUSED,
            "SELECT format('the local accounts %s can become root on %s, and so act as its owner;"
            " take their privileges away and run `sparklab apply`, or trust them with"
            " `sparklab node set %s --accept-admins`', group_concat(login, ', '), name, name)"
            " FROM unaccepted_accounts JOIN hosts h ON h.id = host_id WHERE host_id = ?1"
            " AND login != (SELECT login FROM users WHERE id = ?2) AND NOT EXISTS"
            " (SELECT 1 FROM assignments WHERE node_id = ?1 AND user_id = ?2 AND " OPEN ")"
            " GROUP BY host_id",
            node_id, *user));
    if (sudo)
        TRY(fail_if(
            lab, SPARK_REFUSED,
            "SELECT format('%s is also the server %s, so root there would reach everyone''s files', n.name, s.name)"
            " FROM current_nodes n JOIN current_servers s USING (machine) WHERE n.id = ?",
            node_id));
    TRY(db_integers(lab, &present, "SELECT user_id FROM assignments WHERE node_id = ? AND " OPEN,
                    node_id));
    EACH (user, &present)
        if (!integers_contain(user_ids, *user))
            TRY(assignments_close(lab, node_id, *user));
    EACH (user, user_ids)
        TRY(assignment_open(lab, node_id, *user, sudo, ends_at));
    return SPARK_OK;
}

spark_status node_take_if_free(spark_lab *lab, int64_t node_id, const integers *user_ids,
                               int64_t ends_at)
{
    AUTO_INTEGERS(present);
    int64_t sudo;

    TRY(db_integers(lab, &present, "SELECT user_id FROM assignments WHERE node_id = ? AND " OPEN,
                    node_id));
    EACH (user, &present)
        if (!integers_contain(user_ids, *user))
            TRY(fail_if(
                lab, SPARK_REFUSED,
                "SELECT format('%s is assigned to %s; `sparklab node assign` hands it over', name,"
                " (SELECT login FROM users WHERE id = ?)) FROM hosts WHERE id = ?",
                *user, node_id));
    TRY(db_integer(lab, &sudo, "SELECT min(sudo) FROM assignments WHERE node_id = ? AND " OPEN,
                   node_id));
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
    lab->effects.must_go_through = true;
    EACH (node, &nodes)
        TRY(assignments_close(lab, *node, 0));
    return SPARK_OK;
}

static spark_status set_quarantined(spark_lab *lab, const char *hosts, bool quarantined)
{
    AUTO_INTEGERS(nodes);

    TRY(find_nodes(lab, hosts, &nodes));
    EACH (node, &nodes)
        TRY(db_record(lab, quarantined ? "node.quarantine" : "node.resume",
                      "UPDATE nodes SET quarantined = ?2 WHERE id = ?1 AND quarantined != ?2"
                      " RETURNING (SELECT name FROM hosts WHERE id = ?1), ''",
                      *node, quarantined));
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
