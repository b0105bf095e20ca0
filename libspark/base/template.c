#include "base/template.h"

#include <errno.h>
#include <glob.h>

#include "base/embedded.h"
#include "base/file.h"

enum {
    TEMPLATE_LIMIT = 1 << 20
};

static const char *built_in(const char *name)
{
    for (const struct embedded_file *file = embedded_files; file->name; file++)
        if (streq(after_prefix(file->name, "templates/"), name))
            return file->text;
    return NULL;
}

/* What Perl runs on the hosts takes its orders from this very version. */
static bool may_be_overridden(const char *name)
{
    return !streq(strrchr(name, '.'), ".pl");
}

/* A file that cannot be looked for counts as there, so that reading it tells why. */
static bool find_override(const char *site_folder, const char *name, struct buffer *path)
{
    if (is_blank(site_folder) || !may_be_overridden(name))
        return false;
    buffer_printf(path, "%s/%s", site_folder, name);
    return path->failed || access(buffer_text(path), F_OK) == 0 || errno != ENOENT;
}

spark_status template_list_unused(const char *site_folder, strings *names, struct error *error)
{
    CLEANUP(globfree) glob_t found = {0};
    AUTO_BUFFER(pattern);

    if (is_blank(site_folder))
        return SPARK_OK;
    for (const char *at = site_folder; *at; at++)
        buffer_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    buffer_add(&pattern, "/*/*.[ps][lh]");
    TRY(buffer_check(&pattern, error));
    if (glob(pattern.data, 0, NULL, &found) == GLOB_NOSPACE)
        return fail_memory(error);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = found.gl_pathv[i] + strlen(site_folder) + 1;
        if (!built_in(name) || !may_be_overridden(name))
            TRY(strings_add(names, name, error));
    }
    return SPARK_OK;
}

spark_status template_load(const char *site_folder, const char *name, struct buffer *out,
                           struct error *error)
{
    AUTO_BUFFER(path);

    if (find_override(site_folder, name, &path)) {
        TRY(buffer_check(&path, error));
        return file_read_text(buffer_text(&path), TEMPLATE_LIMIT, out, error);
    }
    if (built_in(name)) {
        buffer_add(out, built_in(name));
        return buffer_check(out, error);
    }
    return fail(error, BAD_FILE, "there is no template %s in %s", name,
                is_blank(site_folder) ? "sparklab" : site_folder);
}

/* A section's tag that has a line to itself takes the line with it. */
static void widen_to_line(const char *text, struct template_tag *tag)
{
    const char *start = tag->start;
    const char *end = tag->end + strspn(tag->end, " \t");

    while (start > text && (start[-1] == ' ' || start[-1] == '\t'))
        start--;
    if ((start == text || start[-1] == '\n') && (*end == '\n' || !*end)) {
        tag->start = start;
        tag->end = end + (*end == '\n');
    }
}

/* A malformed tag has no name. */
static bool next_tag(const char *text, const char *from, struct template_tag *tag)
{
    *tag = (struct template_tag){.start = strstr(from, "{{")};
    if (!tag->start)
        return false;
    while (tag->start[2] == '{')
        tag->start++;

    const char *at = tag->start + 2 + strspn(tag->start + 2, " ");
    if (*at == '#' || *at == '/')
        tag->kind = *at++;
    at += strspn(at, " ");

    size_t length = strcspn(at, " }\n");
    tag->end = after_prefix(at + length + strspn(at + length, " "), "}}");
    if (!tag->end || length >= sizeof(tag->name)) {
        tag->end = at;
        return true;
    }
    memcpy(tag->name, at, length);
    if (tag->kind)
        widen_to_line(text, tag);
    return true;
}

bool template_uses(const char *text, const char *name)
{
    struct template_tag tag;

    for (const char *at = text; next_tag(text, at, &tag); at = tag.end)
        if (streq(tag.name, name))
            return true;
    return false;
}

const struct template_tag *template_section(const struct template_tag *tag, const char *name)
{
    do
        tag = tag->outer;
    while (tag && !streq(tag->name, name));
    return tag;
}

struct filling {
    const char *origin, *text, *at;
    const struct template_source *source;
    struct buffer *out;
    struct error *error;
};

static spark_status refuse(const struct filling *filling, const struct template_tag *tag,
                           const char *why)
{
    size_t line = 1;

    for (const char *at = filling->text; at < tag->start; at++)
        line += *at == '\n';
    return fail(filling->error, BAD_FILE, "line %zu of the template%s%s: {{%.1s%s}} %s", line,
                *filling->origin ? " " : "", filling->origin, &tag->kind, tag->name, why);
}

static spark_status check_tag(const struct filling *filling, const struct template_tag *tag)
{
    if (!*tag->name)
        return refuse(filling, tag, "lacks its name or its closing braces");
    if (tag->kind && template_section(tag, tag->name))
        return refuse(filling, tag, "is open already");

    const char *fault = filling->source->check(filling->source->data, tag);
    return fault ? refuse(filling, tag, fault) : SPARK_OK;
}

/* Goes through a section once, or through all for NULL. One that is not shown is only checked. */
// NOLINTNEXTLINE(misc-no-recursion): only known sections nest, and none in itself.
static spark_status fill_section(struct filling *filling, const struct template_tag *section)
{
    const struct template_source *source = filling->source;
    bool is_shown = !section || section->count;
    struct template_tag tag;

    while (next_tag(filling->text, filling->at, &tag)) {
        if (is_shown && tag.start > filling->at)
            buffer_add_bytes(filling->out, filling->at, (size_t)(tag.start - filling->at));
        filling->at = tag.end;
        tag.outer = section;
        if (tag.kind == '/')
            return section && streq(section->name, tag.name)
                       ? SPARK_OK
                       : refuse(filling, &tag, "does not close the section that is open");
        TRY(check_tag(filling, &tag));
        if (!tag.kind && is_shown)
            TRY(source->add(source->data, &tag, filling->out, filling->error));
        if (!tag.kind)
            continue;
        tag.count = is_shown && source->count ? source->count(source->data, &tag) : 0;
        do {
            filling->at = tag.end;
            TRY(fill_section(filling, &tag));
        } while (++tag.index < tag.count);
    }
    return section ? refuse(filling, section, "is not closed") : SPARK_OK;
}

spark_status template_fill_from(const char *origin, const char *text,
                                const struct template_source *source, struct buffer *out,
                                struct error *error)
{
    struct filling filling = {origin, text, text, source, out, error};

    TRY(fill_section(&filling, NULL));
    buffer_add(out, filling.at);
    return buffer_check(out, error);
}

struct value_list {
    const struct template_value *values;
    struct buffer fault;
};

static const struct template_value *find_value(const struct value_list *list, const char *name)
{
    const struct template_value *value = list->values;

    while (value->name && !streq(value->name, name))
        value++;
    return value;
}

static const char *check_value(void *data, const struct template_tag *tag)
{
    struct value_list *list = data;

    if (!tag->kind && find_value(list, tag->name)->name)
        return NULL;
    buffer_add(&list->fault, "is not known; it can use:");
    for (const struct template_value *value = list->values; value->name; value++)
        buffer_printf(&list->fault, " {{%s}}", value->name);
    return buffer_text(&list->fault);
}

static spark_status add_value(void *data, const struct template_tag *tag, struct buffer *out,
                              struct error *error)
{
    buffer_add(out, find_value(data, tag->name)->text);
    return buffer_check(out, error);
}

spark_status template_fill(const char *origin, const char *text,
                           const struct template_value *values, struct buffer *out,
                           struct error *error)
{
    struct value_list list = {.values = values};
    const struct template_source source = {.check = check_value, .add = add_value, .data = &list};
    spark_status status = template_fill_from(origin, text, &source, out, error);

    buffer_free(&list.fault);
    return status;
}

spark_status template_render(const char *site_folder, const char *name,
                             const struct template_value *values, struct buffer *out,
                             struct error *error)
{
    AUTO_BUFFER(text);

    TRY(template_load(site_folder, name, &text, error));
    return template_fill(name, buffer_text(&text), values, out, error);
}
