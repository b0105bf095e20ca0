/* What `adopt` makes of an exports file. The file itself is never changed. */
#include <ctype.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <strings.h>
#include <sys/param.h>

#include "base/names.h"
#include "base/text.h"
#include "command/adopt.h"
#include "plan/identity.h"
#include "store/exports.h"

#define NO_TLS "its rules demand TLS (xprtsec), which those of sparklab would not"

enum {
    NAME_LENGTH = 40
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
    reply_free(&exports->reply);
    exports_file_free(&exports->file);
}

static spark_status parse_reply(const struct adoption *adoption, const struct reply *reply,
                                struct exports_file *file)
{
    spark_lab *lab = adoption->lab;
    AUTO_BUFFER(text);

    EACH (fact, &reply->facts) {
        const char *digits = after_prefix(*fact, "bytes ");
        const char *path = after_prefix(*fact, "file ");
        for (; digits && *digits; digits += 2) {
            int high = OPENSSL_hexchar2int((unsigned char)digits[0]);
            int low = OPENSSL_hexchar2int((unsigned char)digits[1]);
            if (high < 0 || low < 0)
                return lab_fail(lab, HOST_FAILED, "the server's answer is garbled");
            buffer_add_char(&text, (char)(high * 16 + low));
        }
        if (!path)
            continue;
        TRY(buffer_check(&text, &lab->error));
        if (strlen(buffer_text(&text)) != text.length)
            return lab_fail(lab, BAD_FILE, "%s on %s is not a text file", path,
                            adoption->host->name);
        TRY(exports_file_parse(path, buffer_text(&text), file, &lab->error));
        buffer_truncate(&text, 0);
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
    AUTO_SCRIPT(script, lab);
    AUTO(reply, reply);

    if (path && (*path != '/' || !adoption->server))
        return read_local_file(lab, path, file);
    script_include(&script, ADOPT_TEMPLATES);
    script_set(&script, "exports_file", path);
    TRY(adoption_ask(adoption, &script, "send_exports", &reply));
    if (reply_fact(&reply, "oversized"))
        return lab_fail(lab, BAD_FILE, "%s on %s is over 1 MiB, which no exports file is",
                        reply_fact(&reply, "oversized"), adoption->host->name);
    if (!path || reply_fact(&reply, "file"))
        return parse_reply(adoption, &reply, file);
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

/* The value of the next fact, if it is of this kind. */
static const char *take_fact(const struct reply *reply, size_t *next, const char *prefix)
{
    const char *value =
        *next < reply->facts.count ? after_prefix(reply->facts.items[*next], prefix) : NULL;

    *next += value != NULL;
    return value;
}

/* Reads the file, and asks the server about each folder in it. */
static spark_status read_exports(const struct adoption *adoption, const char *path,
                                 struct old_exports *exports)
{
    spark_lab *lab = adoption->lab;
    AUTO_SCRIPT(script, lab);
    AUTO_BUFFER(paths);
    size_t next = 0;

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
    EACH (export, &exports->list)
        buffer_add_item(&paths, "\n", text_is_plain(export->path) ? export->path : "-");
    script_include(&script, ADOPT_TEMPLATES);
    script_set_buffer(&script, "paths", &paths);
    TRY(adoption_ask(adoption, &script, "describe_folders", &exports->reply));
    EACH (export, &exports->list) {
        export->real_path = take_fact(&exports->reply, &next, "folder ");
        export->objection = take_fact(&exports->reply, &next, "objection ");
        if (!export->real_path)
            return lab_fail(lab, HOST_FAILED, "%s did not describe every folder",
                            adoption->host->name);
        if (!fact_take_number(&export->real_path, 10, &export->uid)) {
            export->uid = -1;
            export->real_path = "";
        }
    }
    return SPARK_OK;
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
