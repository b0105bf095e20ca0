/* The versions of a path, and bringing one back. */
#include <inttypes.h>

#include "apply/commit.h"
#include "apply/model.h"
#include "base/date.h"
#include "base/names.h"
#include "base/text.h"
#include "jobs/commands.h"
#include "jobs/homes/owners.h"
#include "jobs/homes/snapshot_call.h"
#include "store/stale.h"

enum {
    LONGEST_PATH = 4000,
    MS_PER_MINUTE = 60000,
    /* The server's clock may be ahead of the records'. */
    SKEW_MS = 5 * MS_PER_MINUTE,
};

/* What one snapshot has at the path. */
struct sighting {
    int64_t time;
    json_t *version; /* one of the history's, or NULL */
};

struct history {
    struct model model;
    struct subject subject;
    struct buffer project, path;
    VECTOR(struct sighting) sightings;
    json_t *versions;
};

static void history_free(struct history *history)
{
    model_free(&history->model);
    buffer_free(&history->project);
    buffer_free(&history->path);
    free(history->sightings.items);
    json_decref(history->versions);
}

/* People paste the path that they see on a node, or on the server. */
static const char *without_top(spark_lab *lab, const struct history *history, const char *text)
{
    const struct subject *subject = &history->subject;
    bool is_home = streq(subject->kind, "home");
    AUTO_STRINGS(tops);

    (void)strings_addf(&tops, &lab->error, "%s/%s/%s", lab_setting(lab, "lab.prefix"),
                       is_home ? "home" : "share", subject->name);
    if (is_home) {
        (void)strings_addf(&tops, &lab->error, "%s/%s", subject->server->homes, subject->name);
        (void)strings_add(&tops, "~", &lab->error);
    }
    EACH (export, &history->model.exports)
        if (export->project_id == subject->project)
            (void)strings_add(&tops, export->path, &lab->error);
    EACH (top, &tops) {
        const char *rest = after_prefix(text, *top);
        if (rest && (!*rest || *rest == '/'))
            return rest + strspn(rest, "/");
    }
    return text;
}

/* Gives "." for the folder itself. */
static spark_status parse_path(spark_lab *lab, const struct history *history, const char *text,
                               struct buffer *path)
{
    const char *rest = without_top(lab, history, text);
    AUTO_STRINGS(names);

    if (!*text || *rest == '/' || strlen(rest) > LONGEST_PATH)
        return lab_fail(
            lab, BAD_VALUE,
            "bad path '%.200s': give one of at most %d bytes that starts at the %s, or . for all of it",
            text, LONGEST_PATH, history->subject.kind);
    TRY(strings_split(&names, rest, "/", &lab->error));
    EACH (name, &names) {
        if (streq(*name, ".."))
            return lab_fail(lab, BAD_VALUE, "bad path '%.200s': give it without '..'", text);
        if (!streq(*name, "."))
            buffer_add_item(path, "/", *name);
    }
    buffer_add(path, path->length ? "" : ".");
    return buffer_check(path, &lab->error);
}

static spark_status add_version(spark_lab *lab, struct history *history, int64_t time,
                                const strings *columns)
{
    json_t *row = snapshot_json(&history->subject, time);
    json_t *gone = json_array();
    char *const *column = columns->items;
    int64_t modified = reported_number(column[5]);
    char date[DATE_TEXT_SIZE];

    for (size_t i = 6; i < columns->count; i++)
        (void)json_array_append_new(gone, json_text(column[i]));

    json_auto_t *more = json_pack(
        "{so so sI sI ss? so}", "state", json_text(column[1]), "type", json_text(column[2]),
        "bytes", (json_int_t)reported_number(column[3]), "files",
        (json_int_t)reported_number(column[4]), "modified",
        modified > 0 && modified <= UINT32_MAX ? date_format(modified * 1000, date) : NULL, "gone",
        gone);
    TRY(json_push(history->versions, row, &lab->error));
    return json_object_update(row, more) ? fail_memory(&lab->error) : SPARK_OK;
}

/* See print_versions() in snapshots/versions.pl. */
static spark_status add_sighting(spark_lab *lab, struct history *history, const char *line)
{
    AUTO_STRINGS(columns);
    char date[DATE_TEXT_SIZE];

    TRY(snapshot_columns(lab, line, 6, &columns));

    struct sighting sighting = {.time = reported_number(columns.items[0])};
    if (sighting.time <= 0 || sighting.time > UINT32_MAX)
        return lab_fail(lab, HOST_FAILED, "the server's list of versions is garbled");
    if (!is_one_of(columns.items[1], "absent|same"))
        TRY(add_version(lab, history, sighting.time, &columns));
    if (!streq(columns.items[1], "absent"))
        sighting.version =
            json_array_get(history->versions, json_array_size(history->versions) - 1);
    if (sighting.version)
        TRY(json_put(sighting.version, "last_seen",
                     json_string(date_format(sighting.time * 1000, date)), &lab->error));
    return vector_add(&history->sightings, &lab->error, sighting);
}

static spark_status history_begin(spark_lab *lab, const struct spark_request *request,
                                  struct history *history)
{
    history->versions = json_array();
    TRY(model_load_now(lab, &history->model));
    TRY(subject_from_options(lab, &history->model, request->options, true, &history->subject));
    buffer_add_number(&history->project, history->subject.project);
    TRY(buffer_check(&history->project, &lab->error));
    return parse_path(lab, history, request->operands[0], &history->path);
}

static spark_status history_read(spark_lab *lab, struct history *history)
{
    const struct subject *subject = &history->subject;
    CLEANUP(snapshot_call_free)
    struct snapshot_call call = {&history->model, subject->server, .what = "read the snapshots"};

    TRY(snapshot_call_run(lab, &call,
                          WORDS("versions", history->project.data, history->path.data)));
    EACH (line, &call.lines)
        TRY(add_sighting(lab, history, *line));
    return SPARK_OK;
}

static spark_status refuse_unseen(spark_lab *lab, const struct history *history)
{
    const struct subject *subject = &history->subject;

    if (!history->sightings.count)
        return lab_fail(lab, UNKNOWN_RECORD, "%s has no snapshot on %s", subject->name,
                        subject->server->host.name);
    if (json_array_size(history->versions))
        return SPARK_OK;
    return lab_fail(
        lab, UNKNOWN_RECORD,
        "no snapshot of %s has '%.200s'; `sparklab snapshot versions` of its folder names what is gone from there",
        subject->name, history->path.data);
}

spark_status cmd_snapshot_versions(spark_lab *lab, struct spark_request *request)
{
    AUTO(history, history);

    TRY(history_begin(lab, request, &history));
    TRY(history_read(lab, &history));
    TRY(refuse_unseen(lab, &history));
    return json_give(history.versions, &request->answer, &lab->error);
}

/* Snapshots are shown to the minute, so a time without seconds takes in its whole minute. */
static spark_status parse_moment(spark_lab *lab, const struct history *history, const char *text,
                                 int64_t *seconds)
{
    const char *colon = strchr(text, ':');
    int64_t project;
    int64_t time;

    if (snapshot_id_parse(text, &project, seconds))
        return project == history->subject.project
                   ? SPARK_OK
                   : lab_fail(lab, BAD_VALUE, "%s is no snapshot of %s", text,
                              history->subject.name);
    TRY(date_parse(text, DAY_END, lab_setting(lab, "lab.timezone"), date_now(), &time,
                   &lab->error));
    bool has_seconds = colon && strlen(colon) > 3 && colon[3] == ':';
    *seconds = (time + (has_seconds || time % MS_PER_MINUTE ? 0 : MS_PER_MINUTE - 1)) / 1000;
    return SPARK_OK;
}

/* The newest that is not what is there now, or else the newest. */
static int64_t default_time(const struct history *history)
{
    int64_t newest = 0;
    int64_t other = 0;

    EACH (sighting, &history->sightings) {
        newest = sighting->version ? sighting->time : newest;
        if (sighting->version && !streq(json_field(sighting->version, "state"), "current"))
            other = sighting->time;
    }
    return other ? other : newest;
}

static spark_status choose_time(spark_lab *lab, const struct history *history, const char *at,
                                int64_t moment, int64_t *time)
{
    const struct sighting *then = NULL;
    char date[DATE_TEXT_SIZE];
    int64_t project;

    *time = default_time(history);
    if (!at)
        return SPARK_OK;
    EACH (sighting, &history->sightings)
        then = sighting->time <= moment ? sighting : then;
    if (snapshot_id_parse(at, &project, &moment) && (!then || then->time != moment))
        return lab_fail(lab, UNKNOWN_RECORD, "there is no snapshot %s", at);
    if (!then)
        return lab_fail(lab, UNKNOWN_RECORD, "the oldest snapshot of %s is of %s",
                        history->subject.name,
                        date_format(history->sightings.items->time * 1000, date));
    *time = then->time;
    if (then->version)
        return SPARK_OK;
    return lab_fail(lab, UNKNOWN_RECORD,
                    "the snapshot of %s does not have '%.200s'; see `sparklab snapshot versions`",
                    date_format(then->time * 1000, date), history->path.data);
}

/* Before the work, so that a kill cannot keep it out. */
static spark_status record_restore(spark_lab *lab, const struct history *history, int64_t time,
                                   const struct buffer *to)
{
    char date[DATE_TEXT_SIZE];
    AUTO_BUFFER(detail);

    buffer_printf(&detail, "%s as of %s%s%s", history->path.data, date_format(time * 1000, date),
                  to->length ? ", to " : "", buffer_text(to));

    json_auto_t *text = json_text(buffer_text(&detail));
    if (!text || detail.failed)
        return fail_memory(&lab->error);
    TRY(change_start_note(lab));
    TRY(journal_add(lab, "snapshot.restore", history->subject.name, "%s", json_string_value(text)));
    return commit_step(lab, NULL);
}

static spark_status restore(spark_lab *lab, const struct history *history, int64_t time,
                            struct buffer *to)
{
    CLEANUP(snapshot_call_free)
    struct snapshot_call call = {&history->model, history->subject.server, .what = "restore it"};
    AUTO(uid_change_rows, changes);
    AUTO_BUFFER(ids);
    AUTO_BUFFER(seconds);
    AUTO_STRINGS(columns);

    /* A uid that someone has given up since may be another's now. */
    TRY(db_uid_changes_since(lab, time * 1000 - SKEW_MS, &changes));
    describe_new_ids(&changes, &ids);
    buffer_add_number(&seconds, time);
    TRY(buffer_check(&ids, &lab->error));
    TRY(buffer_check(&seconds, &lab->error));
    TRY(record_restore(lab, history, time, to));
    TRY(snapshot_call_run(lab, &call,
                          WORDS("restore", history->project.data, seconds.data, history->path.data,
                                buffer_text(to), buffer_text(&ids))));
    TRY(snapshot_columns(lab, call.lines.count ? call.lines.items[0] : "", 1, &columns));
    buffer_truncate(to, 0);
    buffer_add(to, columns.items[0]);
    return buffer_check(to, &lab->error);
}

spark_status cmd_snapshot_restore(spark_lab *lab, struct spark_request *request)
{
    const char *at = option_text(request->options, "at");
    const char *place = option_text(request->options, "to");
    bool only_shows = option_flag(request->options, "dry-run");
    AUTO(history, history);
    AUTO_BUFFER(to);
    int64_t time = 0;

    TRY(stale_check(lab));
    TRY(history_begin(lab, request, &history));
    TRY(at ? parse_moment(lab, &history, at, &time) : SPARK_OK);
    TRY(place ? parse_path(lab, &history, place, &to) : SPARK_OK);
    if (streq(to.data, "."))
        return lab_fail(lab, BAD_VALUE, "--to takes a name that is free, and not the %s itself",
                        history.subject.kind);
    TRY(history_read(lab, &history));
    TRY(refuse_unseen(lab, &history));
    TRY(choose_time(lab, &history, at, time, &time));
    TRY(only_shows ? SPARK_OK : restore(lab, &history, time, &to));

    json_auto_t *answer = snapshot_json(&history.subject, time);
    TRY(json_put(answer, "path", json_text(history.path.data), &lab->error));
    TRY(json_put(answer, "restored_to", json_text(only_shows ? NULL : to.data), &lab->error));
    return json_give(answer, &request->answer, &lab->error);
}
