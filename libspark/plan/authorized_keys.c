#include "plan/authorized_keys.h"

#include "base/file.h"
#include "plan/sshd.h"
#include "steps/programs.h"

#define AS_OWNER(keys)                                                                             \
    "setpriv", "--reuid", (keys)->is_roots ? "0" : (keys)->account, "--regid",                     \
        (keys)->is_roots ? "0" : (keys)->gid, "--init-groups"

/* Root may be squashed in that home, and must not follow the account's links. */
static void read_as_owner(struct plan *plan, struct authorized_keys *keys)
{
    struct output read = fact_run(
        plan, 0, NULL,
        WORDS(AS_OWNER(keys), "sh", "-c", "test ! -e \"$1\" || exec cat \"$1\"", "sh", keys->path));

    if (read.is_known && read.status) {
        (void)plan_refuse(plan, "cannot read %s: %s", keys->path,
                          piece_at(plan_lines(plan, read.err), 0));
        return;
    }
    keys->file.is_known = read.is_known;
    keys->file.exists = read.length;
    keys->file.text = read.out;
    keys->file.length = read.length;
}

const char *authorized_keys_path(struct plan *plan, const struct authorized_keys *keys,
                                 const char *name)
{
    AUTO_BUFFER(path);

    if (streq(name, "none"))
        return NULL;
    for (; *name; name++) {
        const char *value = after_prefix(name, "%h")   ? keys->home
                            : after_prefix(name, "%u") ? keys->account
                            : after_prefix(name, "%U") ? plan_number(plan, keys->uid)
                                                       : NULL;
        name += value || after_prefix(name, "%%");
        if (value)
            buffer_add(&path, value);
        else
            buffer_add_char(&path, *name);
    }

    const char *text = plan_keep(plan, &path);
    return *text == '/'
               ? text
               : plan_text(plan, "%s/%s", keys->home, after_prefix(text, "~/") ? text + 2 : text);
}

/* NULL for none, and for one that all accounts share. */
static const char *own_path(struct plan *plan, const struct authorized_keys *keys, const char *name)
{
    const struct authorized_keys other = {.account = "", .home = "", .uid = -1};
    const char *path = authorized_keys_path(plan, keys, name);

    return path && !streq(path, authorized_keys_path(plan, &other, name)) ? path : NULL;
}

/* The usual file if sshd reads it or cannot be asked, and else the first that it does read. */
static void find_path(struct plan *plan, struct authorized_keys *keys, const char *settings)
{
    struct pieces names = sshd_values(plan, settings, "AuthorizedKeysFile");
    const char *usual = keys->path;

    keys->is_used = !names.count;
    EACH (name, &names) {
        const char *path = own_path(plan, keys, *name);
        if (path && (!keys->is_used || streq(path, usual)))
            keys->path = path;
        keys->is_used |= path != NULL;
    }
    if (path_is_within(keys->path, keys->home))
        return;

    int length = (int)(strrchr(keys->path, '/') - keys->path);
    struct file folder = fact_path(plan, LOOK_STATUS, plan_text(plan, "%.*s/", length, keys->path));
    keys->is_roots = folder.uid == 0;
}

struct authorized_keys fact_authorized_keys(struct plan *plan, const char *account)
{
    struct output entry = fact_run(plan, 0, NULL, WORDS("getent", "passwd", "--", account));
    struct output settings = fact_run(plan, 0, NULL, sshd_settings_command(plan, account));
    struct pieces columns = plan_columns(plan, entry.out, ':');
    struct authorized_keys keys = {account,
                                   piece_at(columns, 3),
                                   piece_at(columns, 5),
                                   reported_number(piece_at(columns, 2)),
                                   plan_text(plan, "%s/.ssh/authorized_keys", piece_at(columns, 5)),
                                   .file = {.name = "", .real = "", .text = ""}};

    if (*keys.home == '/') {
        find_path(plan, &keys, settings.out);
        if (keys.is_roots ? !plan_is_waiting(plan) : settings.is_known)
            read_as_owner(plan, &keys);
    } else if (entry.is_known) {
        (void)plan_refuse(plan, "it has no account %s with a home", account);
    }
    return keys;
}

static void run_as_owner(struct plan *plan, const struct authorized_keys *keys, const char *input,
                         const char *const *command)
{
    struct step *step = plan_run_on(plan, plan_text(plan, "change %s", keys->path), 0, input,
                                    strlen(input), WORDS(AS_OWNER(keys)));

    step_add_words(plan, step, command);
}

void plan_authorize(struct plan *plan, const struct authorized_keys *keys, const char *line)
{
    const struct file *file = &keys->file;
    bool is_unended = file->length && file->text[file->length - 1] != '\n';

    /* sshd reads the file with the account's rights. */
    if (file->is_known)
        run_as_owner(plan, keys, plan_text(plan, "%s%s\n", is_unended ? "\n" : "", line),
                     WORDS("sh", "-c", "umask \"$2\" && mkdir -p \"${1%/*}\" && cat >>\"$1\"", "sh",
                           keys->path, keys->is_roots ? "022" : "077"));
}

void plan_unauthorize(struct plan *plan, const struct authorized_keys *keys, const char *comment)
{
    if (strstr(plan_text(plan, "%s\n", keys->file.text), plan_text(plan, " %s\n", comment)))
        run_as_owner(plan, keys, "",
                     WORDS("sed", "-i", "--follow-symlinks", plan_text(plan, "/ %s$/d", comment),
                           keys->path));
}
