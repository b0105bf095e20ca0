#include "plan/authorized_keys.h"

#include "steps/programs.h"

#define AS_OWNER(keys)                                                                             \
    "setpriv", "--reuid", (keys)->account, "--regid", (keys)->gid, "--init-groups"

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

struct authorized_keys fact_authorized_keys(struct plan *plan, const char *account)
{
    struct output entry = fact_run(plan, 0, NULL, WORDS("getent", "passwd", "--", account));
    struct pieces columns = plan_columns(plan, entry.out, ':');
    struct authorized_keys keys = {account, piece_at(columns, 3),
                                   plan_text(plan, "%s/.ssh/authorized_keys", piece_at(columns, 5)),
                                   .file = {.name = "", .real = "", .text = ""}};

    if (*piece_at(columns, 5) == '/')
        read_as_owner(plan, &keys);
    else if (entry.is_known)
        (void)plan_refuse(plan, "it has no account %s with a home", account);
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

    if (file->is_known)
        run_as_owner(plan, keys, plan_text(plan, "%s%s\n", is_unended ? "\n" : "", line),
                     WORDS("sh", "-c", "umask 077 && mkdir -p \"${1%/*}\" && cat >>\"$1\"", "sh",
                           keys->path));
}

void plan_unauthorize(struct plan *plan, const struct authorized_keys *keys, const char *comment)
{
    if (strstr(plan_text(plan, "%s\n", keys->file.text), plan_text(plan, " %s\n", comment)))
        run_as_owner(plan, keys, "",
                     WORDS("sed", "-i", "--follow-symlinks", plan_text(plan, "/ %s$/d", comment),
                           keys->path));
}
