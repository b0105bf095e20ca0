/* Any other NFS server, driven by the site's template and commands; see sparklab-server(8). */
#include "backend/nfs/backend.h"
#include "base/quote.h"
#include "base/text.h"

#define PLAIN_PATH "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-"

static const char *check_tag(void *data, const struct template_tag *tag)
{
    static const struct {
        char kind;
        const char *names, *section, *misplaced;
    } known[] = {
        {'#', "export", NULL, NULL},
        {'#', "client|more", "export", "belongs inside {{#export}}"},
        {0, "path|path_octal|path_quoted|pseudo|id|security", "export",
         "belongs inside {{#export}}"},
        {'#', "rw|ro|all_squash|root_squash", "client", "belongs inside {{#client}}"},
        {0, "address", "client", "belongs inside {{#client}}"},
        {0, "uid|gid", "all_squash", "belongs inside {{#all_squash}}"},
    };

    (void)data;
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (known[i].kind == tag->kind && is_one_of(tag->name, known[i].names))
            return template_section(tag, known[i].section) ? NULL : known[i].misplaced;
    return "is not known; the manual's page on storage lists the names";
}

static const struct share *share_at(const shares *rules, const struct template_tag *tag)
{
    return &rules->items[template_section(tag, "export")->index];
}

static const struct client *client_at(const shares *rules, const struct template_tag *tag)
{
    return &share_at(rules, tag)->clients.items[template_section(tag, "client")->index];
}

static size_t count_section(void *data, const struct template_tag *tag)
{
    const shares *rules = data;
    const char *name = tag->name;

    if (streq(name, "export"))
        return rules->count;
    if (streq(name, "client"))
        return share_at(rules, tag)->clients.count;
    if (streq(name, "more")) {
        const struct template_tag *list =
            template_section(tag, template_section(tag, "client") ? "client" : "export");
        return list->index + 1 < list->count;
    }
    if (is_one_of(name, "rw|ro"))
        return client_at(rules, tag)->writable == streq(name, "rw");
    return !client_at(rules, tag)->squash_uid == streq(name, "root_squash");
}

static spark_status add_value(void *data, const struct template_tag *tag, struct buffer *out,
                              struct error *error)
{
    const shares *rules = data;
    const struct share *share = share_at(rules, tag);
    const char *name = tag->name;

    if (streq(name, "path")) {
        if (share->path[strspn(share->path, PLAIN_PATH)])
            return fail(
                error, BAD_FILE,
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
        buffer_add_number(out, share->id);
    } else if (streq(name, "address")) {
        buffer_add(out, client_at(rules, tag)->address);
    } else {
        const struct client *client = client_at(rules, tag);
        buffer_add_number(out, streq(name, "uid") ? client->squash_uid : client->squash_gid);
    }
    return SPARK_OK;
}

static spark_status fill_template(const char *text, const shares *list, struct buffer *out,
                                  struct error *error)
{
    shares rules = *list;
    const struct template_source source = {check_tag, count_section, add_value, &rules};

    EACH (share, list)
        if (!streq(share->security, "sys") && !template_uses(text, "security"))
            return fail(error, BAD_FILE,
                        "%s is to have %s, but the server's template has no {{security}}",
                        share->path, share->security);
    return template_fill_from("", text, &source, out, error);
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
    return fill_template(text, &list, out, error);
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
            return fail(error, BAD_FILE,
                        "the template would give more access than is meant: every rule needs %s",
                        others[i].needed);
    }
    return SPARK_OK;
}

spark_status export_template_check(const char *text, struct error *error)
{
    for (int kind = 0; kind < 4; kind++)
        TRY(check_client(text, (struct client){"192.0.2.1", kind % 2, kind / 2, kind / 2}, error));
    if (!template_uses(text, "root_squash"))
        return fail(
            error, BAD_FILE,
            "the template might let root on a node be root on the server: say in {{#root_squash}} how that is prevented");
    return SPARK_OK;
}

static spark_status render(const struct settings *settings, const struct server *server,
                           const shares *list, struct buffer *out, struct error *error)
{
    (void)settings;
    return fill_template(server->custom.template, list, out, error);
}

static void describe(struct script *script, const struct model *model, const struct server *server)
{
    (void)model;
    script_set(script, "check_command", server->custom.check);
    script_set(script, "reload_command", server->custom.reload);
}

#define CUSTOM(...)                                                                                \
    {                                                                                              \
        .name = "custom", .script = "server/custom.sh", .nfs_version = "4.1",                      \
        .describe = describe, .render = render, __VA_ARGS__                                        \
    }

static const struct backend *variant_for(const struct server *server)
{
    static const struct backend variants[2][2] = {
        {CUSTOM(), CUSTOM(.needs_ids = true)},
        {CUSTOM(.mounts_by_label = true), CUSTOM(.mounts_by_label = true, .needs_ids = true)},
    };
    const char *template = server->custom.template;

    return &variants[template_uses(template, "pseudo")][template_uses(template, "id")];
}

const struct backend custom_backend = CUSTOM(.variant_for = variant_for);
