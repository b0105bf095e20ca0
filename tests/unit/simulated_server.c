#include "simulated_server.h"

#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "plan/accounts.h"

const char *const logins[PEOPLE] = {"ada", "bob", "cy"};
const char *const addresses[NODES] = {"10.0.0.1", "10.0.0.2", "10.0.0.3"};
const char *const export_paths[EXPORTS] = {"/srv/share/new", "/srv/share/adopted"};

static struct error error;
/* For its memory alone. */
static struct plan scratch = {.error = &error};

static void set_text(char **place, const char *text)
{
    char *copy = text ? strdup(text) : NULL;

    free(*place);
    *place = copy;
}

static struct stored *find(struct simulated_server *server, const char *path)
{
    struct stored *file = server->files;

    while (file->path && !streq(file->path, path))
        file++;
    assert_true(file < server->files + ARRAY_SIZE(server->files) - 1);
    return file;
}

struct stored *stored_at(struct simulated_server *server, const char *path)
{
    struct stored *file = find(server, path);

    if (!file->path)
        *file = (struct stored){.path = strdup(path), .text = strdup(""), .acl = strdup("")};
    return file;
}

void store_text(struct simulated_server *server, const char *path, const char *text)
{
    struct stored *file = stored_at(server, path);

    set_text(&file->text, text ? text : "");
    file->mode = text ? S_IFREG | 0644 : 0;
}

void simulated_server_init(struct simulated_server *server, const char *backend)
{
    const char *own_file = backend_named(backend)->exports_file;

    *server = (struct simulated_server){.backend = backend,
                                        .exports_file = own_file ? own_file : "/etc/site.rules",
                                        .loaded = strdup("")};
    for (const char *const *path = WORDS("/", "/srv", export_paths[1]); *path; path++)
        stored_at(server, *path)->mode = S_IFDIR | 0777;
    store_text(server, "/etc/passwd", "root:x:0:0::/root:/bin/sh\n");
    store_text(server, "/etc/group", "shadow:x:42:\n");
    store_text(server, "/etc/nsswitch.conf", "passwd: files\n");
    store_text(server, KEYTAB_FILE, "keys");
    store_text(server, "/etc/ganesha/ganesha.conf", "Manage_Gids_Expiration = 1;\n");
    store_text(server, "/run/ganesha.pid", "7\n");
    store_text(server, "/proc/7/stat", "7 (ganesha.nfsd) S\n");
    store_text(server, "/proc/fs/nfsd/threads", "64\n");
    store_text(server, "/proc/self/mountinfo", "1 0 8:1 / / rw - xfs /dev/sda rw\n");
}

void simulated_server_free(struct simulated_server *server)
{
    for (struct stored *file = server->files; file->path; file++) {
        free(file->path);
        free(file->text);
        free(file->acl);
    }
    free(server->loaded);
    *server = (struct simulated_server){0};
}

static void say(struct step *step, const char *const *words)
{
    for (; *words; words++)
        assert_ok(fields_add(&step->answer, *words, strlen(*words), &error));
}

static void describe(struct step *step, const struct stored *file, const char *name)
{
    bool is_folder_step = !is_one_of(step->type, "look_path|look_folder");
    const char *status = plan_text(&scratch, "%s%u %d %d 1", is_folder_step ? "" : "0 ", file->mode,
                                   (int)file->uid, (int)file->gid);

    if (!file->mode)
        say(step, WORDS(name, "", "", ""));
    else
        say(step, WORDS(name, status, file->path, is_folder_step ? file->acl : file->text));
}

static void describe_children(struct simulated_server *server, struct step *step, const char *path)
{
    AUTO_STRINGS(names);

    for (const struct stored *file = server->files; file->path; file++) {
        const char *name = after_prefix(file->path, plan_text(&scratch, "%s/", path));
        if (name && file->mode && !strchr(name, '/'))
            assert_ok(strings_add(&names, name, &error));
    }
    strings_sort_unique(&names);
    EACH (name, &names)
        describe(step, find(server, plan_text(&scratch, "%s/%s", path, *name)), *name);
}

/* The text after the mark, up to any of the ends. */
static const char *after(const char *line, const char *mark, const char *ends)
{
    const char *at = strstr(line, mark);

    at = at ? at + strlen(mark) : "";
    return plan_text(&scratch, "%.*s", (int)strcspn(at, ends), at);
}

static const char *export_list(const struct simulated_server *server)
{
    struct pieces lines = plan_lines(&scratch, server->loaded);
    AUTO_BUFFER(list);

    EACH (line, &lines) {
        if (strstr(*line, " Path = "))
            buffer_printf(&list, "\n%s ", after(strchr(*line, '/'), "", "\";"));
        else if (strstr(*line, "Clients = "))
            buffer_printf(&list, "%s,", after(*line, "Clients = ", ";"));
    }
    return plan_keep(&scratch, &list);
}

static void reload(struct simulated_server *server)
{
    if (!server->rejects_reloads)
        set_text(&server->loaded, stored_at(server, server->exports_file)->text);
    store_text(server, "/var/lib/nfs/etab", server->loaded);
}

static void run(struct simulated_server *server, struct step *step)
{
    const char *program = field_at(&step->words, 1), *first = field_at(&step->words, 2);
    bool is_sites = streq(field_at(&step->words, 3), "site-reload");

    if (is_sites && server->rejects_reloads)
        step->outcome = STEP_FAILED;
    else if (is_sites || streq(first, "-ra"))
        reload(server);
    if (is_sites || (streq(program, "exportfs") && streq(first, "-f")))
        memset(server->cached_groups, 0, sizeof(server->cached_groups));
    say(step, WORDS("0",
                    streq(program, "cat")       ? stored_at(server, first)->text
                    : streq(program, "date")    ? "50 123000000\n"
                    : streq(program, "timeout") ? export_list(server)
                                                : "",
                    ""));
}

/* The last four words are the owner, group, mode and ACL. */
static void set_folder(struct stored *folder, const fields *words)
{
    const char *acl = field_at(words, words->count - 1);
    int64_t uid = reported_number(field_at(words, words->count - 4));
    int64_t gid = reported_number(field_at(words, words->count - 3));

    folder->uid = uid < 0 ? folder->uid : uid;
    folder->gid = gid < 0 ? folder->gid : gid;
    folder->mode = S_IFDIR | (mode_t)strtol(field_at(words, words->count - 2), NULL, 8);
    if (!streq(acl, "-"))
        set_text(&folder->acl, acl);
}

static void change_file(struct simulated_server *server, const char *type, const fields *words)
{
    struct stored *file = stored_at(server, field_at(words, 0));
    const char *last = field_at(words, words->count - 1);

    if (streq(type, "file_write")) {
        store_text(server, file->path, last);
        file->mode = S_IFREG | (mode_t)strtol(field_at(words, 1), NULL, 8);
        file->gid = reported_number(field_at(words, 3));
    } else if (streq(type, "file_append")) {
        store_text(server, file->path, plan_text(&scratch, "%s%s", file->text, last));
    } else {
        if (streq(type, "file_rename")) {
            store_text(server, last, file->text);
            stored_at(server, last)->mode = file->mode;
            stored_at(server, last)->gid = file->gid;
        }
        store_text(server, file->path, NULL);
    }
}

static unsigned groups_of(struct simulated_server *server, int person)
{
    const char *text = stored_at(server, LAB_GROUP_FILE)->text;
    unsigned groups = 0;

    for (int i = 0; i < 2 * EXPORTS; i++)
        if (strstr(after(text, plan_text(&scratch, ":x:%d:", FIRST_EXPORT_GID + i), "\n"),
                   logins[person]))
            groups |= 1U << i;
    return groups;
}

static void answer(struct simulated_server *server, struct step *step)
{
    const char *type = step->type;
    const char *first = field_at(&step->words, 0), *second = field_at(&step->words, 1);

    if (streq(type, "look_path")) {
        describe(step, find(server, second), second);
    } else if (streq(type, "look_folder")) {
        describe_children(server, step, second);
    } else if (is_one_of(type, "folder_look|look_entries")) {
        describe(step, find(server, first), first);
    } else if (is_one_of(type, "folder_list|look_listing")) {
        describe(step, find(server, first), ".");
        describe_children(server, step, first);
    } else if (is_one_of(type, "run_ask|run_program")) {
        run(server, step);
    } else if (streq(type, "run_signal")) {
        reload(server);
    } else if (streq(type, "ganesha_outwait")) {
        memset(server->cached_groups, 0, sizeof(server->cached_groups));
    } else if (is_one_of(type, "folder_lock|look_program")) {
        say(step, WORDS("held"));
    } else if (is_one_of(type, "folder_set|folder_make_way|folder_make_home")) {
        set_folder(stored_at(server, first), &step->words);
    } else if (is_one_of(type, "file_write|file_append|file_rename|file_remove")) {
        change_file(server, type, &step->words);
    } else if (
        !is_one_of(
            type,
            "look_real|look_late|file_make_folder|ganesha_has_reloaded|folder_expect_lock|run_detached")) {
        fail_msg("no simulation of %s", type);
    }
}

void simulate_step(struct simulated_server *server, struct step *step)
{
    step->outcome = STEP_DONE;
    answer(server, step);
    for (int person = 0; person < PEOPLE; person++)
        server->cached_groups[person] |= groups_of(server, person);
    plan_free(&scratch);
}

struct rule {
    const char *path, *client, *security;
    bool writable;
    int64_t uid, gid; /* -1 unless all are squashed */
};

/* Ganesha's lines leave the path and the flavour of those before them. */
static bool read_rule(const char *line, struct rule *rule)
{
    if (*line == '/') {
        *rule = (struct rule){after(line, "", " "),
                              after(line, " ", "("),
                              after(line, "sec=", ","),
                              strstr(line, ",rw,"),
                              reported_number(after(line, "anonuid=", ",")),
                              reported_number(after(line, "anongid=", ",)"))};
        return true;
    }
    if (strstr(line, " Path = "))
        rule->path = after(line, "\"", "\"");
    if (strstr(line, "SecType = "))
        rule->security = after(line, "= ", ";");
    rule->client = after(line, "Clients = ", ";");
    rule->writable = strstr(line, "= RW;");
    rule->uid = reported_number(after(line, "Anonymous_Uid = ", ";"));
    rule->gid = reported_number(after(line, "Anonymous_Gid = ", ";"));
    return rule->writable || strstr(line, "= RO;");
}

static bool is_in(unsigned groups, int64_t gid)
{
    return gid >= FIRST_EXPORT_GID && gid < FIRST_EXPORT_GID + 2 * EXPORTS &&
           groups & 1U << (gid - FIRST_EXPORT_GID);
}

static enum mode mode_by(struct simulated_server *server, const struct rule *rule, int person,
                         const struct stored *folder)
{
    bool is_known = strstr(stored_at(server, LAB_PASSWD_FILE)->text,
                           plan_text(&scratch, ":%d:", FIRST_UID + person));
    /* For a uid that it does not know, a server believes the node's groups. */
    unsigned groups = is_known ? server->cached_groups[person] : ~0U;
    unsigned rights = folder->mode & 7;

    if (rule->uid >= 0)
        groups = is_in(~0U, rule->gid) ? 1U << (rule->gid - FIRST_EXPORT_GID) : 0;
    if (folder->uid == (rule->uid >= 0 ? rule->uid : FIRST_UID + person))
        rights = folder->mode >> 6 & 7;
    else if (is_in(groups, folder->gid))
        rights = folder->mode >> 3 & 7;
    else if (is_in(groups, reported_number(after(folder->acl, "g::7,g:", ":"))))
        rights = 5;
    return rights & 2 && rule->writable ? MODE_WRITE : rights & 4 ? MODE_READ : MODE_NONE;
}

static void add_access(struct simulated_server *server, const struct rule *rule,
                       struct access *access)
{
    int node = 0;

    while (!streq(addresses[node], rule->client))
        assert_true(++node < NODES);
    for (int i = 0; i < EXPORTS + PEOPLE; i++) {
        const char *path =
            i < EXPORTS ? export_paths[i] : plan_text(&scratch, HOMES "/%s", logins[i - EXPORTS]);
        for (int person = 0; person < PEOPLE && path_is_within(path, rule->path); person++) {
            unsigned char mode =
                (unsigned char)mode_by(server, rule, person, stored_at(server, path));
            for (int ticket = !streq(rule->security, "sys"); ticket < 2; ticket++)
                if (access->modes[person][node][i][ticket] < mode)
                    access->modes[person][node][i][ticket] = mode;
        }
    }
}

struct access access_now(struct simulated_server *server)
{
    struct pieces lines = plan_lines(&scratch, server->loaded);
    struct access access = {0};
    struct rule rule = {.path = "", .security = ""};

    EACH (line, &lines)
        if (read_rule(*line, &rule))
            add_access(server, &rule, &access);
    plan_free(&scratch);
    return access;
}
