#include "base/template.h"

#include <errno.h>

#include "base/embedded.h"
#include "base/file.h"

enum {
    TEMPLATE_LIMIT = 1 << 20
};

/* A file that cannot be looked for counts as there, so that reading it tells why. */
static bool find_override(const char *site_folder, const char *name, struct buffer *path)
{
    if (is_blank(site_folder))
        return false;
    buffer_printf(path, "%s/%s", site_folder, name);
    return path->failed || access(buffer_text(path), F_OK) == 0 || errno != ENOENT;
}

bool template_is_overridden(const char *site_folder, const char *name)
{
    AUTO_BUFFER(path);

    return find_override(site_folder, name, &path);
}

spark_status template_load(const char *site_folder, const char *name, struct buffer *out,
                           struct error *error)
{
    AUTO_BUFFER(path);

    if (find_override(site_folder, name, &path)) {
        TRY(buffer_check(&path, error));
        return file_read_text(buffer_text(&path), TEMPLATE_LIMIT, out, error);
    }
    for (const struct embedded_file *file = embedded_files; file->name; file++) {
        if (streq(after_prefix(file->name, "templates/"), name)) {
            buffer_add(out, file->text);
            return buffer_check(out, error);
        }
    }
    return fail(error, SPARK_INVALID, "there is no template %s in %s", name,
                is_blank(site_folder) ? "sparklab" : site_folder);
}

static spark_status unknown_name(const char *origin, const char *name, size_t length,
                                 const struct template_value *values, struct error *error)
{
    AUTO_BUFFER(known);

    for (; values->name; values++)
        buffer_add_item(&known, ", ", values->name);
    return fail(error, SPARK_INVALID, "template %s: unknown name {{%.*s}}; it can use: %s", origin,
                (int)(length < 64 ? length : 64), name, buffer_text(&known));
}

spark_status template_fill(const char *origin, const char *text,
                           const struct template_value *values, struct buffer *out,
                           struct error *error)
{
    for (const char *open; (open = strstr(text, "{{"));) {
        const char *name = open + 2 + strspn(open + 2, " ");
        size_t length = strcspn(name, " }\n");
        const char *close = name + length + strspn(name + length, " ");
        const struct template_value *value = values;

        while (value->name &&
               (strlen(value->name) != length || memcmp(value->name, name, length) != 0))
            value++;
        if (!value->name)
            return unknown_name(origin, name, length, values, error);
        if (!after_prefix(close, "}}"))
            return fail(error, SPARK_INVALID, "template %s: {{%s is not closed by }}", origin,
                        value->name);
        buffer_add_bytes(out, text, (size_t)(open - text));
        buffer_add(out, value->text);
        text = close + 2;
    }
    buffer_add(out, text);
    return buffer_check(out, error);
}

spark_status template_render(const char *site_folder, const char *name,
                             const struct template_value *values, struct buffer *out,
                             struct error *error)
{
    AUTO_BUFFER(text);

    TRY(template_load(site_folder, name, &text, error));
    return template_fill(name, buffer_text(&text), values, out, error);
}
