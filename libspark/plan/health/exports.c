/* The exports on a server that sparklab did not make. */
#include <ctype.h>

#include "backend/nfs/backend.h"
#include "backend/nfs/ganesha_process.h"
#include "base/text.h"
#include "plan/health/facts.h"

#define BLANKS " \t\r\n"

enum {
    MOST_CONFIG_FILES = 10000
};

struct rule {
    const char *path, *client, *options;
};

/* A line "PATH CLIENT(OPTIONS)". The path is NULL for any other. */
static struct rule read_rule(struct plan *plan, const char *line)
{
    size_t path_length = strcspn(line, BLANKS);
    const char *client = line + path_length + strspn(line + path_length, BLANKS);
    size_t client_length = strcspn(client, BLANKS "(");

    if (*line != '/' || !client_length || client[client_length] != '(')
        return (struct rule){0};
    return (struct rule){
        without_octal_escapes(plan, plan_text(plan, "%.*s", (int)path_length, line)),
        plan_text(plan, "%.*s", (int)client_length, client), client + client_length};
}

static bool is_anonymous_id(const char *option)
{
    return after_prefix(option, "anonuid=") || after_prefix(option, "anongid=");
}

static struct pieces options_of(struct plan *plan, const struct rule *rule)
{
    struct pieces options = plan_words(plan, rule->options, "(,)");

    /* exportfs prints ids as signed numbers. */
    EACH (option, &options)
        if (is_anonymous_id(*option) && strstr(*option, "=-"))
            *option = plan_text(
                plan, "%.8s%s", *option,
                plan_number(plan, ((int64_t)1 << 32) - reported_number(after_last(*option, "=-"))));
    return options;
}

static bool has_option(struct pieces options, const char *wanted)
{
    EACH (option, &options)
        if (streq(*option, wanted))
            return true;
    return false;
}

static bool is_protection(const char *option)
{
    return is_one_of(option, "ro|root_squash|all_squash|no_all_squash") ||
           after_prefix(option, "sec=") || is_anonymous_id(option);
}

static bool is_loophole(const char *option)
{
    return is_anonymous_id(option) ? !is_one_of(after_last(option, "="), "65534|4294967294")
                                   : is_one_of(option, "insecure|crossmnt");
}

static bool has_all(struct pieces options, struct pieces others, bool (*counts)(const char *))
{
    EACH (other, &others)
        if (counts(*other) && !has_option(options, *other))
            return false;
    return true;
}

static bool is_as_strict(struct pieces live, struct pieces own)
{
    return has_all(live, own, is_protection) && has_all(own, live, is_loophole);
}

/* Of two rules for one path and client the kernel takes the first, which may be someone else's. */
void find_foreign_rules(struct plan *plan, const char *table, struct server_exports *exports)
{
    struct pieces own_lines = plan_lines(plan, exports->own_text);
    struct pieces lines = plan_lines(plan, table);
    PLAN_LIST(struct rule) own = {0};
    AUTO(lookup_table, positions);
    int64_t position;

    EACH (line, &own_lines) {
        struct rule rule = read_rule(plan, *line);
        if (!rule.path)
            continue;
        PLAN_TRY(plan,
                 lookup_table_set(&positions, plan_text(plan, "%s %s", rule.path, rule.client),
                                  (int64_t)own.count, plan->error));
        plan_append(plan, &own, rule);
    }
    EACH (line, &lines) {
        struct rule rule = read_rule(plan, *line);
        if (!rule.path)
            continue;
        struct pieces options = options_of(plan, &rule);
        if (lookup_table_find(&positions, plan_text(plan, "%s %s", rule.path, rule.client),
                              &position) &&
            (size_t)position < own.count &&
            is_as_strict(options, options_of(plan, &own.items[position])))
            continue;
        plan_append(
            plan, &exports->foreign,
            (struct foreign_export){rule.path, rule.client,
                                    .is_confined = !has_option(options, "no_subtree_check")});
    }
}

static const char *without_comments(struct plan *plan, const char *text)
{
    AUTO_BUFFER(plain);

    while (*text) {
        size_t length = *text == '"' ? 1 + strcspn(text + 1, "\"\n") : 0;
        if (*text == '#') {
            text += strcspn(text, "\n");
            continue;
        }
        length = length && text[length] == '"' ? length + 1 : 1;
        buffer_add_bytes(&plain, text, length);
        text += length;
    }
    return plan_keep(plan, &plain);
}

/* Each `Path = "/FOLDER";`, in any case and with any quotes. */
static void add_paths(struct plan *plan, const char *text, struct server_exports *exports)
{
    for (const char *at = text; (at = strcasestr(at, "path"));) {
        bool is_word = at == text || (!isalnum((unsigned char)at[-1]) && at[-1] != '_');
        at += strlen("path");
        at += strspn(at, BLANKS);
        if (!is_word || *at != '=')
            continue;
        at += 1 + strspn(at + 1, BLANKS);
        at += *at == '"' || *at == '\'';

        const char *path = at;
        size_t length = strcspn(path, "\"';\n");
        at += length;
        while (length && (*at == ';' || *at == '\n') && strchr(BLANKS, path[length - 1]))
            length--;
        if (*path == '/')
            plan_append(
                plan, &exports->foreign,
                (struct foreign_export){plan_text(plan, "%.*s", (int)length, path), .client = ""});
    }
}

/* The file that follows `%include` or `%dir`, or NULL if the line has no such directive. */
static const char *named_after(struct plan *plan, const char *directive, const char *line,
                               const char *file)
{
    const char *name = after_prefix(line + strspn(line, BLANKS), directive);

    if (!name || !strspn(name, BLANKS))
        return NULL;
    name += strspn(name, BLANKS);
    name += *name == '"';

    size_t length = strcspn(name, "\"");
    while (length && strchr(BLANKS, name[length - 1]))
        length--;
    return plan_text(plan, "%.*s%.*s", *name == '/' ? 0 : (int)(after_last(file, "/") - file), file,
                     (int)length, name);
}

struct config_files {
    struct pieces paths;
    struct lookup_table seen;
};

static void add_config_file(struct plan *plan, struct config_files *files, const char *path)
{
    if (!path || lookup_table_find(&files->seen, path, NULL))
        return;
    PLAN_TRY(plan, lookup_table_set(&files->seen, path, 1, plan->error));
    plan_append(plan, &files->paths, path);
}

/* `%dir` names a folder, or files by a pattern. */
static void add_config_folder(struct plan *plan, struct config_files *files, const char *name)
{
    bool is_folder = S_ISDIR(fact_path(plan, LOOK_STATUS, name).mode);
    struct matches inside = fact_matches(plan, LOOK_ENTRY, plan_text(plan, "%s/*", name));
    struct matches named = fact_matches(plan, LOOK_ENTRY, name);

    EACH (match, is_folder ? &inside : &named)
        add_config_file(plan, files, match->path);
}

static const char *read_file(struct plan *plan, int64_t seconds, const char *path,
                             struct server_exports *exports)
{
    struct probe file = fact_probe(plan, seconds, WORDS("cat", "--", path));

    exports->is_partial |= file.status != 0;
    return file.status ? "" : file.text;
}

static void find_ganesha_exports(struct plan *plan, int64_t seconds, const char *own_file,
                                 struct server_exports *exports)
{
    struct ganesha_process ganesha = fact_ganesha(plan);
    struct config_files files = {0};

    if (!ganesha.is_known)
        return;
    add_config_file(plan, &files, own_file);
    add_config_file(plan, &files, ganesha.config_file);
    for (size_t i = 1; i < files.paths.count && i < MOST_CONFIG_FILES; i++) {
        const char *file = files.paths.items[i];
        const char *text = without_comments(plan, read_file(plan, seconds, file, exports));
        struct pieces lines = plan_lines(plan, text);
        EACH (line, &lines) {
            const char *folder = named_after(plan, "%dir", *line, file);
            if (folder)
                add_config_folder(plan, &files, folder);
            add_config_file(plan, &files, named_after(plan, "%include", *line, file));
            exports->is_partial |= after_prefix(*line + strspn(*line, BLANKS), "%url") != NULL;
        }
        add_paths(plan, text, exports);
    }
    exports->is_partial |= files.paths.count > MOST_CONFIG_FILES;
    lookup_table_free(&files.seen);
}

/* Finds where each path leads, and whether that is on the homes' filesystem. */
static void locate(struct plan *plan, int64_t seconds, const char *homes,
                   struct server_exports *exports)
{
    struct pieces paths = {0};
    AUTO(lookup_table, positions);
    int64_t position;

    plan_append(plan, &paths, homes);
    EACH (export, &exports->foreign) {
        if (lookup_table_find(&positions, export->path, &position))
            continue;
        PLAN_TRY(plan,
                 lookup_table_set(&positions, export->path, (int64_t)paths.count, plan->error));
        plan_append(plan, &paths, export->path);
    }

    struct probes real = fact_probe_each(plan, seconds, WORDS("realpath", "--"), paths);
    struct probes devices = fact_probe_each(plan, seconds, WORDS("stat", "-Lc", "%d", "--"), paths);
    EACH (export, &exports->foreign) {
        if (plan_is_waiting(plan) || !lookup_table_find(&positions, export->path, &position))
            return;
        struct probe device = devices.items[position];
        exports->is_partial |= real.items[position].status == TIMED_OUT;
        export->path = real.items[position].status ? export->path : real.items[position].text;
        export->is_neighbour =
            !export->is_confined && !device.status && streq(device.text, devices.items->text);
    }
}

void observe_exports(struct plan *plan, int64_t seconds, struct host_facts *facts)
{
    const struct backend *backend = backend_of(facts->server);
    struct server_exports *exports = &facts->exports;

    if (!backend->exports_file)
        return;
    exports->own_text = fact_text(plan, backend->exports_file);
    if (filesystem_of_server(facts->server)->volumes)
        exports->volumes = noted_volumes(plan);
    /* The tables can be long, so they are read in as few passes as can be. */
    if (plan_is_waiting(plan))
        return;
    if (backend->is_in_kernel)
        find_foreign_rules(plan, read_file(plan, seconds, "/var/lib/nfs/etab", exports), exports);
    else
        find_ganesha_exports(plan, seconds, backend->exports_file, exports);
    if (exports->foreign.count && !plan_is_waiting(plan))
        locate(plan, seconds, facts->server->homes, exports);
}
