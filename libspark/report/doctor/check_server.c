/* Checks of an NFS server. */
#include <inttypes.h>
#include <sys/param.h>

#include "apply/exports.h"
#include "backend/fs/filesystem.h"
#include "backend/nfs/backend.h"
#include "base/file.h"
#include "base/size.h"
#include "report/doctor/doctor.h"
#include "store/health.sql.h"
#include "store/quotas.h"

enum {
    FEWEST_THREADS = 16,
    MOST_THREADS = 512,
    CONNECTIONS_PER_THREAD = 20,
};

void check_nfs(const struct check *check)
{
    struct error error;

    if (nfs_answers(check->facts->server, &error))
        mark_ok(check, "NFS version 4 answers");
    else if (nfs_answers_a_node(&check->doctor->hosts, check->facts))
        mark_ok(check, "NFS version 4 answers the nodes, though not this machine");
    else
        mark_fail(
            check,
            "start the NFS server (nfs-server or nfs-ganesha), and let port 2049 through its firewall",
            "%s", error.message);
}

void check_rdma_listener(const struct check *check)
{
    const char *cause = failed_check(check->doctor, check->facts->host, "nfs|rdma");

    if (!streq(check->facts->server->transport, "rdma"))
        mark_skip(check, "it is set to use TCP");
    else if (cause)
        mark_skip(check, "it fails the check %s", cause);
    else if (check->facts->rdma_listener == LISTENER_UNKNOWN)
        mark_skip(check, "`rdma resource show` does not work there");
    else if (check->facts->rdma_listener == LISTENER_PRESENT)
        mark_ok(check, "it listens for RDMA on port 20049");
    else
        mark_fail(check, "run `sparklab apply`; for a server other than knfsd, turn RDMA on in it",
                  "nothing listens for RDMA on port 20049");
}

void check_threads(const struct check *check)
{
    size_t nodes = check->model->nodes.count;
    size_t wanted = MAX(FEWEST_THREADS, MIN(nodes / 2, MOST_THREADS));
    double threads = (double)check->facts->threads;
    double connections = (double)check->facts->max_connections;

    /* A kernel without this setting does not drop its clients' connections. */
    if (connections == 0)
        connections = (threads + 3) * CONNECTIONS_PER_THREAD;
    if (!backend_of(check->facts->server)->is_in_kernel)
        mark_skip(check, "only the kernel's server has a fixed number");
    else if (threads <= 0)
        mark_skip(check, "the kernel's server is not running");
    else if (connections > 0 && connections < (double)nodes)
        mark_fail(check, "run `sparklab apply`", "it keeps %g connections, and there are %zu nodes",
                  connections, nodes);
    else if (threads < (double)wanted)
        mark_warn(check, "run `sparklab apply`", "it runs %g threads, and %zu nodes call for %zu",
                  threads, nodes, wanted);
    else
        mark_ok(check, "it runs %g threads for %zu nodes", threads, nodes);
}

static void mark_room(const struct check *check, double share, const char *text)
{
    static const char fix[] =
        "add room, or find the large folders with `sparklab quota report` and archive them";

    if (share < 0.01)
        mark_fail(check, fix, "only %s", text);
    else if (share * 100 < (double)doctor_setting(check, "doctor.min_free"))
        mark_warn(check, fix, "only %s", text);
    else
        mark_ok(check, "%s", text);
}

/* The homes' filesystem, if it is the one that was recorded. */
static const struct filesystem_facts *filesystem_of(const struct host_facts *facts)
{
    const struct filesystem_facts *filesystem = &facts->filesystem;
    const char *wanted = facts->server->mount_point;

    return filesystem->blocks > 0 && (!wanted || !path_is_within(facts->server->homes, wanted) ||
                                      path_is_within(filesystem->point, wanted))
               ? filesystem
               : NULL;
}

void check_space(const struct check *check)
{
    const struct server *server = check->facts->server;
    const struct filesystem_facts *filesystem = &check->facts->filesystem;
    double block = filesystem->block;
    double blocks = filesystem->blocks;
    double free_blocks = filesystem->free_blocks;
    double files = filesystem->files;
    char sizes[2][SIZE_TEXT_SIZE];
    char text[128];

    if (blocks <= 0 || block * blocks > 9e18 || free_blocks > blocks) {
        mark_fail(check, "check the server's disks and its kernel's log", "cannot look at %s: %s",
                  server->homes, filesystem->error);
        return;
    }
    if (!filesystem_of(check->facts) || filesystem->away) {
        mark_fail(check, "mount it, and run `sparklab apply`", "%s is not mounted",
                  filesystem_of(check->facts) ? filesystem->away : server->mount_point);
        return;
    }
    (void)snprintf(text, sizeof(text), "%s of %s is free",
                   size_format((int64_t)(block * free_blocks), sizes[0]),
                   size_format((int64_t)(block * blocks), sizes[1]));
    mark_room(check, free_blocks / blocks, text);
    if (files <= 0)
        return;
    (void)snprintf(text, sizeof(text), "%.0f%% of its inodes are free",
                   100 * filesystem->free_files / files);
    mark_room(check, filesystem->free_files / files, text);
}

static bool has_limits(const struct check *check)
{
    int64_t usual = 0;
    bool has_own = false;

    return doctor_try(check, quota_default(check->lab, &usual)) &&
           doctor_try(check, db_quotas_set_any_limit(check->lab, &has_own)) && (usual || has_own);
}

void check_quotas(const struct check *check)
{
    const struct filesystem_facts *filesystem = filesystem_of(check->facts);
    const char *point = check->facts->filesystem.point;
    const struct server *server = check->facts->server;
    const struct filesystem *kind = filesystem_of_server(server);
    struct quota_fault fault = {0};

    if (filesystem && keeps_quotas(server))
        fault = kind->fault_of(filesystem->type, filesystem->options);
    if (!keeps_quotas(server) && has_limits(check))
        mark_warn(check, "keep the homes on XFS with prjquota or on ZFS, and set --quota-backend",
                  "limits are recorded, but it has no quota backend to enforce them");
    else if (!keeps_quotas(server))
        mark_skip(check, "it has no quota backend");
    else if (!filesystem)
        mark_skip(check, "it fails the check space");
    else if (fault.fix)
        mark_fail(check, fault.fix, "%s%s%s", fault.before, point, fault.after);
    else
        mark_ok(check, "%s are enforced on %s", kind->quotas, point);
}

static const struct lab_folder_row *first_opened(const struct lab_folder_rows *folders,
                                                 const char *path)
{
    EACH (folder, folders)
        if (folder->path && (path_is_within(path, folder->path) ||
                             path_is_within(folder->path, path) || streq(path, "/")))
            return folder;
    return NULL;
}

static spark_status wanted_exports(const struct check *check, struct buffer *text)
{
    const struct server *server = check->facts->server;
    spark_lab *lab = check->lab;
    AUTO_SHARES(list);

    TRY(shares_with_ids(lab, check->model, server, &list));
    return render_exports(lab->settings, check->model, server, check->facts->exports.volumes, &list,
                          text, &lab->error);
}

/* No rule in sparklab's own file counts as foreign. */
static void check_own_file(const struct check *check)
{
    const struct server *server = check->facts->server;
    const char *file = backend_of(server)->exports_file;
    AUTO_BUFFER(wanted);

    if (wanted_exports(check, &wanted) != SPARK_OK)
        mark_skip(check, "%s cannot be checked: %s", file, check->lab->error.message);
    else if (streq(check->facts->exports.own_text, buffer_text(&wanted)))
        mark_ok(check, "no other export reaches the lab's folders");
    else if (server->host.applied_generation < server->host.wanted_generation)
        mark_skip(check, "%s cannot be checked until the latest changes are applied to it", file);
    else
        mark_fail(check, "see how with `sparklab plan --diff`, and run `sparklab sync`",
                  "%s differs from what the records allow", file);
}

void check_foreign_exports(const struct check *check)
{
    const struct server_exports *exports = &check->facts->exports;
    const struct server *server = check->facts->server;
    AUTO(lab_folder_rows, folders);

    if (!doctor_try(check,
                    db_server_lab_folders(check->lab, server->host.id, server->homes, server->root,
                                          lab_setting(check->lab, "archive.folder"), &folders)))
        return;
    if (!exports->own_text)
        mark_skip(check, "sparklab cannot read the exports of this kind of server");
    else
        check_own_file(check);
    if (exports->is_partial)
        mark_skip(check, "not all of its exports can be read");
    EACH (export, &exports->foreign) {
        const char *path = export->path;
        const char *client = export->client;
        const struct lab_folder_row *opened = first_opened(&folders, path);
        if (opened && !opened->is_removed)
            mark_fail(check,
                      "remove that export from the server's own files, and reload the server",
                      "an export of %s%s%s, which sparklab did not make, opens %s", path,
                      *client ? " to " : "", client, opened->path);
        else if (opened)
            mark_warn(check, "remove that export, or move the folder to a path of its own",
                      "an export of %s%s%s opens %s, the folder of a removed export", path,
                      *client ? " to " : "", client, opened->path);
        else if (export->is_neighbour)
            mark_warn(
                check, "move that folder to another filesystem, or export it with subtree_check",
                "%s is exported%s%s from the homes' filesystem, where its clients can guess file handles",
                path, *client ? " to " : "", client);
    }
}

/* The address for SSH is a target too where it was detected, but no node is expected there. */
void check_balance(const struct check *check)
{
    AUTO(target_use_rows, loads);
    AUTO_BUFFER(spread);
    int64_t fewest = INT64_MAX;
    int64_t most = 0;
    size_t targets = 0;

    if (!doctor_try(check, db_target_use(check->lab, check->facts->host->id, &loads)))
        return;
    EACH (load, &loads) {
        if (load->is_ssh && !load->nodes)
            continue;
        fewest = MIN(fewest, load->nodes);
        most = MAX(most, load->nodes);
        buffer_printf(&spread, "%s%" PRId64 " on %s", targets++ ? ", " : "", load->nodes,
                      load->address);
    }
    if (targets < 2)
        mark_skip(check, "it has only one target, apart from an address for SSH that no node uses");
    else if (most - fewest > 1 && most * 2 > fewest * 3)
        mark_warn(check, "move nodes to another subnet with `sparklab node set --storage-address`",
                  "its nodes are spread unevenly: %s", buffer_text(&spread));
    else
        mark_ok(check, "its nodes are spread evenly: %s", buffer_text(&spread));
}
