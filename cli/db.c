/* db backup, restore and check, and backup restore. */
#include "views.h"

void print_backup(const struct call *call, const json_t *answer)
{
    char *size = readable_value(json_object_get(answer, "bytes"), SPARK_SIZE);

    (void)call;
    put(stdout, "wrote ");
    put_verbatim(stdout, field_text(answer, "file"));
    put(stdout, " (%s)\n", size);
    print_labelled("removed ", json_object_get(answer, "removed"));
    free(size);
}

void print_restore(const struct call *call, const json_t *answer)
{
    bool is_dry_run = json_is_true(json_object_get(answer, "dry_run"));
    json_auto_t *differences =
        fold_hosts(call, json_object_get(answer, "differences"), NAMES("detail"));

    put(stdout, "%s the backup of ", is_dry_run ? "would restore" : "restored");
    put_text(stdout, field_text(answer, "made_at"));
    put(stdout, json_is_true(json_object_get(answer, "in_doubt"))
                    ? ", which may be out of date\n"
                    : "; no host has seen newer records\n");
    if (*field_text(answer, "replaced")) {
        put(stdout, "what was here is kept in ");
        put_text(stdout, field_text(answer, "replaced"));
        put(stdout, "\n");
    }
    if (json_array_size(json_object_get(answer, "lost"))) {
        put(stdout, "\nThe backup lacks these changes:\n");
        print_listing(COLUMNS({"time", "TIME", SPARK_TEXT}, {"actor", "ACTOR", SPARK_TEXT},
                              {"action", "ACTION", SPARK_TEXT}, {"subject", "SUBJECT", SPARK_TEXT},
                              {"detail", "DETAIL", SPARK_TEXT}),
                      json_object_get(answer, "lost"), &journal_folding);
    }
    if (json_array_size(differences)) {
        put(stdout, "\nIf these records count:\n");
        print_table(COLUMNS({"host", "HOSTS", SPARK_TEXT}, {"detail", "PEOPLE", SPARK_TEXT}),
                    differences);
    }
}

void print_recovery(const struct call *call, const json_t *answer)
{
    const json_t *controller = json_object_get(answer, "controller");

    if (json_is_object(controller))
        print_restore(call, controller);
    if (json_array_size(json_object_get(answer, "servers")))
        print_table(COLUMNS({"server", "SERVER", SPARK_TEXT}, {"result", "RESULT", SPARK_TEXT},
                            {"detail", "DETAIL", SPARK_TEXT}),
                    json_object_get(answer, "servers"));
}

void print_check(const struct call *call, const json_t *answer)
{
    const json_t *findings = json_object_get(answer, "findings");

    (void)call;
    if (json_array_size(findings))
        print_table(COLUMNS({"check", "CHECK", SPARK_TEXT}, {"detail", "FINDING", SPARK_TEXT}),
                    findings);
    else
        put(stdout, "%sok%s: the state's files are sound, and the records are consistent\n",
            paint(stdout, GREEN), paint(stdout, PLAIN));
}
