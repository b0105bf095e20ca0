#include "steps/wanted.h"

void wanted_free(struct wanted *wanted)
{
    free(wanted->files.items);
    fields_free(&wanted->memory);
    buffer_free(&wanted->summary);
    memset(&wanted->files, 0, sizeof(wanted->files));
}

spark_status wanted_finish(struct wanted *wanted)
{
    TRY(wanted->status);
    buffer_add(&wanted->summary, wanted->base ? wanted->base->digest : "");
    TRY(digest_buffer(&wanted->summary, wanted->digest, wanted->error));
    buffer_free(&wanted->summary);
    return SPARK_OK;
}

void *wanted_allocate(struct wanted *wanted, size_t count, size_t size)
{
    void *block = fields_allocate(&wanted->memory, count, size);

    if (!block)
        WANTED_TRY(wanted, fail_memory(wanted->error));
    return block;
}

int64_t wanted_number(struct wanted *wanted, int64_t number)
{
    buffer_add_bytes(&wanted->summary, &number, sizeof(number));
    return number;
}

const char *wanted_text(struct wanted *wanted, const char *text)
{
    size_t length = text ? strlen(text) : 0;

    (void)wanted_number(wanted, text ? (int64_t)length : -1);
    if (!text)
        return NULL;
    buffer_add_bytes(&wanted->summary, text, length);

    char *copy = wanted_allocate(wanted, length, 1);
    return copy ? memcpy(copy, text, length + 1) : "";
}

const char *wanted_buffer(struct wanted *wanted, const struct buffer *text)
{
    WANTED_TRY(wanted, buffer_check(text, wanted->error));
    return wanted_text(wanted, buffer_text(text));
}

const char *wanted_setting(struct wanted *wanted, const char *key)
{
    return wanted_text(wanted, setting_text(wanted->settings, key));
}

const char *wanted_template(struct wanted *wanted, const char *name,
                            const struct template_value *values)
{
    const char *folder = setting_text(wanted->settings, "lab.templates");
    AUTO_BUFFER(text);

    WANTED_TRY(wanted, values ? template_render(folder, name, values, &text, wanted->error)
                              : template_load(folder, name, &text, wanted->error));
    return wanted_buffer(wanted, &text);
}

static void add_file(struct wanted *wanted, struct wanted_file file, const char *kept_text)
{
    file.path = wanted_text(wanted, file.path);
    file.group = wanted_text(wanted, file.group);
    (void)wanted_number(wanted, file.mode);
    (void)wanted_number(wanted, file.uid);
    file.text = kept_text;
    WANTED_TRY(wanted, vector_add(&wanted->files, wanted->error, file));
}

void want_file(struct wanted *wanted, struct wanted_file file, const struct buffer *text)
{
    add_file(wanted, file, text ? wanted_buffer(wanted, text) : wanted_text(wanted, NULL));
}

void want_template(struct wanted *wanted, struct wanted_file file, const char *name,
                   const struct template_value *values)
{
    add_file(wanted, file,
             name ? wanted_template(wanted, name, values) : wanted_text(wanted, NULL));
}

const struct wanted_file *wanted_file_at(const struct wanted *wanted, const char *path)
{
    for (; wanted; wanted = wanted->base)
        EACH (file, &wanted->files)
            if (streq(file->path, path))
                return file;
    return NULL;
}
