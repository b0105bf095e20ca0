/* The course of a run on one host: observe, plan, execute, and after a failure once more. */
#pragma once

#include "steps/plan.h"

/*
 * Takes the answers that the steps of `plan->request` have got, and puts the next steps there. With
 * none, the run is over. The answers stop after the first step that is late, or that fails and may
 * not. `plan->is_executing` tells steps that change the host from facts.
 */
spark_status plan_advance(struct plan *plan);
/* Instead, when another run has changed the host since it was observed. */
spark_status plan_start_over(struct plan *plan);
