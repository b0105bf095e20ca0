/* Compares restored records with what the hosts have. */
#include <inttypes.h>

#include "apply/desired.h"
#include "apply/execution.h"
#include "apply/model.h"
#include "jobs/recovery/recovery.h"
#include "plan/realm.h"
#include "steps/facts.h"

/* Which records a host has last seen, and whom it lets in by them. */
struct host_report {
    const struct host *host;
    bool has_stamp;
    struct pieces stamp;
    struct host_access access;
    struct keys_in_force keys;
};

typedef VECTOR(struct host_report) host_reports;

static void host_reports_free(host_reports *reports)
{
    EACH (report, reports)
        host_access_free(&report->access);
    free(reports->items);
}

/* Of each line that starts so, the columns at two positions. */
static void list_columns(struct plan *plan, const char *path, const char *start, size_t first,
                         size_t second, strings *list)
{
    struct pieces lines = plan_lines(plan, fact_file(plan, path).text);

    for (const char **line = lines.items; *line; line++) {
        if (**line == '#' || !after_prefix(*line, start))
            continue;
        struct pieces columns = plan_columns(plan, *line, ':');
        PLAN_TRY(plan, strings_addf(list, plan->error, "%s:%s", piece_at(columns, first),
                                    piece_at(columns, second)));
    }
    strings_sort_unique(list);
}

static void list_roots(struct plan *plan, strings *list)
{
    struct pieces lines = plan_lines(plan, fact_file(plan, "/etc/sudoers.d/sparklab-owners").text);

    for (const char **line = lines.items; *line; line++)
        if (**line == '"')
            PLAN_TRY(plan,
                     strings_add(list, piece_at(plan_columns(plan, *line, '"'), 1), plan->error));
    strings_sort_unique(list);
}

static void list_homes(struct plan *plan, const char *folder, strings *list)
{
    struct files homes = fact_folder(plan, LOOK_ENTRY, folder);

    EACH (home, &homes)
        if (S_ISDIR(home->mode))
            PLAN_TRY(plan,
                     strings_addf(list, plan->error, "%" PRId64 ":%" PRId64, home->uid, home->gid));
    strings_sort_unique(list);
}

static void plan_report(struct plan *plan, void *data)
{
    struct host_report *report = data;
    const struct host *host = report->host;
    struct host_access *access = &report->access;
    struct file stamp =
        fact_file(plan, host->is_server ? HOST_STATE "/stamp.server" : HOST_STATE "/stamp.node");

    report->has_stamp = S_ISREG(stamp.mode);
    report->stamp = plan_words(plan, stamp.text, " \n");
    host_access_free(access);
    list_columns(plan, "/var/lib/extrausers/group", "lab-", 2, 3, &access->groups);
    if (host->is_server) {
        list_columns(plan, "/var/lib/extrausers/passwd", "", 2, 0, &access->accounts);
        if (((const struct server *)host)->has_own_realm)
            report->keys = fact_keys_in_force(plan);
        list_homes(plan, ((const struct server *)host)->homes, &access->homes);
    } else {
        list_roots(plan, &access->roots);
    }
}

static spark_status take_silence(spark_lab *lab, const struct host *host, const char *cause,
                                 struct hosts_seen *seen)
{
    if (host->is_server && seen->servers_may_be_lost) {
        lab_note(lab, "%s seems lost (%s); what was changed since its last backup is undone",
                 host->name, cause);
        return SPARK_OK;
    }
    lab_warn(lab, "%s did not say which records it has seen: %s", host->name, cause);
    seen->ids_unknown |= host->is_server;
    if (!host->is_server && ((const struct node *)host)->owners.count)
        TRY(integers_add(&seen->differences.taken, host->id, &lab->error));
    return strings_add(&seen->silent, host->name, &lab->error);
}

/* A server with a fresh system has lost its stamp, but its homes still show which uids are used. */
static spark_status take_stampless(spark_lab *lab, const struct host_report *report,
                                   struct hosts_seen *seen)
{
    if (report->host->applied_generation <= 0)
        return SPARK_OK;
    EACH (home, &report->access.homes)
        stamp_raise(&seen->highest, &(struct stamp){.numbers[STAMP_ID] = home_uid(*home)});
    return take_silence(lab, report->host, "its stamp is gone", seen);
}

static bool read_stamp(const struct host_report *report, const char *lab_id, struct stamp *stamp)
{
    for (size_t i = 0; i < stamp_length(report->host); i++)
        if ((stamp->numbers[i] = reported_number(piece_at(report->stamp, i + 1))) < 0)
            return false;
    return streq(piece_at(report->stamp, 0), lab_id);
}

static spark_status take_answer(spark_lab *lab, const struct model *model, const struct stamp *own,
                                const struct execution *run, struct hosts_seen *seen)
{
    const struct host *host = run->host;
    const struct host_report *report = run->talk.plan.data;
    struct stamp stamp = {0};

    if (run->failure)
        return take_silence(lab, host, buffer_text(&run->detail), seen);
    if (!report->has_stamp)
        return take_stampless(lab, report, seen);
    if (!read_stamp(report, model->lab_id, &stamp))
        return take_silence(lab, host, "its stamp is not this lab's", seen);
    if (!stamp_is_credible(host, &stamp, own))
        return take_silence(lab, host, "its stamp cannot be true", seen);
    stamp_raise(&seen->highest, &stamp);
    if (!stamp_is_ahead(&stamp, own))
        return SPARK_OK;
    TRY(strings_add(&seen->ahead, host->name, &lab->error));
    return differences_add(&seen->differences, model, host, &report->access, &lab->error);
}

/* 0 if the server does not say. Its KDC has two bytes for it. */
static int64_t version_of(const struct keys_in_force *keys, const char *instance)
{
    int64_t version = 0;

    for (size_t i = 0; i < keys->versions.count; i += 2)
        if (streq(keys->versions.items[i], instance))
            version = reported_number(piece_at(keys->versions, i + 1));
    return version <= UINT16_MAX ? version : 0;
}

/* Some server must take a node's keys, and none refuse them. */
static spark_status take_keys(spark_lab *lab, const struct model *model, const executions *runs,
                              struct keys_seen *seen)
{
    EACH (node, &model->nodes) {
        size_t asked = 0, taking = 0;
        struct node_keys newest = {node->host.id, node->key_version};
        AUTO_BUFFER(instance);
        realm_instance(node, &instance);
        EACH (run, runs) {
            const struct host_report *report = (*run)->talk.plan.data;
            if ((*run)->failure || !report->keys.has_mapping)
                continue;
            asked++;
            EACH (known, &report->keys.instances)
                taking += streq(*known, buffer_text(&instance));

            int64_t version = version_of(&report->keys, buffer_text(&instance));
            newest.version = version > newest.version ? version : newest.version;
        }
        if (newest.version > node->key_version)
            TRY(vector_add(&seen->newer, &lab->error, newest));
        if (!asked || taking != asked)
            TRY(integers_add(&seen->void_nodes, node->host.id, &lab->error));
    }
    EACH (run, runs) {
        const struct host_report *report = (*run)->talk.plan.data;
        if ((*run)->failure || report->keys.version <= seen->version)
            continue;
        seen->version = report->keys.version;
        seen->keeps_previous = report->keys.keeps_previous;
    }
    return SPARK_OK;
}

static spark_status add_host(spark_lab *lab, host_reports *reports, const struct host *host)
{
    return host->enrolled ? vector_add(reports, &lab->error, (struct host_report){.host = host})
                          : SPARK_OK;
}

spark_status compare_with_hosts(spark_lab *lab, struct hosts_seen *seen)
{
    struct stamp own;
    AUTO(model, model);
    CLEANUP(host_reports_free) host_reports reports = {0};
    AUTO_EXECUTIONS(runs);

    if (!(seen->differences.list = json_array()))
        return fail_memory(&lab->error);
    TRY(stamp_of_records(lab, &own));
    TRY(model_load_now(lab, &model));
    EACH (server, &model.servers)
        TRY(add_host(lab, &reports, &server->host));
    EACH (node, &model.nodes)
        TRY(add_host(lab, &reports, &node->host));
    EACH (report, &reports)
        TRY(executions_add(lab, &runs, report->host, plan_report, report, NULL));
    TRY(executions_run(lab, "asking the hosts", &runs));
    if (!runs.count)
        lab_note(lab, "these records have no enrolled host, so none was asked what it has seen");
    EACH (run, &runs)
        TRY(take_answer(lab, &model, &own, *run, seen));
    return take_keys(lab, &model, &runs, &seen->keys);
}
