/* Any other NFS server, driven by the site's template and commands; see sparklab-server(8). */
#include "backend/nfs/backend.h"
#include "base/quote.h"
#include "base/text.h"
#include "steps/programs.h"

enum {
    COMMAND_SECONDS = 120
};

/* It names the site's file once that is sparklab's to write. */
#define CLAIM_FILE HOST_STATE "/custom-file"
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

static spark_status render(const struct nfs_server *nfs, const shares *list, struct buffer *out,
                           struct error *error)
{
    return fill_template(nfs->template, list, out, error);
}

static void want(struct wanted *wanted, struct nfs_server *nfs, const struct model *model,
                 const struct server *server)
{
    (void)model;
    nfs->exports_file = wanted_text(wanted, server->custom.exports_file);
    nfs->template = wanted_text(wanted, server->custom.template);
    nfs->check_command = wanted_text(wanted, server->custom.check);
    nfs->reload_command = wanted_text(wanted, server->custom.reload);
}

static bool hook(struct plan *plan, const struct nfs_server *nfs)
{
    (void)plan_group(plan, "exports", "hook");

    struct file file = fact_file(plan, nfs->exports_file);
    if (!streq(fact_file(plan, CLAIM_FILE).text, nfs->exports_file) && file.length &&
        !streq(file.text, nfs->no_exports))
        return plan_refuse(
            plan,
            "%s holds lines that sparklab did not write: empty it, or add the server anew with another file",
            nfs->exports_file);
    plan_remember(plan, CLAIM_FILE, 0644, nfs->exports_file);
    return plan_is_sound(plan);
}

/* The site's configuration may need the file, so it stays, without any export. */
static void unhook(struct plan *plan, const struct nfs_server *nfs)
{
    if (plan_group(plan, "exports", NULL) && fact_file(plan, CLAIM_FILE).exists &&
        plan_load_rules(plan, nfs, nfs->no_exports, LOAD_REMOVAL))
        plan_remember(plan, CLAIM_FILE, 0644, NULL);
}

static const char *judge_check(struct plan *plan, const struct step *step, void *data)
{
    (void)data;
    return step->outcome == STEP_DONE
               ? NULL
               : plan_text(plan, "the site's check refused the new exports: %s",
                           step_output(step).err);
}

static void vet(struct plan *plan, const struct nfs_server *nfs, const char *staged)
{
    if (nfs->check_command && *nfs->check_command)
        plan_run(plan, "check the new exports", COMMAND_SECONDS,
                 WORDS("sh", "-c", nfs->check_command, "sh", staged))
            ->judge = judge_check;
}

static void reload(struct plan *plan, const struct rules_file *rules)
{
    (void)plan_run(plan, "reload the exports", COMMAND_SECONDS,
                   WORDS("sh", "-c", rules->nfs->reload_command, "sh", rules->nfs->exports_file));
}

/* There is no telling from the host; sparklab asks the NFS service whether it answers. */
static const char *difference(struct plan *plan, const struct rules_file *rules)
{
    (void)plan, (void)rules;
    return NULL;
}

static void flush_groups(struct plan *plan, const struct nfs_server *nfs, bool has_leavers)
{
    (void)has_leavers;
    if (planned_file(plan, nfs->exports_file).exists)
        reload(plan, &(struct rules_file){.nfs = nfs});
}

#define REALM_NOTE                                                                                     \
    "must be given its keys, in /etc/krb5.keytab there, and the uid and gid of each principal, in "    \
    "/var/lib/sparklab-host/principals/passwd; unless it reads that file anew and drops its contexts " \
    "at each reload, a withdrawn ticket lasts up to ten hours"

#define CUSTOM(...)                                                                                \
    {                                                                                              \
        .name = "custom", .nfs_version = "4.1", .want = want, .render = render, .hook = hook,      \
        .unhook = unhook, .vet = vet, .reload = reload, .difference = difference,                  \
        .flush_groups = flush_groups, .realm_note = REALM_NOTE, .reads_realm_at_reload = true,     \
        __VA_ARGS__                                                                                \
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
