/* db backup: names the file, and prunes a folder of backups. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/date.h"
#include "base/file.h"
#include "base/text.h"
#include "jobs/commands.h"
#include "jobs/recovery/recovery.h"
#include "store/change.sql.h"
#include "store/open.h"

#define STEM "sparklab-%.8s-" /* with the lab's id */
#define DIGITS_3 "[0-9][0-9][0-9]"
/* What time_name() gives. */
#define TIME_PATTERN "[0-9][0-9]" DIGITS_3 DIGITS_3 "T" DIGITS_3 DIGITS_3 "." DIGITS_3 "Z"

static void close_folder(DIR **folder)
{
    if (*folder)
        (void)closedir(*folder);
}

/* Appends the paths of the folder's entries that match, sorted. */
static spark_status list_folder(spark_lab *lab, const char *path, const char *pattern,
                                strings *paths)
{
    CLEANUP(close_folder) DIR *folder = opendir(path);

    if (!folder)
        return lab_fail(lab, SYSTEM_ERROR, "cannot read %s: %s", path, strerror(errno));
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            TRY(strings_addf(paths, &lab->error, "%s/%s", path, entry->d_name));
    strings_sort_unique(paths);
    return SPARK_OK;
}

/* What backups that were killed have left. A newer folder may be that of one which is running. */
static spark_status remove_unfinished(spark_lab *lab, const char *folder)
{
    AUTO_STRINGS(paths);
    struct stat about;

    TRY(list_folder(lab, folder, BACKUP_UNFINISHED "??????", &paths));
    EACH (path, &paths)
        if (lstat(*path, &about) == 0 && about.st_uid == geteuid() &&
            about.st_mtime < (date_now() - MS_PER_DAY) / 1000 && !folder_remove(*path))
            lab_warn(lab, "cannot remove %s: %s", *path, strerror(errno));
    return SPARK_OK;
}

/* The new one stays. A later name comes from a wrong clock, and must not outlast the rest. */
static spark_status prune(spark_lab *lab, const char *folder, const char *lab_id,
                          const char *newest, int64_t keep, strings *removed)
{
    AUTO_BUFFER(pattern);
    AUTO_STRINGS(paths);

    buffer_printf(&pattern, STEM TIME_PATTERN ".zip", lab_id);
    TRY(buffer_check(&pattern, &lab->error));
    TRY(list_folder(lab, folder, buffer_text(&pattern), &paths));

    size_t first = 0;
    while (first < paths.count && strcmp(paths.items[first], newest) <= 0)
        first++;
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[(first + i) % paths.count];
        if ((int64_t)(paths.count - removed->count) <= keep || strcmp(path, newest) == 0)
            continue;
        if (unlink(path) != 0 && errno != ENOENT)
            return lab_fail(lab, SYSTEM_ERROR, "%s is written, but %s cannot be removed: %s",
                            newest, path, strerror(errno));
        TRY(strings_add(removed, path, &lab->error));
    }
    return SPARK_OK;
}

static spark_status write_and_describe(spark_lab *lab, const char *path, bool with_events,
                                       json_t **answer)
{
    CLEANUP(unpacker_close) struct unpacker old = {.lab = lab};
    AUTO_BUFFER(events);
    struct stat about;

    TRY(lab_state_path(lab, STATE_EVENTS, &events));
    if (with_events && access(buffer_text(&events), F_OK) != 0) {
        lab_warn(lab, "the backup lacks the collected events: %s is missing", buffer_text(&events));
        with_events = false;
    }
    /* A slip of the hand must not cost a roster, or the records themselves. */
    if (lstat(path, &about) == 0 &&
        (!S_ISREG(about.st_mode) || (about.st_size && unpacker_open(&old, path) != SPARK_OK)))
        return lab_fail(lab, UNSAFE, "%s exists and is not a backup, so it is not replaced", path);
    TRY(backup_write(lab, path, with_events, answer));
    if (stat(path, &about) != 0)
        return lab_fail(lab, SYSTEM_ERROR, "cannot read %s: %s", path, strerror(errno));
    (void)json_object_del(*answer, "clock");
    TRY(json_put(*answer, "file", json_text(path), &lab->error));
    return json_put(*answer, "bytes", json_integer(about.st_size), &lab->error);
}

static spark_status write_into(spark_lab *lab, const char *path, const spark_option *options,
                               json_t **answer, strings *removed)
{
    char now[TIME_NAME_SIZE];
    AUTO_BUFFER(folder);
    AUTO(lab_row, row);
    AUTO_BUFFER(file);
    int64_t keep = INT64_MAX;

    if (option_text(options, "keep"))
        TRY(parse_number("--keep", option_text(options, "keep"), 1, INT32_MAX, &keep, &lab->error));
    buffer_add(&folder, path);
    while (folder.length > 1 && folder.data[folder.length - 1] == '/')
        buffer_truncate(&folder, folder.length - 1);
    TRY(db_lab(lab, &row));
    TRY(buffer_check(&folder, &lab->error));
    buffer_printf(&file, "%s/" STEM "%s.zip", folder.data, row.lab_id, time_name(now));
    TRY(buffer_check(&file, &lab->error));
    TRY(folder_create(buffer_text(&folder), 0700, &lab->error));
    TRY(remove_unfinished(lab, buffer_text(&folder)));
    TRY(write_and_describe(lab, buffer_text(&file), !option_flag(options, "no-events"), answer));
    return prune(lab, buffer_text(&folder), row.lab_id, buffer_text(&file), keep, removed);
}

spark_status cmd_db_backup(spark_lab *lab, struct spark_request *request)
{
    const char *path = request->operands[0];
    const spark_option *options = request->options;
    json_auto_t *answer = NULL;
    AUTO_STRINGS(removed);
    struct stat about;

    if (is_blank(path) || streq(path, "-"))
        return lab_fail(lab, BAD_USAGE, "name a file or a folder for the backup");
    if (!lab->writable)
        return lab_fail(lab, NO_PERMISSION,
                        "a backup holds the lab's secrets, which you may not read; try with sudo");
    if (path[strlen(path) - 1] == '/' || (stat(path, &about) == 0 && S_ISDIR(about.st_mode)))
        TRY(write_into(lab, path, options, &answer, &removed));
    else if (option_text(options, "keep"))
        return lab_fail(lab, BAD_USAGE, "--keep is for a folder of backups; write it as %s/", path);
    else
        TRY(write_and_describe(lab, path, !option_flag(options, "no-events"), &answer));
    TRY(json_put(answer, "removed", json_strings(&removed), &lab->error));
    return json_give(answer, &request->answer, &lab->error);
}
