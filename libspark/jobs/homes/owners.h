/* Steps that give files, and the entries of their ACLs, new ids. */
#pragma once

#include "steps/plan.h"
#include "store/homes.sql.h"

/* Appends the IDS of the step homes_reown. Of two changes from one uid, the later in the list
 * counts. */
void describe_new_ids(const struct uid_change_rows *changes, struct buffer *ids);
/* Everywhere in these trees. With `maps_acls`, the host needs the package perl. */
void plan_new_ids(struct plan *plan, const struct uid_change_rows *changes, const strings *trees,
                  bool maps_acls);
/*
 * For a uid that may be someone else's outside this home. So the walk stays on the home's
 * filesystem, and leaves files that also have a name elsewhere, of which it adds a warning.
 */
void plan_new_owner(struct plan *plan, const char *home, int64_t old_uid, int64_t new_uid,
                    strings *warnings);
