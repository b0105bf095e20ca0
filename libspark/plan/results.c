/* write_result() of templates/snapshots/library.pl writes these files. */
#include "plan/results.h"

#include "base/quote.h"
#include "steps/facts.h"

enum {
    LONGEST_TEXT = 4000
};

void results_free(struct results *results)
{
    EACH (result, results) {
        free(result->job);
        buffer_free(&result->problems);
        buffer_free(&result->notes);
    }
    free(results->items);
    *results = (struct results){0};
}

static int64_t time_of(const char *seconds)
{
    int64_t number = reported_number(seconds);

    return number > 0 && number <= UINT32_MAX ? number * 1000 : 0;
}

static void add_text(struct plan *plan, struct buffer *list, const char *text)
{
    if (list->length >= LONGEST_TEXT)
        return;
    buffer_add(list, list->length ? "; " : "");
    quote_terminal(list, plan_text(plan, "%.500s", without_octal_escapes(plan, text)));
    PLAN_TRY(plan, buffer_check(list, plan->error));
}

static void read_result(struct plan *plan, const char *text, struct result *result)
{
    struct pieces lines = plan_lines(plan, text);

    EACH (line, &lines) {
        struct pieces columns = plan_columns(plan, *line, '\t');
        const char *key = piece_at(columns, 0);
        if (streq(key, "tried"))
            result->tried_at = time_of(piece_at(columns, 1));
        else if (streq(key, "good"))
            result->good_at = time_of(piece_at(columns, 1));
        else
            add_text(plan, streq(key, "note") ? &result->notes : &result->problems,
                     piece_at(columns, 1));
    }
}

void observe_results(struct plan *plan, struct results *results)
{
    (void)plan_group(plan, "results", NULL);

    struct files files = fact_folder(plan, LOOK_TEXT, HOST_STATE "/results");
    results->are_known = !plan_is_waiting(plan) && plan_is_sound(plan);
    EACH (file, &files) {
        if (file->name[strspn(file->name, "abcdefghijklmnopqrstuvwxyz")])
            continue;
        PLAN_TRY(plan, vector_add(results, plan->error, (struct result){0}));
        if (plan->status != SPARK_OK)
            return;

        struct result *result = &results->items[results->count - 1];
        result->job = strdup(file->name);
        PLAN_TRY(plan, result->job ? SPARK_OK : fail_memory(plan->error));
        read_result(plan, file->text, result);
    }
}
