/* A reset, which takes the place of an install. */
#include "plan/lab_mounts.h"
#include "plan/processes.h"
#include "plan/reimage/node.h"
#include "steps/files.h"
#include "steps/programs.h"

enum {
    CACHE_SECONDS = 120,
    DOCKER_SECONDS = 900,
};

static void remove_listed(struct plan *plan, const char *const *list, const char *const *remove)
{
    struct output listed = fact_run(plan, DOCKER_SECONDS, NULL, list);
    struct pieces names = plan_words(plan, listed.out, "\n");

    if (listed.status)
        (void)plan_refuse(plan, "cannot remove Docker's containers: %s", listed.err);
    else if (names.count)
        step_add_words(plan, plan_run(plan, "remove Docker's containers", DOCKER_SECONDS, remove),
                       names.items);
}

/* Rootless containers were in scratch. The daemon's images stay: they are nobody's data. */
static void remove_containers(struct plan *plan)
{
    bool has_socket = S_ISSOCK(fact_path(plan, LOOK_STATUS, "/run/docker.sock").mode);

    if (!fact_has_program(plan, "docker") || !has_socket)
        return;
    remove_listed(plan, WORDS("docker", "ps", "-aq"), WORDS("docker", "rm", "-fv", "--"));
    remove_listed(plan, WORDS("docker", "volume", "ls", "-q"),
                  WORDS("docker", "volume", "rm", "-f", "--"));
    (void)plan_run(plan, "remove Docker's containers", DOCKER_SECONDS,
                   WORDS("docker", "builder", "prune", "-af"));
}

/* The kernel's keyrings and SSSD's ticket store outlive a user's processes. */
static void destroy_tickets(struct plan *plan, struct uids users)
{
    static const char store[] = "/var/lib/sss/secrets/secrets.ldb";
    struct pieces holders = plan_lines(plan, fact_file(plan, "/proc/key-users").text);
    bool has_kerberos = fact_has_program(plan, "kdestroy");
    bool has_systemd = fact_has_systemd(plan);

    EACH (line, &holders) {
        const char *uid = piece_at(plan_words(plan, *line, ": "), 0);
        if (has_kerberos && uids_have(users, reported_number(uid)))
            plan_run(plan, "destroy Kerberos tickets", 0,
                     WORDS("setpriv", "--reuid", uid, "--regid", "65534", "--clear-groups", "env",
                           plan_text(plan, "KRB5CCNAME=KEYRING:persistent:%s", uid), "kdestroy",
                           "-Aq"))
                ->may_fail = true;
    }
    if (!fact_exists(plan, store))
        return;
    if (has_systemd)
        (void)plan_systemctl(plan, "stop sssd-kcm", WORDS("stop", "sssd-kcm.service"));
    (void)plan_run(plan, "remove the Kerberos tickets", 0, WORDS("rm", "-f", store));
}

/* The tables are those of proc(5). */
static void remove_ipc_objects(struct plan *plan, struct uids users, const char *table,
                               size_t owner_column, const char *option)
{
    (void)plan_group(plan, "ipc", table);

    struct pieces lines = plan_lines(plan, fact_file(plan, table).text);
    EACH (line, &lines) {
        struct pieces words = plan_words(plan, *line, " ");
        const char *id = piece_at(words, 1);
        if (uids_have(users, reported_number(piece_at(words, owner_column))))
            (void)plan_run(plan, plan_text(plan, "remove the IPC object %s", id), 0,
                           WORDS("ipcrm", option, id));
    }
}

static void drop_caches(struct plan *plan)
{
    struct step *step;

    if (fact_has_program(plan, "sss_cache"))
        plan_run(plan, "clear the cache of SSSD", CACHE_SECONDS, WORDS("sss_cache", "-E"))
            ->may_fail = true;
    step = plan_tell(plan, "drop the kernel's caches", "/proc/sys/vm/drop_caches", "3");
    step->seconds = CACHE_SECONDS;
    step->may_fail = true;
}

void plan_reset(struct plan *plan, void *data)
{
    const struct reimaged_node *node = data;

    (void)plan_group(plan, "users", NULL);

    struct uids users = fact_strangers(plan, fact_management_uid(plan, node->ssh_user));
    if (!plan_has_acted(plan, "users")) {
        plan_end_processes(plan, users);
        /* What they have left is known only now. */
        plan_look_again(plan);
        return;
    }
    if (!plan_is_sound(plan) || !plan_group(plan, "mounts", NULL))
        return;
    plan_unmount_all(plan, node->prefix);
    (void)plan_group(plan, "containers", NULL);
    remove_containers(plan);
    (void)plan_group(plan, "tickets", NULL);
    destroy_tickets(plan, users);
    /* Tickets in files go with the temporary files, and jobs of cron and at with the spools. */
    (void)plan_group(plan, "files", NULL);
    plan_remove_files_of(plan, "remove the users' files", users,
                         WORDS(node->scratch, "/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue",
                               "/run/lock", "/var/crash", "/var/mail", "/var/spool/cron",
                               "/var/lib/systemd/coredump"),
                         true);
    remove_ipc_objects(plan, users, "/proc/sysvipc/shm", 7, "-m");
    remove_ipc_objects(plan, users, "/proc/sysvipc/msg", 7, "-q");
    remove_ipc_objects(plan, users, "/proc/sysvipc/sem", 4, "-s");
    (void)plan_group(plan, "caches", NULL);
    drop_caches(plan);
}

void plan_discard(struct plan *plan, void *data)
{
    plan_trim(plan, ((const struct reimaged_node *)data)->scratch);
}
