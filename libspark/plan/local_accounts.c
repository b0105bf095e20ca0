#include "plan/local_accounts.h"

#include "base/quote.h"
#include "base/text.h"
#include "steps/programs.h"

enum {
    LOWEST_USER_GID = 1000,
    NAME_SIZE = 256,
    /* A node's owner may be root, and must not be able to flood the records. */
    NAME_LIMIT = 20000,
    CVTSUDOERS_SECONDS = 15,
};

/* LDIF continues a line after a newline and a space. */
static const char *unfolded(struct plan *plan, const char *ldif)
{
    AUTO_BUFFER(text);

    for (const char *fold; (fold = strstr(ldif, "\n ")); ldif = fold + 2)
        buffer_add_bytes(&text, ldif, (size_t)(fold - ldif));
    buffer_printf(&text, "%s\n\n", ldif);
    return plan_keep(plan, &text);
}

struct pieces allowed_all_by(struct plan *plan, const char *ldif)
{
    struct pieces lines = plan_lines(plan, unfolded(plan, ldif));
    bool allows_all = false;
    bool names_root = false;
    bool names_any = false;
    size_t rule_start = 0;
    AUTO_BUFFER(users);

    EACH (line, &lines) {
        const char *user = after_prefix(*line, "sudoUser: ");
        const char *target = after_prefix(*line, "sudoRunAsUser: ");
        if (user && *user != '!')
            buffer_printf(&users, "%s\n", user);
        allows_all |= streq(*line, "sudoCommand: ALL");
        names_root |= target && is_one_of(target, "ALL|root|#0");
        names_any |= after_prefix(*line, "sudoRunAs") != NULL;
        if (**line)
            continue;
        if (!allows_all || (names_any && !names_root))
            buffer_truncate(&users, rule_start);
        rule_start = users.length;
        allows_all = names_root = names_any = false;
    }
    return plan_words(plan, plan_keep(plan, &users), "\n");
}

/* Appends the file to the basis. False if its rules depend on more than the basis can hold. */
static bool add_to_basis(struct plan *plan, struct buffer *basis, struct file file)
{
    struct pieces lines = plan_lines(plan, file.text);

    buffer_printf(basis, "%s/%o %zu:%s", file.name, file.mode, file.length, file.text);
    EACH (line, &lines) {
        const char *start = *line + strspn(*line, " \t");
        if ((*start == '@' || *start == '#') && after_prefix(start + 1, "include") &&
            !streq(start + 1, "includedir /etc/sudoers.d"))
            return false;
    }
    return file.length == strlen(file.text);
}

/* The answer is kept only where sudoers includes nothing but the usual folder. */
static struct output ask_sudoers(struct plan *plan, struct file sudoers, struct files folder)
{
    AUTO_BUFFER(basis);
    bool is_covered = add_to_basis(plan, &basis, sudoers);

    EACH (file, &folder)
        is_covered &= add_to_basis(plan, &basis, *file);
    return is_covered ? fact_run_once(plan, "sudoers", plan_keep(plan, &basis), CVTSUDOERS_SECONDS,
                                      SUDOERS_AS_LDIF)
                      : fact_run(plan, CVTSUDOERS_SECONDS, NULL, SUDOERS_AS_LDIF);
}

struct reading {
    struct plan *plan;
    struct pieces groups, accounts; /* lines */
    const char *owners;             /* sparklab's own rules */
    strings privileged;
    integers root_gids;
};

static void reading_free(struct reading *reading)
{
    strings_free(&reading->privileged);
    integers_free(&reading->root_gids);
}

static void add_name(struct plan *plan, strings *list, const char *name)
{
    PLAN_TRY(plan, strings_add(list, name, plan->error));
}

static int64_t id_at(struct pieces columns, size_t index)
{
    int64_t id = reported_number(piece_at(columns, index));

    return id > UINT32_MAX ? -1 : id;
}

static void add_members(struct plan *plan, struct pieces group, strings *names, integers *gids)
{
    PLAN_TRY(plan, strings_split(names, piece_at(group, 3), ", ", plan->error));
    if (id_at(group, 2) >= 0)
        PLAN_TRY(plan, integers_add(gids, id_at(group, 2), plan->error));
}

/*
 * Puts local accounts in place of the uids and groups that are named. A group that is not local
 * keeps its name, since the directory may hang.
 */
static void resolve(const struct reading *reading, const strings *named, strings *logins)
{
    struct plan *plan = reading->plan;
    AUTO_STRINGS(resolved);
    AUTO_INTEGERS(gids);

    EACH (line, &reading->groups) {
        struct pieces group = plan_columns(plan, *line, ':');
        const char *by_name = plan_text(plan, "%%%s", piece_at(group, 0));
        const char *by_gid = plan_text(plan, "%%#%s", piece_at(group, 2));
        if (!strings_search(named, by_name) && !strings_search(named, by_gid))
            continue;
        add_name(plan, &resolved, by_name);
        add_name(plan, &resolved, by_gid);
        add_members(plan, group, logins, &gids);
    }
    integers_sort_unique(&gids);
    EACH (line, &reading->accounts) {
        struct pieces account = plan_columns(plan, *line, ':');
        const char *by_uid = plan_text(plan, "#%s", piece_at(account, 2));
        if (!strings_search(named, by_uid) && !integers_search(&gids, id_at(account, 3)))
            continue;
        add_name(plan, &resolved, by_uid);
        add_name(plan, logins, piece_at(account, 0));
    }
    strings_sort_unique(&resolved);
    EACH (who, named)
        if (!strings_search(&resolved, *who) && !is_one_of(*who, "%sudo|%admin|%wheel"))
            add_name(plan, logins, *who);
}

/* Owners whom sparklab itself has given sudo are in the records already. */
static void add_sudoers(struct reading *reading, const char *ldif)
{
    struct plan *plan = reading->plan;
    struct pieces allowed = allowed_all_by(plan, ldif);
    AUTO_STRINGS(named);
    AUTO_STRINGS(logins);
    AUTO_STRINGS(owners);

    EACH (who, &allowed)
        add_name(plan, &named, *who);
    strings_sort_unique(&named);
    resolve(reading, &named, &logins);
    for (const char *at = reading->owners; (at = strstr(at, "\n\"")); at += 2)
        add_name(plan, &owners, plan_text(plan, "%.*s", (int)strcspn(at + 2, "\"\n"), at + 2));
    strings_sort_unique(&owners);
    EACH (login, &logins)
        if (!strings_search(&owners, *login))
            add_name(plan, &reading->privileged, *login);
}

static void add_found(struct plan *plan, found_accounts *list, const char *name, int64_t id,
                      bool is_privileged)
{
    char safe[NAME_SIZE];
    struct found_account *found = vector_push(list);

    quote_terminal_into(safe, sizeof(safe), name);
    for (char *space = safe; (space = strchr(space, ' '));)
        *space = '_';
    if (found)
        *found = (struct found_account){strdup(safe), id, is_privileged};
    if (!found || !found->name)
        PLAN_TRY(plan, fail_memory(plan->error));
}

static void add_groups(struct reading *reading, struct findings *findings)
{
    EACH (line, &reading->groups) {
        struct pieces group = plan_columns(reading->plan, *line, ':');
        if (is_one_of(piece_at(group, 0), ROOT_GROUPS))
            add_members(reading->plan, group, &reading->privileged, &reading->root_gids);
        if (id_at(group, 2) >= LOWEST_USER_GID)
            add_found(reading->plan, &findings->groups, piece_at(group, 0), id_at(group, 2), false);
    }
    strings_sort_unique(&reading->privileged);
    integers_sort_unique(&reading->root_gids);
}

static void add_accounts(const struct reading *reading, struct findings *findings)
{
    struct plan *plan = reading->plan;
    AUTO_STRINGS(logins);

    EACH (line, &reading->accounts) {
        struct pieces account = plan_columns(plan, *line, ':');
        const char *login = piece_at(account, 0);
        int64_t gid = id_at(account, 3);
        if (!*login || reported_number(piece_at(account, 2)) < 0)
            continue;
        if (gid >= LOWEST_USER_GID)
            add_found(plan, &findings->groups, login, gid, false);
        add_found(plan, &findings->accounts, login, id_at(account, 2),
                  !id_at(account, 2) || integers_search(&reading->root_gids, gid) ||
                      strings_search(&reading->privileged, login));
        add_name(plan, &logins, login);
    }
    strings_sort_unique(&logins);
    EACH (name, &reading->privileged)
        if (**name && !strings_search(&logins, *name))
            add_found(plan, &findings->accounts, *name, -1, true);
}

/* Gives the rules as LDIF. */
static const char *read_sudoers(struct reading *reading)
{
    struct plan *plan = reading->plan;
    struct file sudoers = fact_file(plan, "/etc/sudoers");
    struct files folder = fact_folder(plan, LOOK_TEXT, "/etc/sudoers.d");
    bool can_convert = fact_has_program(plan, "cvtsudoers");

    if (!plan_is_waiting(plan) && (!sudoers.exists || !plan_is_sound(plan)))
        return "";
    if (!plan_is_waiting(plan) && !can_convert) {
        plan_note(plan, "there is no cvtsudoers, so nobody knows whom its sudoers rules make root");
        return "";
    }

    struct output rules = ask_sudoers(plan, sudoers, folder);
    if (rules.is_known && rules.status)
        (void)plan_refuse(plan, "cannot tell whom sudoers makes root; see `visudo -c`: %.300s",
                          rules.err);
    reading->owners = file_among(folder, "sparklab-owners").text;
    return rules.out;
}

bool observe_accounts(struct plan *plan, bool asks_sudoers, struct findings *findings)
{
    CLEANUP(reading_free) struct reading reading = {.plan = plan, .owners = ""};

    (void)plan_group(plan, "local-accounts", NULL);

    struct file groups = fact_file(plan, "/etc/group");
    struct file accounts = fact_file(plan, "/etc/passwd");
    const char *ldif = asks_sudoers ? read_sudoers(&reading) : "";
    if (plan_is_waiting(plan) || !plan_is_sound(plan))
        return false;
    if (strlen(groups.text) != groups.length || strlen(accounts.text) != accounts.length)
        return plan_refuse(plan, "/etc/passwd or /etc/group is no text file");
    reading.groups = plan_lines(plan, groups.text);
    reading.accounts = plan_lines(plan, accounts.text);
    if (reading.groups.count > NAME_LIMIT || reading.accounts.count > NAME_LIMIT)
        return plan_refuse(plan, "it has more than %d accounts or groups", NAME_LIMIT);
    if (*ldif)
        add_sudoers(&reading, ldif);
    add_groups(&reading, findings);
    if (reading.privileged.count > NAME_LIMIT)
        return plan_refuse(plan, "more than %d accounts are as good as root", NAME_LIMIT);
    add_accounts(&reading, findings);
    return plan_is_sound(plan);
}

void vet_sudoers(struct plan *plan, const char *staged, const void *data)
{
    (void)data;
    (void)plan_run(plan, "use the new sudoers file", 0, WORDS("visudo", "-cqf", staged));
}
