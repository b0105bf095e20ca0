/* backup restore of the whole lab. Each part finds what is done already, so a second run resumes.
 */
#include <errno.h>
#include <sys/mman.h>

#include "apply/commands.h"
#include "apply/commit.h"
#include "base/cipher.h"
#include "base/date.h"
#include "base/file.h"
#include "jobs/backup/backup.h"
#include "jobs/recovery/recovery.h"
#include "store/change.sql.h"
#include "store/open.h"
#include "store/recovery.sql.h"
#include "store/stale.h"

enum {
    STATE_LIMIT = 1 << 30
};

/* A file in memory, which restic can reach too. */
static spark_status open_unnamed(spark_lab *lab, int *file, struct buffer *path)
{
    *file = memfd_create("state", MFD_CLOEXEC);
    if (*file < 0)
        return lab_fail(lab, SYSTEM_ERROR, "cannot make a file in memory: %s", strerror(errno));
    buffer_printf(path, "/proc/%d/fd/%d", (int)getpid(), *file);
    return buffer_check(path, &lab->error);
}

static spark_status choose_state(spark_lab *lab, const spark_option *options,
                                 const struct backups *backups, const struct backup **state)
{
    AUTO_STRINGS(labs);
    AUTO_BUFFER(names);
    int64_t seconds;

    TRY(option_moment(lab, options, &seconds));
    EACH (backup, backups) {
        if (!streq(backup->kind, "state"))
            continue;
        TRY(strings_add(&labs, backup->lab_id, &lab->error));
        if ((!seconds || backup->time <= seconds * 1000) &&
            (!*state || backup->number > (*state)->number))
            *state = backup;
    }
    strings_sort_unique(&labs);
    strings_abridge(&labs, ", ", 10, &names);
    if (labs.count > 1)
        return lab_fail(lab, BAD_USAGE, "the repository holds several labs; choose with --lab: %s",
                        buffer_text(&names));
    if (!*state)
        return lab_fail(lab, UNKNOWN_RECORD, "the repository has no state of a controller%s",
                        labs.count ? " from that time or before" : "");
    return SPARK_OK;
}

static spark_status fetch_state(spark_lab *lab, const struct repository *repository,
                                const struct backup *state, struct buffer *plain)
{
    AUTO_CLOSE int file = -1;
    AUTO_BUFFER(path);
    AUTO_BUFFER(encrypted);

    TRY(open_unnamed(lab, &file, &path));

    CLEANUP(call_free)
    struct call call = {NULL, "restic_fetch_state", "read the controller's state",
                        WORDS(buffer_text(&repository->access)),
                        .words = WORDS(state->id, path.data)};
    TRY(call_run(lab, &call));
    TRY(file_read(path.data, STATE_LIMIT, &encrypted, &lab->error));
    if (cipher_decrypt(buffer_text(&repository->state_key), &encrypted, plain, &lab->error))
        return lab_fail(lab, lab->error.reason,
                        "cannot use the controller's state in the backup %.8s: %s; --at takes an"
                        " earlier one",
                        state->id, lab->error.message);
    return SPARK_OK;
}

static spark_status restore_controller(spark_lab *lab, const spark_option *options,
                                       const struct repository *repository, json_t **answer)
{
    const struct backup *state = NULL;
    struct stamp seen = {0};
    AUTO(backups, backups);
    AUTO_BUFFER(plain);
    AUTO_BUFFER(path);
    AUTO_CLOSE int file = -1;

    if (!lab->settings && !(lab->settings = settings_new()))
        return fail_memory(&lab->error);
    TRY(backups_list(lab, NULL, repository, option_or(options, "lab", ""), false, &backups));
    TRY(choose_state(lab, options, &backups, &state));
    EACH (backup, &backups)
        if (streq(backup->lab_id, state->lab_id))
            stamp_raise(&seen, &backup->stamp);
    TRY(fetch_state(lab, repository, state, &plain));
    TRY(open_unnamed(lab, &file, &path));
    if (write(file, plain.data, plain.length) != (ssize_t)plain.length)
        return fail_memory(&lab->error);
    return restore_state(lab, path.data, options, &seen, answer);
}

/* A lab that `init` has only just made counts as none. */
static bool has_records(spark_lab *lab)
{
    bool is_used = false;

    if (lab_open(lab) != SPARK_OK || db_lab_is_used(lab, &is_used) != SPARK_OK)
        lab->error = (struct error){0};
    return is_used;
}

static spark_status check_same_lab(spark_lab *lab, const struct repository *repository)
{
    AUTO(backups, backups);
    AUTO(lab_row, row);

    TRY(db_lab(lab, &row));
    TRY(backups_list(lab, NULL, repository, row.lab_id, false, &backups));
    if (!backups.count)
        return lab_fail(lab, UNSAFE,
                        "this machine is the controller of a lab that has no backup there, so"
                        " nothing is restored");
    lab_note(lab, "this machine has the lab's records already, and keeps them");
    return SPARK_OK;
}

/* The repository may have moved. Credentials on record stay, unless others are given. */
static spark_status record_repository(spark_lab *lab, const spark_option *options,
                                      struct repository *given)
{
    AUTO(repository, recorded);

    if (option_text(options, "server-repository"))
        TRY(repository_move(lab, given, option_text(options, "server-repository")));
    if (repository_load(lab, &recorded) == SPARK_OK && !given->credentials.length &&
        streq(buffer_text(&recorded.url), buffer_text(&given->url)))
        return SPARK_OK;
    lab->error = (struct error){0};
    TRY(change_start(lab));
    TRY(repository_record(lab, given));
    return commit_step(lab, NULL);
}

static spark_status accept_records(spark_lab *lab, const spark_option *options)
{
    AUTO_BUFFER(cause);

    TRY(db_stale_cause(lab, &cause));
    if (!cause.length)
        return SPARK_OK;
    if (!option_flag(options, "yes"))
        return lab_fail(lab, STALE_RECORDS,
                        "no server is restored yet: the records may be out of date, since %s;"
                        " withdraw again what must stay withdrawn, and repeat this with --yes",
                        buffer_text(&cause));
    TRY(change_start(lab));
    TRY(db_stale_accept(lab));
    return commit_step(lab, NULL);
}

static spark_status restore_servers(spark_lab *lab, struct spark_request *request, json_t *results)
{
    const spark_option *options = request->options;
    struct spark_request apply = {.caller = request->caller, .operands = WORDS(NULL)};
    AUTO(repository, repository);
    AUTO_INTEGERS(servers);

    TRY(repository_load(lab, &repository));
    TRY(servers_chosen(lab, options, &servers));
    if (servers.count > 1 && (option_text(options, "address") || option_text(options, "target")))
        return lab_fail(lab, BAD_USAGE, "say with --server which server has that address");
    TRY(accept_records(lab, options));
    EACH (id, &servers)
        TRY(restore_server(lab, request, *id, results));
    if (request->effects.failure.reason)
        return SPARK_OK;

    spark_status status = cmd_apply(lab, &apply);
    free(apply.answer);
    return status;
}

static spark_status restore_all(spark_lab *lab, struct spark_request *request, json_t **controller,
                                json_t *results)
{
    const spark_option *options = request->options;
    bool is_dry_run = option_flag(options, "dry-run");
    bool names_repository =
        option_text(options, "repository") || option_text(options, "repository-file");
    AUTO(repository, repository);

    if (option_text(options, "to") || (!names_repository && !option_text(options, "server")))
        return lab_fail(lab, BAD_USAGE,
                        "say what to bring back: --home, --export, --server, or with --repository"
                        " the whole lab; --to is for the first two");
    if (!names_repository && (is_dry_run || option_text(options, "password-file")))
        return lab_fail(lab, BAD_USAGE, "--dry-run and --password-file go with --repository");
    if (names_repository) {
        TRY(repository_read(lab, options, &repository));
        TRY(!is_dry_run && has_records(lab)
                ? check_same_lab(lab, &repository)
                : restore_controller(lab, options, &repository, controller));
    }
    if (is_dry_run)
        return SPARK_OK;
    TRY(change_prepare(lab));
    TRY(spark_begin(lab,
                    (const spark_option[]){{"reason", option_or(options, "reason", "")}, {0}}));
    if (names_repository)
        TRY(record_repository(lab, options, &repository));
    return restore_servers(lab, request, results);
}

spark_status restore_lab(spark_lab *lab, struct spark_request *request)
{
    json_auto_t *controller = NULL, *results = json_array();
    spark_status status = restore_all(lab, request, &controller, results);

    if (status != SPARK_OK && !controller && !json_array_size(results))
        return status;
    if (status != SPARK_OK)
        effects_add_failure(&request->effects, &lab->error);

    json_auto_t *answer = json_pack("{sO? sO}", "controller", controller, "servers", results);
    return answer_with_failure(lab, request, answer);
}
