#include "report/doctor/checkup.h"

enum {
    DETAIL_LIMIT = 400
};

#define MORE "; and more"

const char *grade_text(enum grade grade)
{
    static const char *const texts[] = {"ok", "skip", "warn", "fail"};

    return texts[grade];
}

bool exam_try(const struct exam *exam, spark_status status)
{
    if (exam->checkup->status == SPARK_OK)
        exam->checkup->status = status;
    return status == SPARK_OK;
}

int64_t exam_setting(const struct exam *exam, const char *key)
{
    return setting_number(exam->checkup->lab->settings, key);
}

static struct finding *find(const struct checkup *checkup, const struct host *host,
                            const char *check)
{
    for (size_t i = checkup->findings.count; i-- > 0;) {
        struct finding *finding = &checkup->findings.items[i];
        if (finding->host == host && streq(finding->check, check))
            return finding;
    }
    return NULL;
}

static void add_detail(struct buffer *detail, const struct buffer *text)
{
    detail->failed |= text->failed;
    if (strstr(buffer_text(detail), buffer_text(text)))
        return;
    if (detail->length < DETAIL_LIMIT)
        buffer_add_item(detail, "; ", buffer_text(text));
    else if (!strstr(buffer_text(detail), MORE))
        buffer_add(detail, MORE);
}

void exam_report(const struct exam *exam, enum grade grade, const char *fix, const char *format,
                 ...)
{
    struct checkup *checkup = exam->checkup;
    const struct host *host = exam->survey ? exam->survey->host : NULL;
    struct finding *finding = find(checkup, host, exam->check);
    AUTO_BUFFER(text);
    va_list arguments;

    if (!finding && !(finding = vector_push(&checkup->findings))) {
        (void)exam_try(exam, fail_memory(&checkup->lab->error));
        return;
    }
    if (!finding->check || grade > finding->grade) {
        buffer_free(&finding->detail);
        *finding = (struct finding){.host = host, .check = exam->check, .grade = grade, .fix = fix};
    }
    if (grade < finding->grade)
        return;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    add_detail(&finding->detail, &text);
    (void)exam_try(exam, buffer_check(&finding->detail, &checkup->lab->error));
}

const char *first_failed(const struct checkup *checkup, const struct host *host,
                         const char *const *checks)
{
    for (; *checks; checks++) {
        const struct finding *finding = find(checkup, host, *checks);
        if (finding && finding->grade == GRADE_FAIL)
            return *checks;
    }
    return NULL;
}

const struct survey *server_at(const struct exam *exam, const char *target)
{
    const struct checkup *checkup = exam->checkup;

    for (size_t i = 0; i < checkup->model->servers.count; i++)
        if (streq(exam->survey->node->targets[i], target))
            return &checkup->surveys.items[i];
    return NULL;
}

bool exam_skip_if_explained(const struct exam *exam, const char *target)
{
    const struct survey *server = server_at(exam, target);
    const char *own =
        FAILED_ANY(exam->checkup, exam->survey->host, "link", "mtu", "rdma", "reach", "path-mtu");
    const char *servers = server ? FAILED_ANY(exam->checkup, server->host, "nfs", "link", "mtu",
                                              "rdma", "rdma-listener")
                                 : NULL;

    if (servers)
        exam_skip(exam, "%s fails the check %s", server->host->name, servers);
    else if (own && !streq(own, exam->check))
        exam_skip(exam, "it fails the check %s", own);
    else
        return false;
    return true;
}

void vote_cast(const struct exam *exam, struct vote *vote, const char *value)
{
    const char *key;
    json_t *count;

    if (!vote->counts)
        vote->counts = json_object();
    json_int_t seen = json_integer_value(json_object_get(vote->counts, value));
    if (!exam_try(exam, json_put(vote->counts, value, json_integer(seen + 1),
                                 &exam->checkup->lab->error)))
        return;
    vote->voters++;
    vote->most = 0;
    json_object_foreach (vote->counts, key, count) {
        if ((size_t)json_integer_value(count) > vote->most) {
            vote->most = (size_t)json_integer_value(count);
            vote->winner = key;
        }
    }
}

void vote_free(struct vote *vote)
{
    json_decref(vote->counts);
}
