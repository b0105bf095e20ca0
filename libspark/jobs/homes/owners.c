/*
 * The step homes_reown takes IS-CONFINED MAPS-ACLS IDS TREE... IDS has pairs of a key and a new id:
 *
 *   user:UID         for owners, and for the entries of ACLs
 *   group:GID        for the entries of ACLs
 *   any:UID:GID      for the group of what has that owner and group
 *   closed:UID:GID   the same, only for folders with mode 0700
 */
#include "jobs/homes/owners.h"

#include <inttypes.h>

#include "jobs/homes/home_steps.h"

void describe_new_ids(const struct uid_change_rows *changes, struct buffer *ids)
{
    EACH (change, changes) {
        buffer_printf(ids, "user:%" PRId64 " %" PRId64 " ", change->old_uid, change->new_uid);
        buffer_printf(ids, "any:%" PRId64 ":%" PRId64 " %" PRId64 " ", change->old_uid,
                      change->old_gid, change->new_gid);
        /* A locked folder is root's, and its group tells whose it is. */
        buffer_printf(ids, "closed:0:%" PRId64 " %" PRId64 " ", change->old_uid, change->new_uid);
        /* If either group is not the person's own, others would lose or gain its rights. */
        if (change->old_gid == change->old_uid && change->new_gid == change->new_uid)
            buffer_printf(ids, "group:%" PRId64 " %" PRId64 " ", change->old_gid, change->new_gid);
    }
}

void plan_new_ids(struct plan *plan, const struct uid_change_rows *changes, const strings *trees,
                  bool maps_acls)
{
    AUTO_BUFFER(ids);

    describe_new_ids(changes, &ids);

    struct step *step = plan_step(plan, "re-own the files", "homes_reown",
                                  WORDS("0", maps_acls ? "1" : "0", plan_keep(plan, &ids)));
    EACH (tree, trees)
        step_add_words(plan, step, WORDS(*tree));
    step->seconds = HOME_SECONDS;
}

struct left_files {
    const char *home;
    int64_t uid;
    strings *warnings;
};

static const char *warn_of_links(struct plan *plan, const struct step *step, void *data)
{
    const struct left_files *left = data;
    int64_t count = reported_number(field_at(&step->answer, 0));

    if (step->outcome != STEP_DONE)
        return field_at(&step->answer, 0);
    if (count > 0)
        PLAN_TRY(plan,
                 strings_addf(left->warnings, plan->error,
                              "%" PRId64
                              " files in %s have hard links outside it, and keep uid %" PRId64,
                              count, left->home, left->uid));
    return NULL;
}

void plan_new_owner(struct plan *plan, const char *home, int64_t old_uid, int64_t new_uid,
                    strings *warnings)
{
    const char *ids = plan_text(plan, "user:%" PRId64 " %" PRId64, old_uid, new_uid);
    struct left_files *left = plan_allocate(plan, 1, sizeof(*left));

    if (!left)
        return;
    *left = (struct left_files){home, old_uid, warnings};

    struct step *step = plan_step(plan, plan_text(plan, "change the owner of %s", home),
                                  "homes_reown", WORDS("1", "1", ids, home));
    step->seconds = HOME_SECONDS;
    step->judge = warn_of_links;
    step->data = left;
}
