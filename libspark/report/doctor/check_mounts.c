/* Checks of a node as an NFS client. */
#include "base/file.h"
#include "plan/node.h"
#include "report/doctor/doctor.h"

void check_reach(const struct check *check)
{
    EACH_FACT (route, check->facts, "route") {
        const char *target = json_field(route, "target");
        double status = fact_number(route, "nfs");
        if (status == 0)
            mark_ok(check, "NFS at %s answers it", target);
        else if (status == NOT_INSTALLED)
            mark_skip(check, "rpcinfo, of rpcbind, is not installed");
        else if (!skip_if_explained(check, target))
            mark_fail(check, "check its VLAN on the switch, and the server's firewall",
                      "NFS at %s does not answer it", target);
    }
}

static void check_automount(const struct check *check, const json_t *attempt)
{
    double status = fact_number(attempt, "status");

    /* One that is mounted is judged among the mounts. */
    if (status == 0 || fact_where(check->facts, "mount", "point", json_field(attempt, "point")) ||
        skip_if_explained(check, json_field(attempt, "target")))
        return;
    mark_fail(check, "run `sparklab apply`; then read `journalctl -u autofs` there",
              "%s does not mount: %s", json_field(attempt, "point"),
              status == TIMED_OUT ? "it hangs" : json_field(attempt, "text"));
}

static void check_mount(const struct check *check, const json_t *mount)
{
    static const char fix[] = "end what uses it, and unmount it with `umount -fl`";
    const char *point = json_field(mount, "point");
    const char *answer = json_field(mount, "text");
    bool hangs = streq(answer, "hangs") || streq(answer, "unasked");

    if (streq(answer, "ok"))
        return;
    if (hangs && server_at(check, json_field(mount, "address")) &&
        skip_if_explained(check, json_field(mount, "address")))
        return;
    if (path_is_within(point, lab_setting(check->lab, "lab.prefix")))
        mark_fail(check, fix, "%s %s%s", point,
                  hangs ? "hangs" : "is unusable: ", hangs ? "" : answer);
    else if (hangs || strstr(answer, "Stale"))
        mark_warn(check, fix, "%s, which is not the lab's, %s", point,
                  hangs ? "hangs" : "is stale");
}

void check_mounts(const struct check *check)
{
    const struct host_facts *facts = check->facts;
    const json_t *automounter = fact_named(facts, "automounter");

    if (streq(json_field(automounter, "running"), "no"))
        mark_fail(check, "run `systemctl enable --now autofs` there",
                  "the automounter is not running, so nothing will mount");
    else if (fact_number(fact_named(facts, "mounts"), "status") != 0)
        mark_skip(check, "its table of mounts cannot be read");
    else if (fact_named(facts, "mount"))
        mark_ok(check, "every NFS mount answers");
    else
        mark_skip(check, "nothing is mounted");
    EACH_FACT (attempt, facts, "automount")
        check_automount(check, attempt);
    EACH_FACT (mount, facts, "mount")
        check_mount(check, mount);
}

/* The kernel may give a mount the transport of an earlier one, whatever it asked for. */
void check_transport(const struct check *check)
{
    bool seen = false;

    EACH_FACT (mount, check->facts, "mount") {
        const struct host_facts *server = server_at(check, json_field(mount, "address"));
        const char *transport = json_field(mount, "transport");
        if (!server || !*transport)
            continue;
        const char *wanted = node_transport(check->facts->node, server->server);
        seen = true;
        if (streq(transport, wanted))
            mark_ok(check, "its mounts from %s use %s", server->host->name, wanted);
        else
            mark_fail(
                check,
                "unmount all that it has from that server, since the first mount decides for all",
                "%s uses %s, and %s is set", json_field(mount, "point"), transport, wanted);
    }
    if (!seen)
        mark_skip(check, "nothing is mounted from the lab's servers");
}
