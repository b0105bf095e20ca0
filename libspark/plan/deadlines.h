/* The deadlines that a server keeps by its own clock. templates/deadlines/timer.pl has the design.
 */
#pragma once

#include "base/json.h"
#include "plan/input.h"
#include "steps/plan.h"
#include "steps/wanted.h"

void want_deadlines(struct wanted *wanted, const struct model *model, const struct server *server,
                    const struct deadline_rows *deadlines);
/* With `may_change`, once the courses' folders are there. Without, it only asks ahead. */
void plan_deadlines(struct plan *plan, const struct wanted *wanted, bool may_change);
/* What has been collected stays. */
void plan_no_deadlines(struct plan *plan, const struct wanted *wanted);

/* The first time, in seconds, for which a course's hand-ins have yet to be collected, or 0. */
int64_t fact_next_deadline(struct plan *plan, const struct wanted *wanted, const char *course_path);
/* What the server has for a deadline, for the caller to free. It may be NULL. */
json_t *fact_collected(struct plan *plan, const char *course_path, const char *name);
/* The fields of `deadline show` in that, or NULL if the server does not know this time. */
json_t *collected_from(const json_t *collected, int64_t user_id, int64_t due_at);
