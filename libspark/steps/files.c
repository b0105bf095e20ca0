#include "steps/files.h"

#include "base/quote.h"

#define PENDING_FOLDER HOST_STATE "/owed"

struct planned_file {
    const char *path;
    struct file file;
    const char *topic, *key;
    struct planned_file *earlier;
};

static const struct file absent = {.is_known = true, .name = "", .real = "", .text = ""};

static void foresee(struct plan *plan, const char *path, struct file file)
{
    struct planned_file *entry =
        plan->is_in_fallback ? NULL : plan_allocate(plan, 1, sizeof(*entry));

    if (!entry)
        return;
    *entry = (struct planned_file){plan_text(plan, "%s", path), file, plan->topic, plan->key,
                                   plan->planned_files};
    plan->planned_files = entry;
}

static const struct file *foreseen(const struct plan *plan, const char *path)
{
    for (const struct planned_file *entry = plan->planned_files; entry; entry = entry->earlier)
        if (streq(entry->path, path) && !plan_has_failed(plan, entry->topic, entry->key))
            return &entry->file;
    return NULL;
}

struct file planned_file(struct plan *plan, const char *path)
{
    const struct file *file = foreseen(plan, path);

    return file ? *file : fact_file(plan, path);
}

static struct file regular_file(mode_t mode, int64_t uid, int64_t gid, const char *text)
{
    if (!text)
        return absent;
    return (struct file){.is_known = true,
                         .exists = true,
                         .mode = S_IFREG | mode,
                         .uid = uid,
                         .gid = gid,
                         .name = "",
                         .real = "",
                         .text = text,
                         .length = strlen(text)};
}

static int64_t gid_named(struct plan *plan, const char *name)
{
    if (!name)
        return 0;

    const char *start = plan_text(plan, "\n%s:", name);
    const char *line = strstr(plan_text(plan, "\n%s", fact_file(plan, "/etc/group").text), start);
    const char *field = line ? strchr(line + strlen(start), ':') : NULL;
    if (field)
        return strtoll(field + 1, NULL, 10);
    if (!plan_is_waiting(plan))
        (void)plan_refuse(plan, "it has no group %s", name);
    return 0;
}

static struct file as_file(struct plan *plan, const struct wanted_file *file)
{
    return regular_file(file->mode ? file->mode : 0644, file->uid, gid_named(plan, file->group),
                        file->text);
}

static bool has_same_status(struct file a, struct file b)
{
    return a.mode == b.mode && a.uid == b.uid && a.gid == b.gid && a.is_link == b.is_link;
}

bool file_is_right(struct plan *plan, const struct wanted_file *file)
{
    struct file found = planned_file(plan, file->path);
    struct file wanted = as_file(plan, file);

    return found.is_known && has_same_status(found, wanted) &&
           file_has(found, wanted.text, wanted.length);
}

bool files_are_right(struct plan *plan, struct file_list files)
{
    bool are_right = true;

    EACH (file, &files)
        are_right &= file_is_right(plan, file);
    return are_right;
}

/* Beside the file, under a name that no program which reads a whole folder takes. */
static const char *staged_path(struct plan *plan, const char *path)
{
    const char *name = strrchr(path, '/') + 1;

    return plan_text(plan, "%.*s.%s.sparklab-new", (int)(name - path), path, name);
}

static void write_at(struct plan *plan, const char *path, const char *place, struct file file)
{
    struct step *step = plan_step(plan, plan_text(plan, "write %s", path), "file_write",
                                  WORDS(place, plan_text(plan, "%o", file.mode & 07777),
                                        plan_number(plan, file.uid), plan_number(plan, file.gid)));

    step_add_content(plan, step, file.text, file.length);
}

static void stage(struct plan *plan, const char *path, struct file file)
{
    if (S_ISREG(file.mode))
        write_at(plan, path, staged_path(plan, path), file);
}

void plan_remove(struct plan *plan, const char *path)
{
    (void)plan_step(plan, plan_text(plan, "remove %s", path), "file_remove", WORDS(path));
}

static void put_in_place(struct plan *plan, const char *path, struct file file)
{
    if (S_ISREG(file.mode))
        (void)plan_step(plan, plan_text(plan, "replace %s", path), "file_rename",
                        WORDS(staged_path(plan, path), path));
    else
        plan_remove(plan, path);
    foresee(plan, path, file);
}

static const char *status_text(struct plan *plan, struct file file)
{
    if (!file.exists)
        return "absent";
    return plan_text(plan, "%o %s:%s%s", file.mode & 07777, plan_number(plan, file.uid),
                     plan_number(plan, file.gid),
                     file.is_link         ? ", a link"
                     : S_ISREG(file.mode) ? ""
                                          : ", no regular file");
}

static void add_diff(struct plan *plan, const char *text)
{
    struct pieces lines = plan_lines(plan, text);

    EACH (line, &lines) {
        struct pieces cells = plan_columns(plan, *line, '\t');
        EACH (cell, &cells) {
            buffer_add(&plan->log.diff, cell == cells.items ? "" : " ");
            quote_terminal(&plan->log.diff, *cell);
        }
        buffer_add_char(&plan->log.diff, '\n');
    }
}

static void show_change(struct plan *plan, const char *path, struct file old, struct file new)
{
    plan_change(plan, "%s", path);
    if (!plan->shows_diffs || !plan_is_sound(plan))
        return;
    if (old.exists && !has_same_status(old, new))
        add_diff(plan, plan_text(plan, "# %s: %s -> %s", path, status_text(plan, old),
                                 status_text(plan, new)));
    if (((new.exists ? new.mode : old.mode) & (S_IWUSR | S_IROTH)) == S_IWUSR)
        add_diff(plan, plan_text(plan, "# %s holds secrets, so its lines are not shown", path));
    else
        add_diff(plan, fact_run(plan, 0, new.text,
                                WORDS("diff", "-auN", "--label", path, "--label",
                                      plan_text(plan, "%s (wanted)", path), path, "-"))
                           .out);
}

struct replacement {
    const char *path;
    struct file old, new;
};

struct replacements {
    struct replacement *items;
    size_t count;
};

static void replace(struct plan *plan, struct replacements changes, const struct activation *how)
{
    plan_fallback_begin(plan);
    EACH (change, &changes)
        plan_remove(plan, staged_path(plan, change->path));
    plan_fallback_end(plan);
    EACH (change, &changes) {
        stage(plan, change->path, change->new);
        if (how->vet && change->new.exists)
            how->vet(plan, staged_path(plan, change->path), how->data);
    }
    if (how->activate)
        plan_mark_pending(plan, plan->topic, "");
    EACH (change, &changes)
        put_in_place(plan, change->path, change->new);
    plan_fallback_drop(plan);
}

static void put_back_on_failure(struct plan *plan, struct replacements changes,
                                const struct activation *how)
{
    AUTO_BUFFER(paths);

    plan_fallback_begin(plan);
    EACH (change, &changes)
        stage(plan, change->path, change->old);
    EACH (change, &changes) {
        put_in_place(plan, change->path, change->old);
        buffer_add_item(&paths, " ", change->path);
    }
    plan_note(plan, "the previous %s was put back", plan_keep(plan, &paths));
    how->activate(plan, how->data);
    plan_clear_pending(plan, plan->topic);
    plan_fallback_end(plan);
}

bool plan_files(struct plan *plan, struct file_list files, const struct activation *activation)
{
    const struct activation *how = activation ? activation : &(struct activation){0};
    struct replacements changes = {plan_allocate(plan, files.count, sizeof(struct replacement)), 0};
    bool is_pending = how->activate && pending_work(plan, plan->topic);

    EACH (file, &files)
        if (!file_is_right(plan, file) && changes.items)
            changes.items[changes.count++] = (struct replacement){
                file->path, planned_file(plan, file->path), as_file(plan, file)};
    /* A pass that waits for these files knows nothing of what their activation has to ask. */
    EACH (change, &changes)
        if (!change->old.is_known)
            return plan_is_sound(plan);
    EACH (change, &changes)
        show_change(plan, change->path, change->old, change->new);
    if (changes.count)
        replace(plan, changes, how);
    else if (is_pending)
        plan_change(plan, "a reload that an earlier run did not finish");
    if (!how->activate || (!changes.count && !is_pending))
        return plan_is_sound(plan);
    if (changes.count && !how->keeps_new)
        put_back_on_failure(plan, changes, how);
    how->activate(plan, how->data);
    plan_fallback_drop(plan);
    plan_clear_pending(plan, plan->topic);
    return plan_is_sound(plan);
}

bool plan_file(struct plan *plan, struct wanted_file file, const struct activation *activation)
{
    return plan_files(plan, (struct file_list){&file, 1}, activation);
}

struct file_list files_of_topic(struct plan *plan, const struct wanted *wanted, const char *topic)
{
    size_t most = 0;

    for (const struct wanted *part = wanted; part; part = part->base)
        most += part->files.count;

    struct file_list list = {plan_allocate(plan, most, sizeof(struct wanted_file)), 0};
    for (const struct wanted *part = wanted; part && list.items; part = part->base)
        EACH (file, &part->files)
            if (streq(file->topic, topic))
                list.items[list.count++] = *file;
    return list;
}

bool plan_topic(struct plan *plan, const struct wanted *wanted, const char *topic,
                const struct activation *activation)
{
    return plan_group(plan, topic, NULL) &&
           plan_files(plan, files_of_topic(plan, wanted, topic), activation);
}

bool plan_no_topic(struct plan *plan, const struct wanted *wanted, const char *topic,
                   const struct activation *activation)
{
    struct file_list files = files_of_topic(plan, wanted, topic);
    struct activation how = activation ? *activation : (struct activation){0};

    how.keeps_new = true;
    EACH (file, &files)
        file->text = NULL;
    return plan_group(plan, topic, NULL) && plan_files(plan, files, &how);
}

const char *backup_of(struct plan *plan, const char *path)
{
    AUTO_BUFFER(backup);

    buffer_add(&backup, HOST_STATE "/backup/");
    for (; *path; path++)
        buffer_add_char(&backup, (char)(*path == '/' ? '%' : *path));
    return plan_keep(plan, &backup);
}

bool plan_edit(struct plan *plan, const char *path, const char *text)
{
    struct file old = planned_file(plan, path);

    if (!old.is_known || (old.exists && streq(old.text, text)))
        return plan_is_sound(plan);
    if (old.exists && (!S_ISREG(old.mode) || old.length != strlen(old.text)))
        return plan_refuse(plan, "%s is no text file", path);

    const char *backup = backup_of(plan, path);
    const char *real = old.is_link ? old.real : path;
    struct file new =
        regular_file(old.exists ? old.mode : 0644, old.uid, old.gid, plan_text(plan, "%s", text));
    if (*real != '/')
        return plan_refuse(plan, "%s is a link that leads nowhere", path);
    new.is_link = old.is_link;
    new.real = old.real;
    show_change(plan, path, old, new);
    if (old.exists && !foreseen(plan, backup) && !fact_exists(plan, backup)) {
        stage(plan, backup, old);
        put_in_place(plan, backup, old);
    }
    stage(plan, real, new);
    put_in_place(plan, real, new);
    foresee(plan, path, new);
    return plan_is_sound(plan);
}

const char *without_marked_lines(struct plan *plan, const char *text)
{
    struct pieces lines = plan_lines(plan, text);
    size_t mark = strlen(LINE_MARK);
    AUTO_BUFFER(kept);

    EACH (line, &lines) {
        size_t length = strlen(*line);
        if (length >= mark && streq(*line + length - mark, LINE_MARK))
            continue;
        buffer_add(&kept, *line);
        buffer_add_char(&kept, '\n');
    }
    return plan_keep(plan, &kept);
}

bool plan_remove_marked_lines(struct plan *plan, const char *path)
{
    const char *text = planned_file(plan, path).text;

    return strstr(text, LINE_MARK) ? plan_edit(plan, path, without_marked_lines(plan, text))
                                   : plan_is_sound(plan);
}

void plan_remember(struct plan *plan, const char *path, mode_t mode, const char *text)
{
    struct file old = planned_file(plan, path);
    struct file new = regular_file(mode, 0, 0, text ? plan_text(plan, "%s", text) : NULL);

    if (!plan->is_in_fallback && old.exists == new.exists &&streq(old.text, new.text))
        return;
    stage(plan, path, new);
    put_in_place(plan, path, new);
}

const char *pending_work(struct plan *plan, const char *name)
{
    const struct file *planned = foreseen(plan, plan_text(plan, PENDING_FOLDER "/%s", name));
    struct file mark =
        planned ? *planned : file_among(fact_folder(plan, LOOK_TEXT, PENDING_FOLDER), name);

    return mark.exists ? mark.text : NULL;
}

void plan_mark_pending(struct plan *plan, const char *name, const char *more_text)
{
    const char *path = plan_text(plan, PENDING_FOLDER "/%s", name);
    const char *text = pending_work(plan, name);

    if (text && !*more_text && !plan->is_in_fallback)
        return;
    step_add_content(plan,
                     plan_step(plan, plan_text(plan, "write %s", path), "file_append", WORDS(path)),
                     more_text, strlen(more_text));
    foresee(plan, path,
            regular_file(0644, 0, 0, plan_text(plan, "%s%s", text ? text : "", more_text)));
}

void plan_clear_pending(struct plan *plan, const char *name)
{
    if (pending_work(plan, name) || plan->is_in_fallback)
        put_in_place(plan, plan_text(plan, PENDING_FOLDER "/%s", name), absent);
}

struct step *plan_tell(struct plan *plan, const char *what, const char *path, const char *value)
{
    return plan_step(plan, what, "file_tell", WORDS(path, value));
}

struct step *plan_folder(struct plan *plan, const char *path, mode_t mode)
{
    return plan_step(plan, plan_text(plan, "create %s", path), "file_make_folder",
                     WORDS(path, plan_text(plan, "%o", mode)));
}
