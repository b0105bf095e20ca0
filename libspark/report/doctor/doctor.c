/* Runs every check, keeps the findings, and reports them. */
#include "report/doctor/doctor.h"
#include "apply/model.h"
#include "base/hostlist.h"
#include "report/commands.h"
#include "store/lookup.h"

enum {
    SERVERS = 1,
    NODES = 2,
    ALL_HOSTS = SERVERS | NODES,
    WITHOUT_SSH = 4,  /* it needs no answer from the host */
    WITH_SERVERS = 8, /* it needs a server that the node mounts from */
    WITH_LINKS = 16,  /* it needs storage links that work */
    WITH_RDMA = 32,
};

/* A check may leave a fault to one that stands before it. */
static const struct host_check {
    const char *name;
    unsigned scope;
    check_fn *run;
} checks[] = {
    {"ssh", ALL_HOSTS | WITHOUT_SSH, check_ssh},
    {"applied", ALL_HOSTS, check_applied},
    {"clock", ALL_HOSTS, check_clock},
    {"uids", ALL_HOSTS, check_uids},
    {"keytab", ALL_HOSTS, check_keytab},
    {"clones", ALL_HOSTS, check_clones},
    {"admins", NODES, check_admins},
    {"logins", NODES, check_logins},
    {"link", ALL_HOSTS | WITH_LINKS, check_link},
    {"link-speed", ALL_HOSTS | WITH_LINKS, check_link_speed},
    {"mtu", SERVERS | WITH_LINKS, check_mtu},
    {"mtu", NODES | WITH_SERVERS | WITH_LINKS, check_mtu},
    {"rdma", ALL_HOSTS | WITH_LINKS | WITH_RDMA, check_rdma},
    {"pfc", ALL_HOSTS | WITH_LINKS | WITH_RDMA, check_pfc},
    {"ecn", ALL_HOSTS | WITH_LINKS | WITH_RDMA, check_ecn},
    {"dscp", ALL_HOSTS | WITH_LINKS | WITH_RDMA, check_dscp},
    {"pcie", ALL_HOSTS | WITH_LINKS, check_pcie},
    {"numa", NODES | WITH_LINKS, check_numa},
    {"nfs", SERVERS | WITHOUT_SSH, check_nfs},
    {"security", SERVERS | WITHOUT_SSH, check_security},
    {"rdma-listener", SERVERS, check_rdma_listener},
    {"threads", SERVERS, check_threads},
    {"space", SERVERS, check_space},
    {"quotas", SERVERS, check_quotas},
    {"snapshots", SERVERS, check_snapshots},
    {"backup", SERVERS, check_backup},
    {"deadlines", SERVERS, check_deadlines},
    {"foreign-exports", SERVERS, check_foreign_exports},
    {"balance", SERVERS | WITHOUT_SSH, check_balance},
    {"reach", NODES | WITH_SERVERS, check_reach},
    {"path-mtu", NODES | WITH_SERVERS, check_path_mtu},
    {"fstab", NODES, check_fstab},
    {"tickets", ALL_HOSTS, check_tickets},
    {"mounts", NODES, check_mounts},
    {"transport", NODES | WITH_SERVERS, check_transport},
    {"gds", NODES, check_gds},
    {"cufile", NODES, check_cufile},
};

static void doctor_free(struct doctor *doctor)
{
    lab_facts_free(&doctor->hosts);
    model_free(&doctor->model);
    EACH (finding, &doctor->findings)
        buffer_free(&finding->detail);
    free(doctor->findings.items);
}

static void run_check(struct doctor *doctor, const struct host_check *wanted,
                      const struct host_facts *facts)
{
    const struct check check = {doctor, doctor->lab, &doctor->model, wanted->name, facts};

    if (!(wanted->scope & (facts->server ? SERVERS : NODES)))
        return;
    if (facts->failure && !(wanted->scope & WITHOUT_SSH))
        mark_skip(&check, facts->host->enrolled ? "it does not answer" : "it is not enrolled");
    else if (wanted->scope & WITH_SERVERS && !facts->routes.count)
        mark_skip(&check, "it has no server to mount from");
    else if (wanted->scope & WITH_RDMA && !wants_rdma(&doctor->model, facts))
        mark_skip(&check, "it is set to use TCP");
    else if (wanted->scope & WITH_LINKS && !facts->links.count)
        mark_skip(&check, "it has no storage address");
    else if (wanted->scope & WITH_LINKS && failed_check(doctor, facts->host, "link"))
        mark_skip(&check, "it fails the check link");
    else
        wanted->run(&check);
}

/* For `status`. A server that has failed would only cost a second timeout. */
static spark_status note_usage(const struct doctor *doctor)
{
    AUTO(usage_report, usage);

    EACH (facts, &doctor->hosts)
        if (facts->server && (facts->failure || failed_check(doctor, facts->host, "space|quotas")))
            return SPARK_OK;
    if (!doctor->model.servers.count)
        return SPARK_OK;
    TRY(usage_measure(doctor->lab, &doctor->model, &usage));
    return observations_keep(doctor->lab, observe_usage(doctor->lab, &usage));
}

static spark_status list_findings(const struct doctor *doctor, const struct host *host,
                                  json_t *rows, strings *failing)
{
    struct error *error = &doctor->lab->error;
    const char *name = host ? host->name : "controller";
    const char *kind = host && host->is_server ? "server" : "node";

    EACH (finding, &doctor->findings) {
        if (finding->host != host)
            continue;
        json_t *row =
            json_pack("{ss ss ss ss so ss}", "host", name, "kind", host ? kind : name, "check",
                      finding->check, "status", grade_text(finding->grade), "detail",
                      json_text(buffer_text(&finding->detail)), "fix", finding->fix);
        TRY(json_push(rows, row, error));
        if (finding->grade == GRADE_FAIL)
            TRY(strings_add(failing, name, error));
    }
    return SPARK_OK;
}

static spark_status report(const struct doctor *doctor, char **json)
{
    json_auto_t *rows = json_array();
    AUTO_STRINGS(failing);
    AUTO_BUFFER(folded);

    TRY(list_findings(doctor, NULL, rows, &failing));
    EACH (facts, &doctor->hosts)
        TRY(list_findings(doctor, facts->host, rows, &failing));
    TRY(json_give(rows, json, &doctor->lab->error));
    if (!failing.count)
        return SPARK_OK;

    size_t count = failing.count;
    strings_sort_unique(&failing);
    hostlist_fold(&failing, &folded);
    return lab_fail(doctor->lab, CHECK_FAILED, "%zu %s failed, on %s", count,
                    count == 1 ? "check" : "checks", buffer_text(&folded));
}

spark_status cmd_doctor(spark_lab *lab, struct spark_request *request)
{
    const char *hosts = request->operands[0];
    AUTO_INTEGERS(ids);
    CLEANUP(doctor_free) struct doctor doctor = {.lab = lab};

    if (hosts)
        TRY(find_hosts(lab, hosts, &ids));
    TRY(model_load_now(lab, &doctor.model));
    TRY(lab_facts_gather(lab, &doctor.model, hosts ? &ids : NULL, FACTS_FOR_CHECKS, &doctor.hosts));
    refresh_results(lab, &doctor.hosts);
    check_directory(&doctor);
    check_kerberos(&doctor);
    check_own_clock(&doctor);
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
        EACH (facts, &doctor.hosts)
            run_check(&doctor, &checks[i], facts);
    TRY(doctor.status);
    if (observations_keep(lab, observe_hosts(lab, &doctor.hosts, &doctor.findings)) != SPARK_OK ||
        note_usage(&doctor) != SPARK_OK)
        lab_warn(lab, "`sparklab status` will not show all of this: %s", lab->error.message);
    return report(&doctor, &request->answer);
}
