/* Checks of an NFS server. */
#include <inttypes.h>

#include "apply/exports.h"
#include "backend/nfs/backend.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/size.h"
#include "report/doctor/checkup.h"
#include "report/nfs_probe.h"
#include "store/db.h"
#include "store/quotas.h"

enum {
    FEWEST_THREADS = 16,
    MOST_THREADS = 512,
    CONNECTIONS_PER_THREAD = 20,
};

void check_nfs(const struct exam *exam)
{
    const struct server *server = exam->survey->server;
    struct error error;

    if (nfs_answers(server, &error))
        exam_ok(exam, "NFS version 4 answers");
    else if (nfs_answers_a_node(exam->checkup->model, &exam->checkup->surveys, server))
        exam_ok(exam, "NFS version 4 answers the nodes, though not this machine");
    else
        exam_fail(
            exam,
            "start the NFS server (nfs-server or nfs-ganesha), and let port 2049 through its firewall",
            "%s", error.message);
}

void check_rdma_listener(const struct exam *exam)
{
    const json_t *listener = fact_named(exam->survey, "listener");
    const char *cause = FAILED_ANY(exam->checkup, exam->survey->host, "nfs", "rdma");

    if (!streq(exam->survey->server->transport, "rdma"))
        exam_skip(exam, "it is set to use TCP");
    else if (cause)
        exam_skip(exam, "it fails the check %s", cause);
    else if (!listener)
        exam_skip(exam, "`rdma resource show` does not work there");
    else if (streq(json_field(listener, "rdma"), "yes"))
        exam_ok(exam, "it listens for RDMA on port 20049");
    else
        exam_fail(exam, "run `sparklab apply`; for a server other than knfsd, turn RDMA on in it",
                  "nothing listens for RDMA on port 20049");
}

void check_threads(const struct exam *exam)
{
    const json_t *nfsd = fact_named(exam->survey, "nfsd");
    size_t nodes = exam->checkup->model->nodes.count;
    size_t wanted = nodes / 2 < FEWEST_THREADS ? FEWEST_THREADS
                    : nodes / 2 > MOST_THREADS ? MOST_THREADS
                                               : nodes / 2;
    double threads = fact_number(nfsd, "threads");
    double connections = fact_number(nfsd, "max_connections");

    /* A kernel without this setting does not drop its clients' connections. */
    if (connections == 0)
        connections = (threads + 3) * CONNECTIONS_PER_THREAD;
    if (!backend_of(exam->survey->server)->is_in_kernel)
        exam_skip(exam, "only the kernel's server has a fixed number");
    else if (threads <= 0)
        exam_skip(exam, "the kernel's server is not running");
    else if (connections > 0 && connections < (double)nodes)
        exam_fail(exam, "run `sparklab apply`", "it keeps %g connections, and there are %zu nodes",
                  connections, nodes);
    else if (threads < (double)wanted)
        exam_warn(exam, "run `sparklab apply`", "it runs %g threads, and %zu nodes call for %zu",
                  threads, nodes, wanted);
    else
        exam_ok(exam, "it runs %g threads for %zu nodes", threads, nodes);
}

static void judge_room(const struct exam *exam, double share, const char *text)
{
    static const char fix[] =
        "add room, or find the large folders with `sparklab quota report` and archive them";

    if (share < 0.01)
        exam_fail(exam, fix, "only %s", text);
    else if (share * 100 < (double)exam_setting(exam, "doctor.min_free"))
        exam_warn(exam, fix, "only %s", text);
    else
        exam_ok(exam, "%s", text);
}

/* The fact about the homes' filesystem, if it is the one that was recorded. */
static const json_t *filesystem_of(const struct survey *survey)
{
    const json_t *filesystem = fact_named(survey, "filesystem");
    const char *wanted = survey->server->mount_point;

    return fact_number(filesystem, "blocks") > 0 &&
                   (!wanted || !path_is_within(survey->server->homes, wanted) ||
                    path_is_within(json_field(filesystem, "text"), wanted))
               ? filesystem
               : NULL;
}

void check_space(const struct exam *exam)
{
    const struct server *server = exam->survey->server;
    const json_t *filesystem = fact_named(exam->survey, "filesystem");
    double block = fact_number(filesystem, "block");
    double blocks = fact_number(filesystem, "blocks");
    double free_blocks = fact_number(filesystem, "free");
    double files = fact_number(filesystem, "files");
    char sizes[2][SIZE_TEXT_SIZE];
    char text[128];

    if (blocks <= 0 || block * blocks > 9e18 || free_blocks > blocks) {
        exam_fail(exam, "check the server's disks and its kernel's log", "cannot look at %s: %s",
                  server->homes, json_field(filesystem, "text"));
        return;
    }
    if (!filesystem_of(exam->survey)) {
        exam_fail(exam, "mount it, and run `sparklab apply`", "%s is not mounted",
                  server->mount_point);
        return;
    }
    (void)snprintf(text, sizeof(text), "%s of %s is free",
                   size_format((int64_t)(block * free_blocks), sizes[0]),
                   size_format((int64_t)(block * blocks), sizes[1]));
    judge_room(exam, free_blocks / blocks, text);
    if (files <= 0)
        return;
    (void)snprintf(text, sizeof(text), "%.0f%% of its inodes are free",
                   100 * fact_number(filesystem, "free_files") / files);
    judge_room(exam, fact_number(filesystem, "free_files") / files, text);
}

static bool has_limits(const struct exam *exam)
{
    spark_lab *lab = exam->checkup->lab;
    int64_t usual = 0;
    int64_t count = 0;

    return exam_try(exam, quota_default(lab, &usual)) &&
           exam_try(exam, db_integer(lab, &count,
                                     "SELECT count(*) FROM quotas WHERE bytes > 0 OR files > 0")) &&
           (usual || count);
}

void check_quotas(const struct exam *exam)
{
    const json_t *filesystem = filesystem_of(exam->survey);
    const char *point = json_field(filesystem, "text");

    if (!streq(exam->survey->server->quota_backend, "xfs") && has_limits(exam))
        exam_warn(exam, "keep the homes on XFS with prjquota, and set --quota-backend xfs",
                  "limits are recorded, but it has no quota backend to enforce them");
    else if (!streq(exam->survey->server->quota_backend, "xfs"))
        exam_skip(exam, "it has no quota backend");
    else if (!filesystem)
        exam_skip(exam, "it fails the check space");
    else if (strstr(json_field(filesystem, "options"), "prjquota"))
        exam_ok(exam, "project quotas are enforced on %s", point);
    else if (strstr(json_field(filesystem, "options"), "pqnoenforce"))
        exam_fail(exam, "run `xfs_quota -x -c 'enable -p'` on it, and have prjquota in /etc/fstab",
                  "project quotas are counted on %s, but not enforced", point);
    else
        exam_fail(exam, "add prjquota in /etc/fstab, then unmount and mount it",
                  "%s is mounted without project quotas", point);
}

static bool overlap(const char *a, const char *b)
{
    return path_is_within(a, b) || path_is_within(b, a) || streq(a, "/");
}

static const char *first_overlapped(const strings *folders, const char *path)
{
    EACH (folder, folders)
        if (overlap(path, *folder))
            return *folder;
    return NULL;
}

/* `former` gets the folders that sparklab made for exports that are gone. They keep their files. */
static spark_status list_folders(spark_lab *lab, const struct server *server, strings *present,
                                 strings *former)
{
    TRY(db_strings(lab, present,
                   "SELECT ?2 UNION ALL"
                   " SELECT path FROM exports WHERE server_id = ?1 AND removed_at IS NULL"
                   " UNION ALL SELECT ?3 || '/share' UNION ALL SELECT ?3 || '/archive'"
                   " UNION ALL SELECT ?4 WHERE ?4 != ''"
                   " UNION ALL SELECT path FROM archives JOIN users ON id = user_id"
                   " WHERE server_id = ?1 AND phase != 'purged' AND path IS NOT NULL",
                   server->host.id, server->homes, server->root,
                   lab_setting(lab, "archive.folder")));
    return db_strings(lab, former,
                      "SELECT path FROM exports WHERE server_id = ? AND removed_at AND NOT adopted",
                      server->host.id);
}

static spark_status digest_wanted_exports(const struct exam *exam, char digest[DIGEST_TEXT_SIZE])
{
    const struct server *server = exam->survey->server;
    spark_lab *lab = exam->checkup->lab;
    AUTO_SHARES(list);
    AUTO_BUFFER(text);

    TRY(shares_with_ids(lab, exam->checkup->model, server, &list));
    TRY(backend_of(server)->render(lab->settings, server, &list, &text, &lab->error));
    return digest_buffer(&text, digest, &lab->error);
}

/* The host takes whatever is in sparklab's own file for sparklab's. */
static void check_own_file(const struct exam *exam)
{
    const struct server *server = exam->survey->server;
    const char *file = backend_of(server)->exports_file;
    char digest[DIGEST_TEXT_SIZE];

    if (digest_wanted_exports(exam, digest) != SPARK_OK)
        exam_skip(exam, "%s cannot be checked: %s", file, exam->checkup->lab->error.message);
    else if (fact_where(exam->survey, "own_exports", "digest", digest))
        exam_ok(exam, "no other export reaches the lab's folders");
    else if (server->host.applied_generation < server->host.wanted_generation)
        exam_skip(exam, "%s cannot be checked until it has taken the latest records", file);
    else
        exam_fail(exam, "see how with `sparklab plan --diff`, and run `sparklab sync`",
                  "%s differs from what the records allow", file);
}

void check_foreign_exports(const struct exam *exam)
{
    const json_t *listing = fact_named(exam->survey, "exports");
    AUTO_STRINGS(present);
    AUTO_STRINGS(former);

    if (!exam_try(exam, list_folders(exam->checkup->lab, exam->survey->server, &present, &former)))
        return;
    if (!listing)
        exam_skip(exam, "sparklab cannot read the exports of this kind of server");
    else
        check_own_file(exam);
    if (listing && fact_number(listing, "status") != 0)
        exam_skip(exam, "not all of its exports can be read");
    EACH_FACT (export, exam->survey, "foreign") {
        const char *path = json_field(export, "text");
        const char *client = json_field(export, "client");
        const char *ours = first_overlapped(&present, path);
        const char *left = first_overlapped(&former, path);
        if (ours)
            exam_fail(exam, "remove that export from the server's own files, and reload the server",
                      "an export of %s%s%s, which sparklab did not make, opens %s", path,
                      *client ? " to " : "", client, ours);
        else if (left)
            exam_warn(exam, "remove that export, or move the folder to a path of its own",
                      "an export of %s%s%s opens %s, the folder of a removed export", path,
                      *client ? " to " : "", client, left);
        else if (fact_number(export, "neighbour") == 1)
            exam_warn(
                exam, "move that folder to another filesystem, or export it with subtree_check",
                "%s is exported%s%s from the homes' filesystem, where its clients can guess file handles",
                path, *client ? " to " : "", client);
    }
}

/* The address for SSH is a target too where it was detected, but no node is expected there. */
void check_balance(const struct exam *exam)
{
    AUTO(rows, rows);
    AUTO_BUFFER(spread);
    int64_t fewest = INT64_MAX;
    int64_t most = 0;
    size_t targets = 0;

    if (!exam_try(
            exam,
            db_query(
                exam->checkup->lab, &rows,
                "SELECT address, (SELECT count(*) FROM node_targets JOIN current_nodes n"
                " ON n.id = node_id WHERE target_id = t.id) AS nodes FROM targets t WHERE server_id = ?1"
                " AND (nodes OR NOT EXISTS (SELECT 1 FROM hosts h WHERE h.id = ?1"
                " AND t.address IN (h.address, h.peer_address))) ORDER BY id",
                exam->survey->host->id)))
        return;
    for (; rows_next(&rows); targets++) {
        int64_t nodes = rows_integer(&rows, 1);
        fewest = nodes < fewest ? nodes : fewest;
        most = nodes > most ? nodes : most;
        buffer_printf(&spread, "%s%" PRId64 " on %s", targets ? ", " : "", nodes,
                      rows_text(&rows, 0));
    }
    if (!exam_try(exam, rows.status))
        return;
    if (targets < 2)
        exam_skip(exam, "it has only one target, apart from an address for SSH that no node uses");
    else if (most - fewest > 1 && most * 2 > fewest * 3)
        exam_warn(exam, "move nodes to another subnet with `sparklab node set --storage-address`",
                  "its nodes are spread unevenly: %s", buffer_text(&spread));
    else
        exam_ok(exam, "its nodes are spread evenly: %s", buffer_text(&spread));
}
