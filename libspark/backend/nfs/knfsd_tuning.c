/*
 * The kernel server's threads and listeners. They are set in the running server as well as in its
 * file, since a restart would stall every client.
 */
#include "backend/nfs/knfsd.h"
#include "steps/programs.h"

#define TUNING_FOLDER "/etc/nfs.conf.d"
#define TUNING_NAME "sparklab.conf"
#define TUNING_FILE TUNING_FOLDER "/" TUNING_NAME
#define RDMA_LISTENER "rdma 20049"

enum {
    FEWEST_THREADS = 16,
    MOST_THREADS = 512,
    MOST_SITE_THREADS = 9999,
};

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t threads_in(struct plan *plan, const char *text)
{
    struct pieces lines = plan_lines(plan, text);
    bool is_in_section = false;
    int64_t most = 0;

    EACH (line, &lines) {
        struct pieces words = plan_words(plan, *line, " \t=");
        int64_t count = reported_number(piece_at(words, 1));
        if (*piece_at(words, 0) == '[')
            is_in_section = strncasecmp(words.items[0], "[nfsd]", strlen("[nfsd]")) == 0;
        else if (is_in_section && streq(piece_at(words, 0), "threads") &&
                 count <= MOST_SITE_THREADS)
            most = larger(most, count);
    }
    return most;
}

/* As many as the fleet, the processors or the site's own files ask for. */
static int64_t choose_threads(struct plan *plan, const struct nfs_server *nfs)
{
    struct files devices = fact_folder(plan, LOOK_ENTRY, "/sys/devices/system/cpu");
    struct files files = fact_folder(plan, LOOK_TEXT, TUNING_FOLDER);
    int64_t threads = 0;

    EACH (device, &devices)
        if (after_prefix(device->name, "cpu") && reported_number(device->name + strlen("cpu")) >= 0)
            threads += 2;
    threads = larger(FEWEST_THREADS, larger(threads, nfs->node_count / 2));
    threads = larger(threads > MOST_THREADS ? MOST_THREADS : threads,
                     threads_in(plan, fact_file(plan, "/etc/nfs.conf").text));
    EACH (file, &files) {
        const char *suffix = strrchr(file->name, '.');
        if (suffix && streq(suffix, ".conf") && *file->name != '.' &&
            !streq(file->name, TUNING_NAME))
            threads = larger(threads, threads_in(plan, file->text));
    }
    return threads;
}

static void tell_nfsd(struct plan *plan, const char *name, const char *value)
{
    (void)plan_beside(plan, name);
    plan_change(plan, "%s: %s", name, value);
    (void)plan_tell(plan, plan_text(plan, "set %s of the NFS server to '%s'", name, value),
                    plan_text(plan, NFSD_FOLDER "%s", name), plan_text(plan, "%s\n", value));
}

static void tune_running_server(struct plan *plan, const struct nfs_server *nfs, int64_t threads)
{
    int64_t running = reported_number(fact_file(plan, NFSD_THREADS).text);
    int64_t limit = reported_number(fact_file(plan, NFSD_FOLDER "max_connections").text);
    int64_t needed = 2 * nfs->node_count + 20;

    if (running <= 0)
        return;
    if (running < threads)
        tell_nfsd(plan, "threads", plan_number(plan, threads));
    /* At 0 the kernel allows twenty connections for each thread, which is enough. */
    if (limit > 0 && limit < needed)
        tell_nfsd(plan, "max_connections", plan_number(plan, needed));
    if (!nfs->uses_rdma)
        return;

    bool listens = strstr(fact_file(plan, NFSD_FOLDER "portlist").text, RDMA_LISTENER);
    if (!fact_folder(plan, LOOK_ENTRY, "/sys/class/infiniband").count)
        plan_problem(plan, "RDMA is asked for, but it has no RDMA device: mend that, or `sparklab "
                           "server set --transport tcp`");
    else if (!listens)
        tell_nfsd(plan, "portlist", RDMA_LISTENER);
}

static bool manages_gids(struct plan *plan)
{
    const char *value =
        fact_run(plan, 0, NULL, WORDS("nfsconf", "--get", "mountd", "manage-gids")).out;

    return (*value && strchr("yYtT1", *value)) || streq(value, "on\n");
}

/* By itself: a restart that reached nfs-server would stall all clients for the grace period. */
void plan_restart_mountd(struct plan *plan, const void *unused)
{
    (void)unused;
    if (fact_has_systemd(plan) &&
        !fact_run(plan, 0, NULL, WORDS("systemctl", "is-active", "--quiet", "nfs-mountd")).status)
        (void)plan_systemctl(plan, "restart mountd",
                             WORDS("restart", "--job-mode=ignore-dependencies", "nfs-mountd"));
}

bool knfsd_hook(struct plan *plan, const struct nfs_server *nfs)
{
    (void)plan_group(plan, "tuning", NULL);

    int64_t threads = choose_threads(plan, nfs);
    struct wanted_file file = {
        .path = TUNING_FILE,
        .text = plan_text(plan, "%sthreads=%s\n", nfs->tuning, plan_number(plan, threads))};
    if (!file_is_right(plan, &file) && !plan_is_waiting(plan) && !manages_gids(plan))
        plan_mark_pending(plan, "gids", "");
    if (!plan_file(plan, file, NULL))
        return true;
    if (plan_group(plan, "tuning", "gids") && pending_work(plan, "gids")) {
        plan_note(plan, "manage-gids is now on for all of its exports: the server decides which "
                        "groups a uid is in");
        plan_restart_mountd(plan, NULL);
        plan_clear_pending(plan, "gids");
    }
    (void)plan_group(plan, "tuning", "running");
    tune_running_server(plan, nfs, threads);
    return true;
}

void knfsd_unhook(struct plan *plan, const struct nfs_server *nfs)
{
    if (plan_group(plan, "tuning", NULL))
        (void)plan_file(plan, (struct wanted_file){.path = TUNING_FILE}, NULL);
    if (plan_group(plan, "exports", NULL))
        (void)plan_load_rules(plan, nfs, NULL, LOAD_REMOVAL);
}

bool knfsd_is_running(struct plan *plan)
{
    return reported_number(fact_file(plan, NFSD_THREADS).text) > 0;
}
