/* A server's filesystem and its NFS service. */
#include <sys/param.h>

#include "backend/nfs/backend.h"
#include "plan/health/facts.h"
#include "plan/lab_mounts.h"
#include "plan/lockout.h"

struct filesystem_facts fact_filesystem(struct plan *plan, int64_t seconds, const char *folder)
{
    struct probe answer;

    for (;;) {
        answer =
            fact_probe(plan, seconds, WORDS("stat", "-f", "-c", "%S %b %a %c %d", "--", folder));

        const char *slash = strrchr(folder, '/');
        if (answer.status != 1 || !slash || streq(folder, "/") ||
            (!strstr(answer.text, "No such file") && !strstr(answer.text, "Not a directory")))
            break;
        folder = slash == folder ? "/" : plan_text(plan, "%.*s", (int)(slash - folder), folder);
    }

    struct pieces numbers = plan_words(plan, answer.status ? "" : answer.text, " ");
    return (struct filesystem_facts){.folder = folder,
                                     .error = !answer.status ? ""
                                              : *answer.text ? answer.text
                                                             : "it does not answer",
                                     .block = reported_decimal(piece_at(numbers, 0)),
                                     .blocks = reported_decimal(piece_at(numbers, 1)),
                                     .free_blocks = reported_decimal(piece_at(numbers, 2)),
                                     .files = reported_decimal(piece_at(numbers, 3)),
                                     .free_files = reported_decimal(piece_at(numbers, 4)),
                                     .point = "",
                                     .type = "",
                                     .options = ""};
}

static void observe_volumes(struct plan *plan, struct host_facts *facts)
{
    const struct filesystem *kind = filesystem_of_server(facts->server);
    struct filesystem_facts *filesystem = &facts->filesystem;
    struct volumes volumes = kind->volumes ? noted_volumes(plan) : (struct volumes){0};
    struct mounts mounts = fact_mounts(plan);

    EACH (volume, &volumes)
        if (mounts.count && !is_mounted(mounts, volume->path))
            filesystem->away = volume->path;
    if (kind->fact_size && filesystem->block > 0)
        filesystem->blocks =
            MAX(filesystem->blocks,
                (double)kind->fact_size(plan, filesystem->folder) / filesystem->block);
}

void observe_filesystem(struct plan *plan, int64_t seconds, struct host_facts *facts)
{
    struct filesystem_facts *filesystem = &facts->filesystem;
    struct mounts mounts = fact_mounts(plan);

    *filesystem = fact_filesystem(plan, seconds, facts->server->homes);
    if (streq(filesystem->folder, "/")) {
        filesystem->blocks = -1;
        filesystem->error = "No such file or directory";
    }
    if (filesystem->blocks < 0)
        return;

    struct probe real = fact_probe(plan, seconds, WORDS("realpath", "--", filesystem->folder));
    const struct mount *mount = real.status ? NULL : mount_holding(mounts, real.text);
    if (mount) {
        filesystem->point = mount->point;
        filesystem->options = mount->options;
        filesystem->type = mount->type;
    }
    observe_volumes(plan, facts);
}

void observe_nfs_service(struct plan *plan, int64_t seconds, struct host_facts *facts)
{
    bool listens = false;

    facts->threads = facts->max_connections = -1;
    if (backend_of(facts->server)->is_in_kernel) {
        facts->threads = reported_number(fact_word(plan, "/proc/fs/nfsd", "threads"));
        facts->max_connections =
            reported_number(fact_word(plan, "/proc/fs/nfsd", "max_connections"));
        listens = strstr(fact_text(plan, "/proc/fs/nfsd/portlist"), "rdma 20049");
    } else {
        struct probe shown = fact_probe(plan, seconds, WORDS("rdma", "resource", "show", "cm_id"));
        struct pieces lines = plan_lines(plan, shown.text);
        if (shown.status)
            return;
        EACH (line, &lines) {
            const char *state = strstr(*line, "LISTEN");
            listens |= state && strstr(state, ":20049");
        }
    }
    facts->rdma_listener = listens ? LISTENER_PRESENT : LISTENER_ABSENT;
}
