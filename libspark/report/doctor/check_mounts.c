/* Checks of a node as an NFS client. */
#include "base/file.h"
#include "plan/node.h"
#include "report/doctor/checkup.h"

void check_reach(const struct exam *exam)
{
    EACH_FACT (route, exam->survey, "route") {
        const char *target = json_field(route, "target");
        double status = fact_number(route, "nfs");
        if (status == 0)
            exam_ok(exam, "NFS at %s answers it", target);
        else if (status == NOT_INSTALLED)
            exam_skip(exam, "rpcinfo, of rpcbind, is not installed");
        else if (!exam_skip_if_explained(exam, target))
            exam_fail(exam, "check its VLAN on the switch, and the server's firewall",
                      "NFS at %s does not answer it", target);
    }
}

static bool is_lab_mount(const struct exam *exam, const json_t *mount)
{
    return path_is_within(json_field(mount, "point"),
                          lab_setting(exam->checkup->lab, "lab.prefix"));
}

static void check_automount(const struct exam *exam, const json_t *attempt)
{
    double status = fact_number(attempt, "status");

    /* One that is mounted is judged among the mounts. */
    if (status == 0 || fact_where(exam->survey, "mount", "point", json_field(attempt, "point")) ||
        exam_skip_if_explained(exam, json_field(attempt, "target")))
        return;
    exam_fail(exam, "run `sparklab apply`; then read `journalctl -u autofs` there",
              "%s does not mount: %s", json_field(attempt, "point"),
              status == TIMED_OUT ? "it hangs" : json_field(attempt, "text"));
}

static void check_mount(const struct exam *exam, const json_t *mount)
{
    static const char fix[] = "end what uses it, and unmount it with `umount -fl`";
    const char *point = json_field(mount, "point");
    const char *answer = json_field(mount, "text");
    bool hangs = streq(answer, "hangs") || streq(answer, "unasked");

    if (streq(answer, "ok"))
        return;
    if (hangs && server_at(exam, json_field(mount, "address")) &&
        exam_skip_if_explained(exam, json_field(mount, "address")))
        return;
    if (is_lab_mount(exam, mount))
        exam_fail(exam, fix, "%s %s%s", point,
                  hangs ? "hangs" : "is unusable: ", hangs ? "" : answer);
    else if (hangs || strstr(answer, "Stale"))
        exam_warn(exam, fix, "%s, which is not the lab's, %s", point, hangs ? "hangs" : "is stale");
}

void check_mounts(const struct exam *exam)
{
    const struct survey *survey = exam->survey;
    const json_t *automounter = fact_named(survey, "automounter");

    if (streq(json_field(automounter, "running"), "no"))
        exam_fail(exam, "run `systemctl enable --now autofs` there",
                  "the automounter is not running, so nothing will mount");
    else if (fact_number(fact_named(survey, "mounts"), "status") != 0)
        exam_skip(exam, "its table of mounts cannot be read");
    else if (fact_named(survey, "mount"))
        exam_ok(exam, "every NFS mount answers");
    else
        exam_skip(exam, "nothing is mounted");
    EACH_FACT (attempt, survey, "automount")
        check_automount(exam, attempt);
    EACH_FACT (mount, survey, "mount")
        check_mount(exam, mount);
}

/* The kernel may give a mount the transport of an earlier one, whatever it asked for. */
void check_transport(const struct exam *exam)
{
    bool seen = false;

    EACH_FACT (mount, exam->survey, "mount") {
        const struct survey *server = server_at(exam, json_field(mount, "address"));
        const char *transport = json_field(mount, "transport");
        if (!server || !*transport)
            continue;
        const char *wanted = node_transport(exam->survey->node, server->server);
        seen = true;
        if (streq(transport, wanted))
            exam_ok(exam, "its mounts from %s use %s", server->host->name, wanted);
        else
            exam_fail(
                exam,
                "unmount all that it has from that server, since the first mount decides for all",
                "%s uses %s, and %s is set", json_field(mount, "point"), transport, wanted);
    }
    if (!seen)
        exam_skip(exam, "nothing is mounted from the lab's servers");
}
