#include "backend/nfs/export_template.h"

#include "backend/nfs/backend.h"
#include "base/quote.h"

enum {
    DEPTH_LIMIT = 8,
    NAME_SIZE = 32,
};

#define PLAIN_PATH "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-"

struct tag {
    const char *start, *end;
    char kind; /* '#' opens a section, '/' closes one, and 0 is a value */
    char name[NAME_SIZE];
};

struct filler {
    const char *text;
    const shares *list;
    const struct share_numbering *numbering;
    struct buffer *out;
    struct error *error;
    const struct share *share;
    const struct client *client;
    struct section {
        struct tag opening;
        bool shown;
    } sections[DEPTH_LIMIT];
    size_t depth;
};

/* A section's tag that has a line to itself takes the line with it. */
static void widen_to_line(const char *text, struct tag *tag)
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
static bool next_tag(const char *text, const char *from, struct tag *tag)
{
    *tag = (struct tag){.start = strstr(from, "{{")};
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
    if (!tag->end || length >= NAME_SIZE) {
        tag->end = at;
        return true;
    }
    memcpy(tag->name, at, length);
    if (tag->kind)
        widen_to_line(text, tag);
    return true;
}

bool export_template_uses(const char *text, const char *name)
{
    struct tag tag;

    for (const char *at = text; next_tag(text, at, &tag); at = tag.end)
        if (streq(tag.name, name))
            return true;
    return false;
}

static spark_status refuse(const struct filler *filler, const struct tag *tag, const char *why)
{
    size_t line = 1;

    for (const char *at = filler->text; at < tag->start; at++)
        line += *at == '\n';
    return fail(filler->error, SPARK_INVALID, "line %zu of the template: {{%.1s%s}} %s", line,
                &tag->kind, tag->name, why);
}

static bool is_shown(const struct filler *filler)
{
    return !filler->depth || filler->sections[filler->depth - 1].shown;
}

static bool is_inside(const struct filler *filler, const char *name)
{
    for (size_t i = 0; i < filler->depth; i++)
        if (streq(filler->sections[i].opening.name, name))
            return true;
    return false;
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && !streq(*names, name))
        names++;
    return *names;
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Also in what is not shown, so that one filling finds every mistake. */
static spark_status check_place(const struct filler *filler, const struct tag *tag)
{
    bool of_export = is_among(tag->name, tag->kind ? NAMES("client", "more")
                                                   : NAMES("path", "path_octal", "path_quoted",
                                                           "pseudo", "id", "security"));
    bool of_client = is_among(tag->name, tag->kind ? NAMES("rw", "ro", "all_squash", "root_squash")
                                                   : NAMES("address", "uid", "gid"));

    if (!*tag->name)
        return refuse(filler, tag, "lacks its name or its closing braces");
    if (!of_export && !of_client && !(tag->kind && streq(tag->name, "export")))
        return refuse(filler, tag, "is not known; the manual's page on storage lists the names");
    if (of_export && !is_inside(filler, "export"))
        return refuse(filler, tag, "belongs inside {{#export}}");
    if (of_client && !is_inside(filler, "client"))
        return refuse(filler, tag, "belongs inside {{#client}}");
    if (!tag->kind && is_among(tag->name, NAMES("uid", "gid")) && !is_inside(filler, "all_squash"))
        return refuse(filler, tag, "belongs inside {{#all_squash}}");
    if (tag->kind && (is_inside(filler, tag->name) || filler->depth == DEPTH_LIMIT))
        return refuse(filler, tag, "is open already");
    return SPARK_OK;
}

static bool has_more(const struct filler *filler)
{
    if (filler->client)
        return position_in(&filler->share->clients, filler->client) + 1 <
               filler->share->clients.count;
    return filler->share && position_in(filler->list, filler->share) + 1 < filler->list->count;
}

static bool enter_section(struct filler *filler, const char *name)
{
    const struct client *client = filler->client;

    if (streq(name, "export")) {
        filler->share = filler->list->count ? filler->list->items : NULL;
        return filler->share;
    }
    if (streq(name, "client")) {
        filler->client = filler->share ? filler->share->clients.items : NULL;
        return filler->client;
    }
    if (streq(name, "more"))
        return has_more(filler);
    if (streq(name, "rw") || streq(name, "ro"))
        return client && client->writable == streq(name, "rw");
    return client && !client->squash_uid == streq(name, "root_squash");
}

/* Sets `resume` to the section's start if it is to be filled again. */
static spark_status close_section(struct filler *filler, const struct tag *tag, const char **resume)
{
    if (!filler->depth || !streq(filler->sections[filler->depth - 1].opening.name, tag->name))
        return refuse(filler, tag, "does not close the section that is open");

    bool again = is_shown(filler) && has_more(filler);
    if (streq(tag->name, "client"))
        filler->client = again ? filler->client + 1 : NULL;
    else if (streq(tag->name, "export"))
        filler->share = again ? filler->share + 1 : NULL;
    else
        again = false;
    if (again)
        *resume = filler->sections[filler->depth - 1].opening.end;
    else
        filler->depth--;
    return SPARK_OK;
}

static void add_client_value(struct buffer *out, const struct client *client, const char *name)
{
    if (streq(name, "address"))
        buffer_add(out, client->address);
    else
        buffer_add_number(out, streq(name, "uid") ? client->squash_uid : client->squash_gid);
}

static spark_status add_value(struct filler *filler, const struct share *share, const char *name)
{
    struct buffer *out = filler->out;
    int64_t id;

    if (streq(name, "path")) {
        if (share->path[strspn(share->path, PLAIN_PATH)])
            return fail(
                filler->error, SPARK_INVALID,
                "'%s' needs quoting: use {{path_quoted}} or {{path_octal}} in the server's template",
                share->path);
        buffer_add(out, share->path);
    } else if (streq(name, "path_octal")) {
        quote_exports(out, share->path);
    } else if (streq(name, "path_quoted")) {
        quote_ganesha(out, share->path);
    } else if (streq(name, "pseudo")) {
        buffer_printf(out, LABEL_ROOT "/%s", share->label);
    } else if (streq(name, "security")) {
        buffer_add(out, share->security);
    } else if (streq(name, "id")) {
        TRY(filler->numbering->number(filler->numbering->context, share, &id));
        buffer_add_number(out, id);
    } else if (filler->client) {
        add_client_value(out, filler->client, name);
    }
    return SPARK_OK;
}

static spark_status take_tag(struct filler *filler, const struct tag *tag, const char **resume)
{
    *resume = tag->end;
    if (tag->kind == '/')
        return close_section(filler, tag, resume);
    TRY(check_place(filler, tag));
    if (!tag->kind)
        return is_shown(filler) && filler->share ? add_value(filler, filler->share, tag->name)
                                                 : SPARK_OK;

    bool shown = is_shown(filler) && enter_section(filler, tag->name);
    filler->sections[filler->depth++] = (struct section){*tag, shown};
    return SPARK_OK;
}

spark_status export_template_fill(const char *text, const shares *list,
                                  const struct share_numbering *numbering, struct buffer *out,
                                  struct error *error)
{
    struct filler filler = {
        .text = text, .list = list, .numbering = numbering, .out = out, .error = error};
    const char *at = text;
    struct tag tag;

    EACH (share, list)
        if (!streq(share->security, "sys") && !export_template_uses(text, "security"))
            return fail(error, SPARK_INVALID,
                        "%s is to have %s, but the server's template has no {{security}}",
                        share->path, share->security);
    while (next_tag(text, at, &tag)) {
        if (is_shown(&filler) && tag.start > at)
            buffer_add_bytes(out, at, (size_t)(tag.start - at));
        TRY(take_tag(&filler, &tag, &at));
    }
    if (filler.depth)
        return refuse(&filler, &filler.sections[filler.depth - 1].opening, "is not closed");
    buffer_add(out, at);
    return buffer_check(out, error);
}

static spark_status sample_number(const void *context, const struct share *share, int64_t *id)
{
    (void)context;
    (void)share;
    *id = 1;
    return SPARK_OK;
}

static spark_status fill_sample(const char *text, char path_end, struct client client,
                                struct buffer *out, struct error *error)
{
    char path[] = {'/', path_end, 0};
    char label[] = "home";
    struct share share = {.path = path, .label = label, .security = "sys"};
    shares list = {.items = &share, .count = 1};

    share.clients.items = &client;
    share.clients.count = 1;
    return export_template_fill(text, &list, &(struct share_numbering){sample_number, NULL}, out,
                                error);
}

/* Fills the template for a client, and for one that differs from it in a single respect. */
static spark_status check_client(const char *text, struct client usual, struct error *error)
{
    int64_t squashed = usual.squash_uid;
    const struct {
        char path_end;
        struct client client;
        const char *needed;
    } others[] = {
        {'b', usual, "{{path}}, {{path_quoted}} or {{path_octal}}"},
        {'a', {"192.0.2.2", usual.writable, squashed, squashed}, "{{address}}"},
        {'a', {usual.address, !usual.writable, squashed, squashed}, "{{#rw}} or {{#ro}}"},
        {'a', {usual.address, usual.writable, 2, squashed}, "{{uid}} inside {{#all_squash}}"},
        {'a', {usual.address, usual.writable, 1, 2}, "{{gid}} inside {{#all_squash}}"},
    };
    AUTO_BUFFER(first);

    TRY(fill_sample(text, 'a', usual, &first, error));
    for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
        AUTO_BUFFER(second);
        TRY(fill_sample(text, others[i].path_end, others[i].client, &second, error));
        if (streq(buffer_text(&first), buffer_text(&second)))
            return fail(error, SPARK_INVALID,
                        "the template would give more access than is meant: every rule needs %s",
                        others[i].needed);
    }
    return SPARK_OK;
}

spark_status export_template_check(const char *text, struct error *error)
{
    for (int kind = 0; kind < 4; kind++)
        TRY(check_client(text, (struct client){"192.0.2.1", kind % 2, kind / 2, kind / 2}, error));
    if (!export_template_uses(text, "root_squash"))
        return fail(
            error, SPARK_INVALID,
            "the template might let root on a node be root on the server: say in {{#root_squash}} how that is prevented");
    return SPARK_OK;
}
