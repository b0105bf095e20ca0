#include <stdint.h>
#include <time.h>

#include "brief.h"
#include "views.h"

enum {
    FOLDERS_SHOWN = 5,
    NAMES_WIDTH = 44,
};

/* Prints " (ada,bob)" after a count. */
static void print_names(const struct call *call, const json_t *names)
{
    char *list = brief_list(names, call->verbose ? SIZE_MAX : NAMES_WIDTH);

    if (*list) {
        put(stdout, " (");
        put_text(stdout, list);
        put(stdout, ")");
    }
    free(list);
}

static void print_counts(const struct call *call, const json_t *status, const char *key)
{
    const json_t *names = json_object_get(json_object_get(status, "names"), key);
    const char *separator = "";
    const char *state;
    json_t *count;

    put(stdout, "%-10s", key);
    json_object_foreach (json_object_get(status, key), state, count) {
        put(stdout, "%s%" JSON_INTEGER_FORMAT " %s", separator, json_integer_value(count), state);
        print_names(call, json_object_get(names, state));
        separator = ", ";
    }
    if (!*separator) {
        put(stdout, "%" JSON_INTEGER_FORMAT, field_integer(status, key));
        print_names(call, names);
    }
    put(stdout, "\n");
}

/* Prints "LEAD 3 hours ago", or `never` for a time that is missing. */
static void print_age(const char *lead, const char *text, const char *never)
{
    struct tm parts = {0};

    if (!strptime(text, "%Y-%m-%dT%H:%M:%SZ", &parts)) {
        put(stdout, "%s", never);
        return;
    }

    long long minutes = (time(NULL) - timegm(&parts)) / 60;
    if (minutes < 2)
        put(stdout, "%s just now", lead);
    else if (minutes < 120)
        put(stdout, "%s %lld minutes ago", lead, minutes);
    else if (minutes / 60 < 48)
        put(stdout, "%s %lld hours ago", lead, minutes / 60);
    else
        put(stdout, "%s %lld days ago", lead, minutes / 60 / 24);
}

static void print_storage(const json_t *servers)
{
    EACH_JSON (server, servers) {
        char *size = readable_value(json_object_get(server, "size_bytes"), SPARK_SIZE);
        char *room = readable_value(json_object_get(server, "free_bytes"), SPARK_SIZE);
        put(stdout, "%-10s%s: ", server_index ? "" : "storage", field_text(server, "server"));
        if (!*field_text(server, "backend"))
            put(stdout, "kind not detected yet");
        put(stdout, "%s", field_text(server, "backend"));
        if (*field_text(server, "backend") && *field_text(server, "transport"))
            put(stdout, " over %s", field_text(server, "transport"));
        put(stdout, ", sec=%s", field_text(server, "security"));
        if (strcmp(field_text(server, "security"), "sys") == 0)
            put(stdout, " (trusts addresses)");
        EACH_JSON (name, json_object_get(server, "exports_with_sys"))
            put(stdout, "%s%s", name_index ? " and " : " but sys for ", json_string_value(name));
        if (field_integer(server, "size_bytes") > 0)
            put(stdout, ", %s of %s free (%.0f%%)", room, size,
                100 * (double)field_integer(server, "free_bytes") /
                    (double)field_integer(server, "size_bytes"));
        put(stdout, "\n");
        free(size);
        free(room);
    }
}

/* Of several servers, the one that is furthest behind counts. NULL if the job is off. */
static const char *oldest_success(const json_t *jobs, const char *name)
{
    const char *oldest = NULL;

    EACH_JSON (job, jobs)
        if (is(field_text(job, "job"), name) && !is(field_text(job, "state"), "off") &&
            (!oldest || strcmp(field_text(job, "good_at"), oldest) < 0))
            oldest = field_text(job, "good_at");
    return oldest;
}

static void print_jobs(const json_t *jobs)
{
    const char *snapshot = oldest_success(jobs, "snapshot");
    const char *backup = oldest_success(jobs, "backup");
    const char *check = oldest_success(jobs, "check");

    if (!json_array_size(jobs))
        return;
    put(stdout, "%-10s", "snapshots");
    print_age("taken", snapshot ? snapshot : "", snapshot ? "none yet" : "off");
    put(stdout, "\n%-10s", "backup");
    print_age("made", backup ? backup : "",
              backup ? "none yet" : "the lab has no backup; set one up with `sparklab backup set`");
    if (check)
        print_age(", checked", check, ", not checked yet");
    put(stdout, "\n");
}

static void print_full_folders(const struct call *call, const json_t *folders)
{
    size_t count = json_array_size(folders);
    size_t shown = call->verbose || count < FOLDERS_SHOWN ? count : FOLDERS_SHOWN;

    for (size_t i = 0; i < shown; i++) {
        const json_t *folder = json_array_get(folders, i);
        put(stdout, "%s%s %s %" JSON_INTEGER_FORMAT "%%", i ? ", " : "full      ",
            field_text(folder, "kind"), field_text(folder, "name"),
            field_integer(folder, "percent"));
    }
    if (count > shown)
        put(stdout, " and %zu more", count - shown);
    put(stdout, "%s", count ? "\n" : "");
}

static void print_terms(const json_t *terms)
{
    EACH_JSON (term, terms) {
        const char *state = field_text(term, "state");
        bool is_upcoming = is(state, "upcoming");
        put(stdout, "%-10s", term_index ? "" : "terms");
        put_text(stdout, field_text(term, "name"));
        put(stdout, ": %s, %s ", state,
            is_upcoming            ? "from"
            : is(state, "running") ? "until"
                                   : "at");
        put_text(stdout, field_text(term, is_upcoming ? "starts_at" : "ends_at"));
        put(stdout, "%s\n", is(state, "ended") ? ", not closed yet" : "");
    }
}

static void print_ending(const struct call *call, const json_t *ending)
{
    EACH_JSON (kind, ending) {
        bool are_several = field_integer(kind, "count") > 1;
        put(stdout, "%-10s%" JSON_INTEGER_FORMAT " %s%s within a week", kind_index ? "" : "ending",
            field_integer(kind, "count"), field_text(kind, "what"), are_several ? "s" : "");
        print_names(call, json_object_get(kind, "names"));
        put(stdout, are_several ? ", the first at " : ", at ");
        put_text(stdout, field_text(kind, "first_at"));
        put(stdout, "\n");
    }
}

static void print_checks(const json_t *status)
{
    const json_t *doctor = json_object_get(status, "doctor");
    const json_t *bench = json_object_get(status, "bench");
    const char *outcome = json_is_true(json_object_get(bench, "passed")) ? "passed" : "failed";

    put(stdout, "%-10s", "audit");
    print_age("collected", field_text(status, "collected_at"), "nothing collected yet");
    put(stdout, "\n%-10s", "doctor");
    print_age("ran", field_text(doctor, "ran_at"), "has not run");
    if (json_is_object(doctor))
        put(stdout,
            ": %" JSON_INTEGER_FORMAT " ok, %" JSON_INTEGER_FORMAT " warn, %" JSON_INTEGER_FORMAT
            " fail",
            field_integer(doctor, "ok"), field_integer(doctor, "warn"),
            field_integer(doctor, "fail"));
    put(stdout, "\n%-10s", "bench");
    print_age(json_is_true(json_object_get(bench, "judged")) ? outcome : "ran unjudged",
              field_text(bench, "started_at"), "has not run");
    put(stdout, "\n");
}

void print_status(const struct call *call, const json_t *status)
{
    static const char *const counted[] = {"servers", "nodes", "users", "groups", "exports"};
    json_auto_t *pending =
        fold_hosts(call, json_object_get(status, "pending"), NAMES("kind", "detail"));

    put(stdout, "%-10s%s", "identity", field_text(status, "identity"));
    if (!is(field_text(status, "identity"), "local"))
        print_age(", read", field_text(status, "synced_at"), ", not read yet");
    put(stdout, "\n");
    for (size_t i = 0; i < sizeof(counted) / sizeof(counted[0]); i++)
        print_counts(call, status, counted[i]);
    print_storage(json_object_get(status, "storage"));
    print_full_folders(call, json_object_get(status, "full_folders"));
    print_jobs(json_object_get(status, "jobs"));
    print_terms(json_object_get(status, "terms"));
    print_ending(call, json_object_get(status, "ending"));
    print_checks(status);
    put(stdout, json_array_size(pending) ? "\n" : "\nno host is pending\n");
    EACH_JSON (item, pending)
        print_outcome(item, widest_host(pending));
    print_findings(call, json_object_get(status, "findings"), "fail", false);
    print_findings(call, json_object_get(status, "findings"), "warn", false);
    print_labelled("warning: ", json_object_get(status, "warnings"));
}
