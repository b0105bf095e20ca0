/* What `adopt` makes of an exports file. The file itself is never changed. */
#include <ctype.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/param.h>

#include "base/names.h"
#include "base/text.h"
#include "command/adopt.h"
#include "plan/identity.h"
#include "plan/lockout.h"
#include "store/exports.h"

#define NO_TLS "its rules demand TLS (xprtsec), which those of sparklab would not"

enum {
    NAME_LENGTH = 40,
    SERVER_FILE_LIMIT = 1 << 20,
};

struct old_export {
    const char *path; /* as the file has it */
    const char *real_path;
    struct buffer name;
    int64_t uid;
    const char *objection; /* the server's own against exporting it, or NULL */
    enum exports_security security;
    enum adopt_action action;
    struct buffer detail;
};

void old_exports_free(struct old_exports *exports)
{
    EACH (export, &exports->list) {
        buffer_free(&export->name);
        buffer_free(&export->detail);
    }
    free(exports->list.items);
    strings_free(&exports->texts);
    exports_file_free(&exports->file);
}

struct fetch {
    const char *path; /* NULL for all of the server's own files */
    strings paths;    /* of those that there are */
    fields texts;
    const char *oversized; /* one of the paths, or NULL */
};

static void fetch_free(struct fetch *fetch)
{
    strings_free(&fetch->paths);
    fields_free(&fetch->texts);
    fetch->oversized = NULL;
}

static void fetch_file(struct plan *plan, const char *path, struct fetch *fetch)
{
    struct file file = fact_path(plan, LOOK_STATUS, path);

    if (!S_ISREG(file.mode))
        return;

    const char *shown = adoption_keep(plan, &fetch->paths, path);
    if (file.size <= SERVER_FILE_LIMIT)
        file = fact_file(plan, path);
    else if (!fetch->oversized)
        fetch->oversized = shown;
    PLAN_TRY(plan, fields_add(&fetch->texts, file.text, file.length, plan->error));
}

static void fetch_files(struct plan *plan, void *data)
{
    struct fetch *fetch = data;

    fetch_free(fetch);
    fetch_file(plan, fetch->path ? fetch->path : "/etc/exports", fetch);
    if (fetch->path)
        return;

    struct files entries = fact_folder(plan, LOOK_ENTRY, "/etc/exports.d");
    EACH (entry, &entries)
        if (*entry->name != '.' && streq(strrchr(entry->name, '.'), ".exports") &&
            !streq(entry->name, "sparklab.exports"))
            fetch_file(plan, plan_text(plan, "/etc/exports.d/%s", entry->name), fetch);
}

static spark_status parse_fetched(const struct adoption *adoption, const struct fetch *fetch,
                                  struct exports_file *file)
{
    spark_lab *lab = adoption->lab;

    EACH (text, &fetch->texts) {
        const char *path = fetch->paths.items[position_in(&fetch->texts, text)];
        if (strlen(text->text) != text->length)
            return lab_fail(lab, BAD_FILE, "%s on %s is not a text file", path,
                            adoption->host->name);
        TRY(exports_file_parse(path, text->text, file, &lab->error));
    }
    return SPARK_OK;
}

static spark_status read_local_file(spark_lab *lab, const char *path, struct exports_file *file)
{
    AUTO_INPUT(input, path);

    TRY(lab_read_input(lab, path, EXPORTS_FILE_LIMIT, &input.bytes));
    return exports_file_read(&input, file, &lab->error);
}

/* An absolute path is the server's, unless only this machine has such a file. */
static spark_status read_entries(const struct adoption *adoption, const char *path,
                                 struct exports_file *file)
{
    spark_lab *lab = adoption->lab;
    CLEANUP(fetch_free) struct fetch fetch = {.path = path};

    if (path && (*path != '/' || !adoption->server))
        return read_local_file(lab, path, file);
    TRY(execute_on(lab, adoption->host, NULL, fetch_files, &fetch, NULL));
    if (fetch.oversized)
        return lab_fail(lab, BAD_FILE, "%s on %s is over 1 MiB, which no exports file is",
                        fetch.oversized, adoption->host->name);
    if (!path || fetch.texts.count)
        return parse_fetched(adoption, &fetch, file);
    if (access(path, F_OK) != 0)
        return lab_fail(lab, BAD_FILE, "there is no file %s on %s", path, adoption->host->name);
    lab_note(lab, "%s has no %s, so that of this machine is read", adoption->host->name, path);
    return read_local_file(lab, path, file);
}

static struct old_export *find_folder(const struct old_exports *exports, const char *path)
{
    EACH (export, &exports->list)
        if (streq(export->path, path))
            return export;
    return NULL;
}

struct folder_survey {
    const char *managers;
    struct old_exports *exports;
};

static void survey_folders(struct plan *plan, void *data)
{
    const struct folder_survey *survey = data;
    strings *texts = &survey->exports->texts;

    strings_free(texts);
    EACH (export, &survey->exports->list) {
        const char *path = export->path;
        export->uid = -1;
        export->real_path = "";
        export->objection = NULL;
        /* A folder that even root cannot look at is as good as missing, and stops no other. */
        if (!text_is_plain(path) || fact_run(plan, 0, NULL, WORDS("test", "-d", path)).status)
            continue;

        struct file folder = fact_path(plan, LOOK_STATUS, path);
        const char *lockout = fact_lockout(plan, survey->managers, path);
        const char *no_acls = fact_lacks_acls(plan, path);
        export->uid = S_ISDIR(folder.mode) ? folder.uid : -1;
        export->real_path = adoption_keep(plan, texts, folder.real);
        export->objection = adoption_keep(plan, texts, lockout ? lockout : no_acls);
    }
}

/* Reads the file, and asks the server about each folder in it. */
static spark_status read_exports(const struct adoption *adoption, const char *path,
                                 struct old_exports *exports)
{
    spark_lab *lab = adoption->lab;
    struct folder_survey survey = {buffer_text(&adoption->managers), exports};

    TRY(read_entries(adoption, path, &exports->file));
    EACH (entry, &exports->file.entries) {
        struct old_export *export = find_folder(exports, entry->path);
        if (!export && !(export = vector_push(&exports->list)))
            return fail_memory(&lab->error);
        export->path = entry->path;
        export->security = MAX(export->security, entry->security);
    }
    if (!exports->list.count)
        return SPARK_OK;
    return execute_on(lab, adoption->host, NULL, survey_folders, &survey, NULL);
}

static bool is_name_taken(const struct adoption *adoption, const struct old_exports *exports,
                          const struct old_export *export)
{
    const char *name = buffer_text(&export->name);

    EACH (other, &adoption->model.exports)
        if (strcasecmp(other->name, name) == 0)
            return true;
    EACH (other, &exports->list)
        if (other != export && strcasecmp(buffer_text(&other->name), name) == 0)
            return true;
    return false;
}

/* The folder's own name, with dashes for what an export's name cannot hold. */
static void choose_name(const struct adoption *adoption, const struct old_exports *exports,
                        struct old_export *export)
{
    struct buffer *name = &export->name;
    const char *slash = strrchr(export->path, '/');
    bool has_gap = false;

    for (const char *at = slash ? slash : export->path; *at && name->length < NAME_LENGTH; at++) {
        bool fits =
            (isascii(*at) && isalnum((unsigned char)*at)) || (name->length && strchr("._-", *at));
        if (fits && has_gap && name->length)
            buffer_add_char(name, '-');
        if (fits)
            buffer_add_char(name, *at);
        has_gap = !fits;
    }
    if (!name->length)
        buffer_add(name, "export");

    size_t length = name->length;
    for (int number = 2; !name->failed && is_name_taken(adoption, exports, export); number++) {
        buffer_truncate(name, length);
        buffer_printf(name, "-%d", number);
    }
}

/* Of two exports that lie in each other, the inner one is taken: the outer is often only a root. */
static void check_nesting(const struct old_exports *exports, struct old_export *export)
{
    EACH (other, &exports->list) {
        bool is_same = streq(other->real_path, export->real_path);
        if (!export->detail.length && other->uid >= 0 &&
            path_is_within(other->real_path, export->real_path) && (other < export || !is_same))
            buffer_printf(&export->detail, "it %s %s", is_same ? "is" : "holds", other->path);
    }
}

/* The most that the rules for a folder or any in it demand; else the most of those above it. */
static enum exports_security demanded_for(const struct old_exports *exports, const char *path)
{
    enum exports_security own = EXPORTS_SYS;
    enum exports_security above = EXPORTS_SYS;
    bool has_rule = false;

    EACH (export, &exports->list) {
        if (export->uid < 0)
            continue;
        has_rule |= streq(export->real_path, path);
        if (path_is_within(export->real_path, path) && export->security > own)
            own = export->security;
        if (path_is_within(path, export->real_path) && export->security > above)
            above = export->security;
    }
    return has_rule || own > above ? own : above;
}

static void find_obstacle(const struct adoption *adoption, const struct old_exports *exports,
                          struct old_export *export)
{
    const char *path = export->real_path;
    const char *homes =
        adoption->homes || !adoption->server ? adoption->homes : adoption->server->homes;
    struct buffer *why = &export->detail;
    struct error refusal;
    AUTO_BUFFER(parsed);

    if (export->uid < 0)
        buffer_printf(why, "%s has no such folder", adoption->host->name);
    else if (homes && (path_is_within(homes, path) || path_is_within(path, homes)))
        buffer_add(why, "it overlaps the homes, which sparklab exports by itself");
    else if (data_path_parse(path, &parsed, &refusal) != SPARK_OK)
        buffer_add(why, refusal.message);
    else if (!is_blank(export->objection))
        buffer_add(why, export->objection);
    else if (strings_contain(&adoption->skipped, buffer_text(&export->name)))
        buffer_add(why, "as asked");
    else
        adoption_check_overlap(adoption, path, why);
    check_nesting(exports, export);
    if (why->length)
        return;

    enum exports_security demanded = demanded_for(exports, path);
    bool has_kerberos = keytab_source(adoption->lab->settings) != KEYTABS_NONE ||
                        (adoption->server && !streq(adoption->server->security, "sys"));
    if (demanded == EXPORTS_TLS)
        buffer_add(why, NO_TLS);
    else if (demanded != EXPORTS_SYS && !has_kerberos)
        buffer_printf(why, "its rules demand sec=%s; set kerberos.realm first",
                      exports_security_name(demanded));
    else if (export->uid && !adoption->may_chown)
        buffer_printf(why, "it belongs to uid %" PRId64 "; --chown gives its top folder to root",
                      export->uid);
}

/* NULL if the old rules demand nothing, so that the export can follow its server. */
static const char *security_to_keep(const struct adoption *adoption,
                                    const struct old_exports *exports,
                                    const struct old_export *export)
{
    enum exports_security demanded = demanded_for(exports, export->real_path);
    enum exports_security usual =
        adoption->server ? exports_security_named(adoption->server->security) : EXPORTS_SYS;

    if (demanded == EXPORTS_SYS)
        return NULL;
    return exports_security_name(MAX(demanded, usual));
}

static void choose_action(const struct adoption *adoption, const struct old_exports *exports,
                          struct old_export *export)
{
    EACH (managed, &adoption->model.exports) {
        if (!adoption->server || managed->server != adoption->server ||
            !streq(managed->path, export->real_path))
            continue;
        export->action = ACTION_MANAGED;
        buffer_add(&export->name, managed->name);
        buffer_add(&export->detail, "this rule still lets its client in, beside sparklab's own");
        return;
    }
    choose_name(adoption, exports, export);
    find_obstacle(adoption, exports, export);
    export->action = export->detail.length ? ACTION_LEAVE : ACTION_TAKE;
    if (export->action != ACTION_TAKE)
        return;
    buffer_add(&export->detail, "its top folder closes to all who have no grant");
    if (security_to_keep(adoption, exports, export))
        buffer_printf(&export->detail, "; it gets sec=%s",
                      security_to_keep(adoption, exports, export));
}

static spark_status report_entry(struct adoption *adoption, const struct exports_entry *entry,
                                 const struct old_export *export)
{
    struct error *error = &adoption->lab->error;
    AUTO_STRINGS(flags);

    if (entry->world)
        TRY(strings_add(&flags, "world", error));
    if (entry->no_root_squash)
        TRY(strings_add(&flags, "no_root_squash", error));
    if (export->uid < 0)
        TRY(strings_add(&flags, "missing", error));
    TRY(buffer_check(&export->name, error));
    return adoption_report(adoption,
                           &(struct finding){"export", buffer_text(&export->name), entry->path,
                                             entry->client, entry->options, export->uid, &flags,
                                             export->action, &export->detail});
}

spark_status exports_survey(struct adoption *adoption, const char *path,
                            struct old_exports *exports)
{
    TRY(read_exports(adoption, path, exports));
    if (!exports->list.count)
        lab_note(adoption->lab, "nothing is exported by %s", path ? path : "/etc/exports");
    EACH (export, &exports->list)
        choose_action(adoption, exports, export);
    EACH (entry, &exports->file.entries)
        TRY(report_entry(adoption, entry, find_folder(exports, entry->path)));
    return SPARK_OK;
}

spark_status exports_check_homes(const struct adoption *adoption, const char *path,
                                 struct buffer *why)
{
    const struct server *server = adoption->server;
    AUTO(old_exports, own);
    AUTO(old_exports, named);

    if (!server || streq(server->homes, adoption->homes))
        return SPARK_OK;
    TRY(read_exports(adoption, NULL, &own));
    if (path)
        TRY(read_exports(adoption, path, &named));

    enum exports_security demanded =
        MAX(demanded_for(&own, adoption->homes), demanded_for(&named, adoption->homes));
    if (demanded == EXPORTS_TLS)
        buffer_printf(why, "%s is refused: " NO_TLS, adoption->homes);
    else if (demanded > exports_security_named(server->security))
        buffer_printf(
            why,
            "the homes are exported with sec=%s, and would get sec=%s; run `sparklab server set %s --security %s` first",
            exports_security_name(demanded), server->security, server->host.name,
            exports_security_name(demanded));
    return buffer_check(why, &adoption->lab->error);
}

spark_status exports_take(const struct adoption *adoption, const struct old_exports *exports)
{
    bool took_any = false;

    EACH (export, &exports->list) {
        int64_t id;
        if (export->action != ACTION_TAKE)
            continue;
        const char *name = buffer_text(&export->name);
        const char *security = security_to_keep(adoption, exports, export);
        TRY(export_create(adoption->lab, name, "project", adoption->server->host.id,
                          export->real_path, true, &id));
        if (security)
            TRY(record_set_security(adoption->lab,
                                    &(struct record){"exports", id, "export.set", name}, security));
        took_any = true;
    }
    if (took_any)
        lab_note(
            adoption->lab,
            "`sparklab export grant` gives access to these exports; their old rules hold until you delete them");
    return SPARK_OK;
}
