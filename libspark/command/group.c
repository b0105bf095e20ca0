/* Groups, and the members that are given by hand. */
#include "command/command.h"
#include "command/term.h"
#include "store/lookup.h"
#include "store/quotas.h"

static spark_status set_directory_group(spark_lab *lab, struct spark_request *request,
                                        bool may_replace)
{
    const char *name = request->operands[0];
    const char *dn = option_text(request->options, "ldap");
    struct record group = {"groups", 0, "group.set", name};
    AUTO(group_row, before);

    TRY(find_plain_group(lab, name, &group.id));
    TRY(db_group(lab, group.id, &before));
    if (!dn) {
        request->effects.empties_group = true;
        TRY(record_set(lab, &group, "ldap_dn", dn));
        return memberships_close(lab, group.id, 0, "directory");
    }
    if (streq(before.dn, dn))
        return SPARK_OK;
    if (before.dn && !may_replace)
        return lab_fail(lab, ALREADY_TAKEN,
                        "%s exists and follows %s; `sparklab group set` changes that", before.name,
                        before.dn);
    TRY(check_text("DN", dn, &lab->error));
    TRY(directory_check_dn(dn, &lab->error));
    lab_note(lab,
             lab_has_directory(lab)
                 ? "`sparklab sync` reads the members of %s"
                 : "%s gets its members once directory.type is set and `sparklab sync` runs",
             name);
    return record_set(lab, &group, "ldap_dn", dn);
}

static spark_status set_details(spark_lab *lab, struct spark_request *request, bool may_replace)
{
    const spark_option *options = request->options;
    AUTO_INTEGERS(pools);
    int64_t id;

    TRY(find_group(lab, request->operands[0], &id));
    if (option_text(options, "ldap") || option_flag(options, "no-ldap"))
        TRY(set_directory_group(lab, request, may_replace));
    TRY(option_pools(lab, options, &pools));
    TRY(group_join_pools(lab, id, &pools,
                         may_replace && (pools.count || option_flag(options, "no-pools"))));
    return quota_set_from_option(lab, "group", id, options);
}

static spark_status cmd_group_add(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    AUTO(term_row, term);
    int64_t id;

    TRY(check_name("group", name, &lab->error));
    TRY(db_group_add(lab, name));
    if (option_text(request->options, "term")) {
        TRY(find_term(lab, option_text(request->options, "term"), &term));
        TRY(find_plain_group(lab, name, &id));
        TRY(course_open(lab, &term, id));
    }
    return set_details(lab, request, false);
}

static spark_status cmd_group_set(spark_lab *lab, struct spark_request *request)
{
    TRY(require_options(lab, request->options));
    TRY(refuse_both(lab, request->options, "ldap", "no-ldap"));
    TRY(refuse_both(lab, request->options, "pool", "no-pools"));
    return set_details(lab, request, true);
}

static spark_status cmd_group_remove(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    const integers none = {0};
    bool gone;
    int64_t id;

    TRY(db_group_was_removed(lab, name, &gone));
    if (gone)
        return SPARK_OK;
    TRY(find_plain_group(lab, name, &id));
    /* Taking access away is never refused for what it leaves behind. */
    request->effects.must_go_through = true;
    request->effects.empties_group = true;
    TRY(course_end(lab, id));
    TRY(memberships_close(lab, id, 0, NULL));
    TRY(db_grants_close(lab, 0, id, 0));
    TRY(group_join_pools(lab, id, &none, true));
    return db_group_remove(lab, id);
}

static spark_status cmd_group_add_members(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[0];
    struct membership membership = {
        .source = "manual", .role = option_flag(request->options, "staff") ? "staff" : "member"};
    AUTO(user_row, user);
    AUTO_STRINGS(parsed);
    AUTO_INTEGERS(ids);

    TRY(option_until(lab, request->options, &membership.ends_at));
    TRY(users_by_login(lab, &request->effects, request->operands + 1, &parsed, &ids));
    TRY(find_plain_group(lab, name, &membership.group_id));
    for (size_t i = 0; i < ids.count; i++) {
        membership.user_id = ids.items[i];
        TRY(db_user(lab, membership.user_id, &user));
        if (!user.found)
            return lab_fail(lab, UNKNOWN_USER,
                            "there is no user '%s'; `sparklab user add %s --group %s` makes one",
                            parsed.items[i], parsed.items[i], name);
        if (user.removed)
            return lab_fail(lab, NOT_APPLICABLE,
                            "%s was removed; `sparklab user add %s --group %s` brings them back",
                            user.login, user.login, name);
        TRY(membership_open(lab, &membership));
        TRY(check_until(lab, membership.ends_at, membership.user_id, membership.group_id));
    }
    return warn_if_course_is_over(lab, membership.group_id);
}

static spark_status warn_if_listed(spark_lab *lab, const char *name, int64_t group_id,
                                   int64_t user_id)
{
    AUTO(member_row, member);
    AUTO(user_row, user);

    TRY(db_member(lab, group_id, user_id, &member));
    TRY(db_user(lab, user_id, &user));

    bool is_term = streq(member.listed_by, "term");
    if (streq(member.listed_by, "deadline"))
        lab_warn(lab,
                 "%s may come back to %s, unless `sparklab deadline` takes their time back too",
                 user.login, name);
    else if (member.listed_by)
        lab_warn(lab, "%s will be back in %s at the next %s, unless taken out of the %s too",
                 user.login, name,
                 is_term                             ? "onboarding"
                 : streq(member.listed_by, "roster") ? "import"
                                                     : "sync",
                 is_term ? "term's file" : member.listed_by);
    return SPARK_OK;
}

static spark_status cmd_group_remove_members(spark_lab *lab, struct spark_request *request)
{
    AUTO_INTEGERS(ids);
    int64_t group_id;

    TRY(find_plain_group(lab, request->operands[0], &group_id));
    TRY(find_users(lab, request->operands + 1, &ids));
    request->effects.must_go_through = true;
    EACH (id, &ids) {
        TRY(warn_if_listed(lab, request->operands[0], group_id, *id));
        TRY(memberships_close(lab, group_id, *id, NULL));
    }
    return SPARK_OK;
}

static spark_status cmd_group_list(spark_lab *lab, struct spark_request *request)
{
    int64_t user_id;

    TRY(option_user(lab, request->options, &user_id));
    return db_group_list(lab, user_id, &request->answer);
}

static spark_status cmd_group_show(spark_lab *lab, struct spark_request *request)
{
    int64_t id;

    TRY(find_group(lab, request->operands[0], &id));
    return db_group_show(lab, id, &request->answer);
}

static spark_status cmd_group_members(spark_lab *lab, struct spark_request *request)
{
    int64_t id;

    TRY(find_group(lab, request->operands[0], &id));
    return db_member_list(lab, id, &request->answer);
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
        .options = OPTIONS({"user", "LOGIN", "only those that this person is in"}),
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
