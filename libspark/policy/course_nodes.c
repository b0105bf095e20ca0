#include "policy/course_nodes.h"

#include "base/text.h"

bool node_is_free_for(const struct course_node_row *node, int64_t user_id, bool sudo)
{
    /* Root on a node reaches the files of its next user, and on a server those of everyone. */
    return is_one_of(node->state, "new|ready|needs-reimage") && !node->has_owner &&
           (!node->root_holder || node->root_holder == user_id) && !(sudo && node->is_server);
}

struct course_node_row *node_choose_for(const struct course_node_rows *nodes, int64_t user_id,
                                        bool sudo, bool only_own)
{
    /* A node stops being shared once it has an owner, even one whose term has yet to begin. */
    EACH (node, nodes)
        if (node_is_free_for(node, user_id, sudo) && !node->serves_others_before_term &&
            (!only_own || node->last_owner == user_id))
            return node;
    return NULL;
}
