#include "command/group.h"

#include "command/command.h"
#include "command/people.h"
#include "command/term.h"
#include "store/common.h"
#include "store/quotas.h"

spark_status find_plain_group(spark_lab *lab, const char *name, int64_t *id)
{
    TRY(find_group(lab, name, id));
    if (*id == GROUP_EVERYONE)
        return lab_fail(
            lab, SPARK_INVALID,
            "the group everyone is built in and holds all active users; only its pools, quota and grants can change");
    return SPARK_OK;
}

spark_status group_ensure(spark_lab *lab, const char *name, int64_t *id)
{
    TRY(check_name("group", name, &lab->error));
    TRY(db_record(lab, "group.add",
                  "INSERT INTO groups (name) VALUES (?) ON CONFLICT DO NOTHING RETURNING name, ''",
                  name));
    return find_group(lab, name, id);
}

static spark_status set_directory_group(spark_lab *lab, const char *name, const char *dn)
{
    struct record group = {"groups", 0, "group.set", name};
    size_t before = change_entry_count(lab);

    TRY(find_plain_group(lab, name, &group.id));
    if (dn) {
        TRY(check_text("DN", dn, &lab->error));
        TRY(directory_check_dn(dn, &lab->error));
    }
    TRY(record_set(lab, &group, "ldap_dn", dn));
    if (!dn) {
        lab->effects.empties_group = true;
        return memberships_close(lab, group.id, 0, "directory");
    }
    if (change_entry_count(lab) > before)
        lab_note(lab,
                 lab_has_directory(lab)
                     ? "`sparklab sync` reads the members of %s"
                     : "%s gets its members once directory.type is set and `sparklab sync` runs",
                 name);
    return SPARK_OK;
}

static spark_status set_details(spark_lab *lab, int64_t id, const char *name,
                                const spark_option *options, bool replace_pools)
{
    AUTO_INTEGERS(pools);

    if (option_text(options, "ldap") || option_flag(options, "no-ldap"))
        TRY(set_directory_group(lab, name, option_text(options, "ldap")));
    TRY(option_pools(lab, options, &pools));
    TRY(group_join_pools(lab, id, &pools,
                         replace_pools && (pools.count || option_flag(options, "no-pools"))));
    return quota_set_from_option(lab, "group", id, options);
}

static spark_status join_term(spark_lab *lab, const char *name, const char *term)
{
    struct course course;
    int64_t term_id;
    int64_t group_id;

    TRY(find_term(lab, term, &term_id));
    TRY(find_plain_group(lab, name, &group_id));
    return course_open(lab, term_id, group_id, &course);
}

static spark_status cmd_group_add(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    const spark_option *options = request->options;
    int64_t id;

    TRY(group_ensure(lab, name, &id));
    TRY(fail_if(
        lab, SPARK_INVALID,
        "SELECT format('%s exists and follows %s; `sparklab group set` changes that', name, ldap_dn)"
        " FROM groups WHERE id = ? AND ldap_dn != ?",
        id, option_text(options, "ldap")));
    if (option_text(options, "term"))
        TRY(join_term(lab, name, option_text(options, "term")));
    return set_details(lab, id, name, options, false);
}

static spark_status cmd_group_set(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    const spark_option *options = request->options;
    int64_t id;

    TRY(require_options(lab, options));
    TRY(refuse_both(lab, options, "ldap", "no-ldap"));
    TRY(refuse_both(lab, options, "pool", "no-pools"));
    TRY(find_group(lab, name, &id));
    return set_details(lab, id, name, options, true);
}

static spark_status cmd_group_remove(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    const integers none = {0};
    int64_t gone;
    int64_t id;

    TRY(db_integer(lab, &gone, "SELECT min(removed_at IS NOT NULL) FROM groups WHERE name = ?",
                   name));
    if (gone)
        return SPARK_OK;
    TRY(find_plain_group(lab, name, &id));
    /* Taking access away is never refused for what it leaves behind. */
    lab->effects.must_go_through = true;
    lab->effects.empties_group = true;
    TRY(course_end(lab, id));
    TRY(memberships_close(lab, id, 0, NULL));
    TRY(grants_close(lab, 0, id, 0));
    TRY(group_join_pools(lab, id, &none, true));
    return db_record(lab, "group.remove",
                     "UPDATE groups SET removed_at = now() WHERE id = ? RETURNING name, ''", id);
}

static spark_status cmd_group_add_members(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    struct membership membership = {
        .source = "manual", .role = option_flag(request->options, "staff") ? "staff" : "member"};
    AUTO_STRINGS(parsed);
    AUTO_INTEGERS(ids);

    TRY(option_until(lab, request->options, &membership.ends_at));
    TRY(users_by_login(lab, request->operands + 1, &parsed, &ids));
    TRY(find_plain_group(lab, name, &membership.group_id));
    for (size_t i = 0; i < ids.count; i++) {
        membership.user_id = ids.items[i];
        if (!membership.user_id)
            return lab_fail(lab, SPARK_INVALID,
                            "there is no user '%s'; `sparklab user add %s --group %s` makes one",
                            parsed.items[i], parsed.items[i], name);
        TRY(fail_if(
            lab, SPARK_INVALID,
            "SELECT format('%s was removed; `sparklab user add %s --group %s` brings them back', login, login, ?2)"
            " FROM users WHERE id = ?1 AND removed",
            membership.user_id, name));
        TRY(membership_open(lab, &membership));
        TRY(check_until(lab, membership.ends_at, membership.user_id, membership.group_id));
    }
    return warn_if_course_is_over(lab, membership.group_id);
}

static spark_status cmd_group_remove_members(spark_lab *lab, struct spark_request *request)
{
    AUTO_INTEGERS(ids);
    int64_t group_id;

    TRY(find_plain_group(lab, request->operands[0], &group_id));
    TRY(find_users(lab, request->operands + 1, &ids));
    lab->effects.must_go_through = true;
    EACH (id, &ids) {
        AUTO_BUFFER(warning);
        TRY(db_text(
            lab, &warning,
            "SELECT format('%s will be back in %s at the next %s, unless taken out of the %s too', " USER_LOGIN
            ", " GROUP_NAME
            ", CASE source WHEN 'roster' THEN 'import' WHEN 'term' THEN 'onboarding' ELSE 'sync' END,"
            " iif(source = 'term', 'term''s file', source)) FROM memberships"
            " WHERE group_id = ? AND user_id = ? AND source != 'manual' AND " OPEN " LIMIT 1",
            group_id, *id));
        if (warning.length)
            lab_warn(lab, "%s", buffer_text(&warning));
        TRY(memberships_close(lab, group_id, *id, NULL));
    }
    return SPARK_OK;
}

// clang-format off
#define GROUP_FIELDS                                                                               \
    "name, ldap_dn AS ldap,"                                                                       \
    " (SELECT " TERM_NAME " FROM courses WHERE group_id = g.id AND " OPEN ") AS term,"             \
    " iif(id = 1, (SELECT count(*) FROM user_states WHERE state = 'active' AND " IN_FORCE "),"     \
    "  (SELECT count(DISTINCT user_id) FROM membership_spans WHERE group_id = g.id AND " NOT_OVER ")) AS members," \
    " (SELECT json_group_array(" POOL_NAME ") FROM pool_groups WHERE group_id = g.id AND " OPEN ") AS \"pools*\"," \
    " (SELECT nullif(bytes, 0) FROM quotas WHERE holder = 'group' AND holder_id = g.id) AS quota_bytes"
// clang-format on

static spark_status cmd_group_list(spark_lab *lab, struct spark_request *request)
{
    return db_give_list(lab, &request->answer,
                        "SELECT " GROUP_FIELDS
                        " FROM groups g WHERE removed_at IS NULL ORDER BY name");
}

static spark_status cmd_group_show(spark_lab *lab, struct spark_request *request)
{
    int64_t id;

    TRY(find_group(lab, request->operands[0], &id));
    return db_give_object(
        lab, &request->answer,
        "SELECT " GROUP_FIELDS ", (SELECT json_group_array(json_object('export', " EXPORT_NAME
        ", 'role', role, 'mode', mode, 'until', time_text(ends_at))) FROM grants WHERE group_id = g.id AND " IN_FORCE
        ") AS \"grants*\" FROM groups g WHERE id = ?",
        id);
}

static spark_status cmd_group_members(spark_lab *lab, struct spark_request *request)
{
    int64_t id;

    TRY(find_group(lab, request->operands[0], &id));
    return db_give_list(
        lab, &request->answer,
        "SELECT login, uid, name, state, max(role) AS role, json_group_array(source) AS \"sources*\","
        " iif(count(m.ends_at) = count(*), max(m.ends_at), NULL) AS \"until@\" FROM"
        " (SELECT user_id, role, source, ends_at FROM membership_spans WHERE group_id = ?1 AND " NOT_OVER
        " UNION ALL SELECT user_id, 'member', 'builtin', ends_at FROM user_states WHERE ?1 = 1 AND state = 'active' AND " IN_FORCE
        " ORDER BY source) m JOIN current_users u ON u.id = user_id GROUP BY u.id ORDER BY login",
        id);
}

// clang-format off
#define LDAP_OPTION {"ldap", "DN", "the directory group that `sync` takes members from"}
#define QUOTA_OPTION {"quota", "SIZE", "the size of its members' homes; the largest of a user's groups counts"}

const struct spark_noun group_noun = {"group", "Groups of people, from a directory, a roster or by hand", COMMANDS(
    {
        .verb = "add",
        .operands = "NAME",
        .summary = "Make a group",
        .example = "group add cs101 --ldap cn=cs101,ou=groups,dc=example,dc=edu --pool teaching",
        .options = OPTIONS(LDAP_OPTION, {"pool", "POOL...", "a pool that it may use; may be repeated"}, QUOTA_OPTION,
                           {"term", "TERM", "make it a course, with that term's dates and a folder"}),
        .run = cmd_group_add, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "import",
        .operands = "NAME FILE",
        .summary = "Take a group's members from a roster",
        .details = "This replaces the members of the last roster, and leaves all others. The group is made if need be. The file - is standard input.",
        .example = "group import cs101 roster.csv",
        .options = OPTIONS(
            {"column", "HEADER", "the column that names the people"},
            {"map", "FILE", "a table that gives each student id a login"},
            {"append", NULL, "remove nobody"},
            {"max-removals", "N|PCT%", "how many may leave this time"}),
        .run = cmd_group_import, .kind = SPARK_CHANGES, .who = OPERATORS, .flags = SPARK_SLOW,
    }, {
        .verb = "add-member",
        .operands = "NAME LOGIN...",
        .summary = "Put people in a group by hand",
        .example = "group add-member cs101 ghopper --staff",
        .options = OPTIONS({"staff", NULL, "as staff"}, {"until", "DATE", "when the membership ends, or 'never'"}),
        .run = cmd_group_add_members, .kind = SPARK_CHANGES, .who = OPERATORS, .flags = SPARK_SLOW,
    }, {
        .verb = "remove-member",
        .operands = "NAME LOGIN...",
        .summary = "Take people out of a group",
        .example = "group remove-member cs101 ghopper",
        .run = cmd_group_remove_members, .kind = SPARK_CHANGES, .who = OPERATORS,
    }, {
        .verb = "members",
        .operands = "NAME",
        .summary = "List a group's present members",
        .example = "group members cs101",
        .run = cmd_group_members, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS(
            {"login", "LOGIN", SPARK_TEXT}, {"uid", "UID", SPARK_NUMBER}, {"name", "NAME", SPARK_TEXT},
            {"role", "ROLE", SPARK_TEXT}, {"sources", "SOURCES", SPARK_TEXT},
            {"state", "STATE", SPARK_TEXT}, {"until", "UNTIL", SPARK_TEXT}),
    }, {
        .verb = "list",
        .summary = "List the groups",
        .example = "group list",
        .run = cmd_group_list, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS(
            {"name", "NAME", SPARK_TEXT}, {"members", "MEMBERS", SPARK_NUMBER},
            {"pools", "POOLS", SPARK_TEXT}, {"quota_bytes", "QUOTA", SPARK_SIZE},
            {"term", "TERM", SPARK_TEXT}, {"ldap", "DIRECTORY GROUP", SPARK_TEXT}),
    }, {
        .verb = "show",
        .operands = "NAME",
        .summary = "Show one group",
        .example = "group show cs101",
        .run = cmd_group_show, .kind = SPARK_READS, .who = ALL_ROLES,
    }, {
        .verb = "set",
        .operands = "NAME",
        .summary = "Change a group",
        .example = "group set cs101 --pool teaching --pool overflow",
        .options = OPTIONS(
            LDAP_OPTION,
            {"no-ldap", NULL, "stop following the directory, whose members then leave"},
            {"pool", "POOL...", "its only pools; may be repeated"},
            {"no-pools", NULL, "take it off all pools"},
            QUOTA_OPTION),
        .run = cmd_group_set, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "remove",
        .operands = "NAME",
        .summary = "End a group, with its memberships and grants",
        .example = "group remove cs101",
        .run = cmd_group_remove, .kind = SPARK_CHANGES, .who = ADMINS,
    })};
// clang-format on
