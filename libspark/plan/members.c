#include "plan/members.h"

enum {
    ID_COLUMN = 2,
    MEMBERS_COLUMN = 3,
    FEW = 16,
};

static void read_uids(struct plan *plan, const char *passwd, struct lookup_table *uids)
{
    struct pieces lines = plan_lines(plan, passwd);

    EACH (line, &lines) {
        struct pieces columns = plan_columns(plan, *line, ':');
        int64_t uid = reported_number(piece_at(columns, ID_COLUMN));
        if (uid >= 0)
            PLAN_TRY(plan, lookup_table_set(uids, columns.items[0], uid, plan->error));
    }
}

/* Someone with an account of the host's own is in neither passwd file. */
static const char *membership(struct plan *plan, struct pieces group,
                              const struct lookup_table *uids, const char *login,
                              struct buffer *key)
{
    int64_t uid;

    buffer_truncate(key, 0);
    buffer_add(key, piece_at(group, ID_COLUMN));
    buffer_add_char(key, ' ');
    if (lookup_table_find(uids, login, &uid))
        buffer_add_number(key, uid);
    else
        buffer_printf(key, ":%s", login);
    PLAN_TRY(plan, buffer_check(key, plan->error));
    return buffer_text(key);
}

static void read_memberships(struct plan *plan, struct account_files files,
                             struct lookup_table *memberships)
{
    CLEANUP(lookup_table_free) struct lookup_table uids = {0};
    struct pieces lines = plan_lines(plan, files.group);
    AUTO_BUFFER(key);

    read_uids(plan, files.passwd, &uids);
    EACH (line, &lines) {
        struct pieces group = plan_columns(plan, *line, ':');
        struct pieces members = plan_words(plan, piece_at(group, MEMBERS_COLUMN), ",");
        EACH (login, &members)
            PLAN_TRY(plan,
                     lookup_table_set(memberships, membership(plan, group, &uids, *login, &key), 1,
                                      plan->error));
    }
}

/* The usual case, which needs no table: the other files have only more at the ends of lines. */
static bool has_only_grown(struct plan *plan, struct account_files files,
                           struct account_files other)
{
    struct pieces lines = plan_lines(plan, files.group);
    const char *rest = plan_text(plan, "\n%s", other.group);

    if (!after_prefix(other.passwd, files.passwd) || !*files.passwd ||
        files.passwd[strlen(files.passwd) - 1] != '\n')
        return false;
    EACH (line, &lines) {
        const char *start = plan_text(plan, "\n%s", *line);
        if (!(rest = strstr(rest, start)))
            return false;
        rest += strlen(start);
        if (*rest != ',' && *rest != '\n' && rest[-1] != ':')
            return false;
    }
    /* A member who had an account of the host's own may be someone else now. */
    struct pieces newcomers = plan_lines(plan, other.passwd + strlen(files.passwd));
    EACH (line, &newcomers)
        if (newcomers.count > FEW ||
            strstr(files.group, piece_at(plan_columns(plan, *line, ':'), 0)))
            return false;
    return true;
}

const char *common_members(struct plan *plan, struct account_files files,
                           struct account_files other)
{
    CLEANUP(lookup_table_free) struct lookup_table staying = {0};
    CLEANUP(lookup_table_free) struct lookup_table uids = {0};
    struct pieces lines = plan_lines(plan, files.group);
    AUTO_BUFFER(text);
    AUTO_BUFFER(key);

    if (has_only_grown(plan, files, other))
        return files.group;
    read_memberships(plan, other, &staying);
    read_uids(plan, files.passwd, &uids);
    EACH (line, &lines) {
        struct pieces group = plan_columns(plan, *line, ':');
        const char *all = group.count == MEMBERS_COLUMN + 1 ? group.items[MEMBERS_COLUMN] : "";
        struct pieces members = plan_words(plan, all, ",");
        const char *separator = "";
        int64_t ignored;
        buffer_add_bytes(&text, *line, strlen(*line) - strlen(all));
        EACH (login, &members) {
            if (!lookup_table_find(&staying, membership(plan, group, &uids, *login, &key),
                                   &ignored))
                continue;
            buffer_add(&text, separator);
            buffer_add(&text, *login);
            separator = ",";
        }
        buffer_add_char(&text, '\n');
    }
    return plan_keep(plan, &text);
}
