#include "plan/work.h"

#include "base/text.h"
#include "plan/processes.h"

enum {
    SEARCH_SECONDS = 10
};

void work_free(struct work *work)
{
    integers_free(&work->with_processes);
    integers_free(&work->with_scratch);
}

static void find_scratch(struct plan *plan, struct work *work, const char *scratch)
{
    struct files folders = fact_owners(plan, scratch, "! -uid 0 ! -empty");

    EACH (folder, &folders) {
        struct output found =
            fact_run(plan, SEARCH_SECONDS + 5, NULL,
                     WORDS("timeout", "-k2", plan_number(plan, SEARCH_SECONDS), "find",
                           plan_text(plan, "%s/%s", scratch, folder->name), "-xdev", "!", "-type",
                           "d", "-print", "-quit"));
        /* A folder that cannot be searched may hold anything. */
        if (found.status || found.length)
            PLAN_TRY(plan, integers_add(&work->with_scratch, folder->uid, plan->error));
    }
}

void observe_work(struct plan *plan, void *data)
{
    struct work *work = data;
    struct processes processes = fact_processes(plan);

    work_free(work);
    EACH (process, &processes) {
        /* A user's service manager outlasts the login, and is no work by itself. */
        if (is_one_of(process->program, "systemd|(sd-pam)"))
            continue;
        PLAN_TRY(plan, integers_add(&work->with_processes, process->uid, plan->error));
        PLAN_TRY(plan, integers_add(&work->with_processes, process->effective_uid, plan->error));
    }

    const char *scratch = work->scratch ? fact_local_folder(plan, work->scratch) : NULL;
    if (scratch)
        find_scratch(plan, work, scratch);
    integers_sort_unique(&work->with_processes);
    integers_sort_unique(&work->with_scratch);
}
