#include "jobs/audit/rotation.h"

enum {
    /* A file is known by so much of its first line, which no rotation changes. */
    HEAD_BYTES = 120,
    LONGEST_LINE = 64 << 10,
    TEXT_ROOM = 1 << 20, /* only the spool needs larger pages */
    MOST_CHUNKS = 32,
};

size_t log_room(const struct page *page, const struct log *log)
{
    return log->kind == &spool_kind || page->room < TEXT_ROOM ? page->room : TEXT_ROOM;
}

/* NULL until the first line, or enough of it, has been written. */
static const char *name_of(struct plan *plan, const struct field *head)
{
    const char *end = memchr(head->text, '\n', head->length);
    AUTO_BUFFER(name);

    if (head->length > HEAD_BYTES || (!end && head->length < HEAD_BYTES))
        return NULL;
    for (const char *at = head->text; at < (end ? end + 1 : head->text + HEAD_BYTES); at++)
        buffer_printf(&name, "%02x", (unsigned char)*at);
    return plan_keep(plan, &name);
}

/* By what follows the log's own path, whether logrotate numbers or dates it. 0 for a stranger. */
static double age_of(const struct log *log, const char *suffix)
{
    bool is_rotated = *suffix == '.' || *suffix == '-';
    size_t digits = strspn(suffix + is_rotated, "0123456789");
    const char *rest = digits ? suffix + is_rotated + digits : suffix;
    double number = digits ? (double)strtoll(suffix + is_rotated, NULL, 10) : 0;

    if (log->kind == &spool_kind)
        return digits && !is_rotated && streq(rest, ".log") ? -1 - number : 0;
    if ((*rest && !streq(rest, ".gz")) || (digits && !is_rotated))
        return 0;
    /* While a file is compressed, the original is the one that is whole. */
    return (!digits ? -1e30 : *suffix == '.' ? 1 + number : -1 - number) + (*rest ? 0.5 : 0);
}

static int compare_ages(const void *first, const void *second)
{
    const struct log_file *a = first, *b = second;

    return a->age > b->age ? -1 : a->age < b->age ? 1 : strcmp(a->path, b->path);
}

bool ask_log_files(struct plan *plan, const struct log *log, const char *prefix,
                   struct log_files *files)
{
    const fields *answer = plan_fact(plan, plan_text(plan, "read %s", prefix), READ_SECONDS,
                                     "log_heads", WORDS(prefix, plan_number(plan, HEAD_BYTES)));
    size_t most = answer ? answer->count / 4 : 0;

    *files = (struct log_files){plan_allocate(plan, most, sizeof(*files->items)), 0};
    if (!answer || !files->items)
        return false;
    for (size_t i = 0; i < most; i++) {
        const struct field *field = &answer->items[4 * i];
        const char *suffix = after_prefix(field->text, prefix);
        double age = suffix ? age_of(log, suffix) : 0;
        if (age != 0)
            files->items[files->count++] =
                (struct log_file){field->text,
                                  field[2].text,
                                  name_of(plan, &field[2]),
                                  reported_number(field[1].text),
                                  age,
                                  .is_damaged = streq(field[3].text, "1")};
    }
    qsort(files->items, files->count, sizeof(*files->items), compare_ages);
    return true;
}

/* Those that are still to read, from the one with the position if that is there. */
static struct log_files files_to_read(struct plan *plan, struct log_files all, const char *name)
{
    struct lookup_table seen = {0};
    size_t first = all.count;

    for (size_t i = all.count; i-- > 0;) {
        struct log_file file = all.items[i];
        if (!file.name && file.is_damaged && first < all.count)
            all.items[first].follows_damage = true;
        if (!file.name || lookup_table_find(&seen, file.name, NULL))
            continue;
        PLAN_TRY(plan, lookup_table_set(&seen, file.name, 1, plan->error));
        all.items[--first] = file;
        if (streq(file.name, name))
            break;
    }
    lookup_table_free(&seen);
    return (struct log_files){all.items + first, all.count - first};
}

static int64_t first_time(const struct page *page, const struct log *log,
                          const struct log_file *file)
{
    const char *rest;

    return log->kind->time_of(&page->clock, file->head, &rest);
}

static void lose_place(struct log *log)
{
    log->from = (struct position){log->from.time, .skips = true, .is_lost = true};
}

/* A first collection wants all since the enrolment, and nothing from before. */
static void begin(const struct page *page, struct log *log, struct log_files *files)
{
    if (log->kind == &spool_kind) {
        const char *number = strstr(files->items->head, " segment ");
        log->from.is_lost = number && strtoll(number + strlen(" segment "), NULL, 10) > 1;
        return;
    }
    log->from.is_lost = first_time(page, log, files->items) > log->covered;
    for (; files->count > 1; files->items++, files->count--) {
        int64_t next = first_time(page, log, files->items + 1);
        if (!next || next > log->from.time)
            break;
    }
}

/* Gives the bytes, and a field that is "1" if damage ends them. */
static const struct field *ask_bytes(struct plan *plan, const char *path, int64_t offset,
                                     size_t count)
{
    const fields *answer =
        plan_fact(plan, plan_text(plan, "read %s", path), READ_SECONDS, "log_bytes",
                  WORDS(path, plan_number(plan, offset), plan_number(plan, (int64_t)count)));

    if (answer && answer->count == 2 && answer->items->length <= count)
        return answer->items;
    if (answer)
        (void)plan_refuse(plan, "its answer cannot be read");
    return NULL;
}

/* With the byte before the position, which shows that the file still reaches it. */
static bool ask_chunk(struct plan *plan, struct log *log, struct log_file *file, size_t *room)
{
    int64_t offset = streq(file->name, log->from.name) ? log->from.offset : 0;
    size_t lead = offset > 0;
    size_t count = *room > LONGEST_LINE ? *room : LONGEST_LINE;
    const struct field *bytes = ask_bytes(plan, file->path, offset - (int64_t)lead, count);
    /* Read last, this shows whether a rotation has put another file at the path. */
    const struct field *head = ask_bytes(plan, file->path, 0, HEAD_BYTES);

    if (!bytes || !head)
        return false;
    if (!streq(name_of(plan, head), file->name)) {
        log->has_more = true;
    } else if (bytes->length < lead) {
        lose_place(log);
    } else {
        log->has_more = bytes->length == count;
        log->chunks.items[log->chunks.count++] = (struct chunk){file->name,
                                                                offset,
                                                                bytes->text + lead,
                                                                bytes->length - lead,
                                                                lead && *bytes->text != '\n',
                                                                log->has_more,
                                                                file->follows_damage};
        file->is_damaged = streq(bytes[1].text, "1");
        *room -= bytes->length < *room ? bytes->length : *room;
    }
    return true;
}

void ask_chunks(struct plan *plan, const struct page *page, struct log *log, struct log_files all)
{
    size_t room = log_room(page, log);

    log->from = position_parse(plan, log->kind, log->position,
                               log->kind == &spool_kind ? 0 : log->covered - 1000);

    struct log_files files = files_to_read(plan, all, log->from.name);
    if (log->from.name && !(files.count && streq(files.items->name, log->from.name)))
        lose_place(log);
    else if (!log->position && files.count)
        begin(page, log, &files);
    if (!(log->chunks.items = plan_allocate(plan, MOST_CHUNKS, sizeof(struct chunk))))
        return;
    EACH (file, &files) {
        file->follows_damage |= file > files.items && file[-1].is_damaged;
        log->has_more |= !room || log->chunks.count == MOST_CHUNKS;
        if (!log->has_more && !ask_chunk(plan, log, file, &room))
            return;
    }
    log->is_fetched = true;
}
