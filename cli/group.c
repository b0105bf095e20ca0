#include "command.h"

// clang-format off
#define LDAP_OPTION {"ldap", "DN", "the directory group that `sync` takes members from"}
#define QUOTA_OPTION {"quota", "SIZE", "the size of its members' homes; the largest of a user's groups counts"}

const struct noun group_noun = {"group", "Groups of people, from a directory, a roster or by hand", COMMANDS(
    {
        .verb = "add",
        .operands = "NAME",
        .summary = "Make a group",
        .example = "group add cs101 --ldap cn=cs101,ou=groups,dc=example,dc=edu --pool teaching",
        .options = OPTIONS(LDAP_OPTION, {"pool", "POOL", "a pool that it may use; may be repeated"}, QUOTA_OPTION,
                           {"term", "TERM", "make it a course, with that term's dates and a folder"}),
        .change_one = spark_group_add,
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
        .change_two = spark_group_import,
    }, {
        .verb = "add-member",
        .operands = "NAME LOGIN...",
        .summary = "Put people in a group by hand",
        .example = "group add-member cs101 ghopper --staff",
        .options = OPTIONS({"staff", NULL, "as staff"}, {"until", "DATE", "when the membership ends, or 'never'"}),
        .change_one_many = spark_group_add_members,
    }, {
        .verb = "remove-member",
        .operands = "NAME LOGIN...",
        .summary = "Take people out of a group",
        .example = "group remove-member cs101 ghopper",
        .change_one_many = spark_group_remove_members,
    }, {
        .verb = "members",
        .operands = "NAME",
        .summary = "List a group's present members",
        .example = "group members cs101",
        .query_one = spark_group_members,
        .columns = COLUMNS(
            {"login", "LOGIN", COLUMN_TEXT}, {"uid", "UID", COLUMN_NUMBER}, {"name", "NAME", COLUMN_TEXT},
            {"role", "ROLE", COLUMN_TEXT}, {"sources", "SOURCES", COLUMN_TEXT},
            {"state", "STATE", COLUMN_TEXT}, {"until", "UNTIL", COLUMN_TEXT}),
    }, {
        .verb = "list",
        .summary = "List the groups",
        .example = "group list",
        .query = spark_group_list,
        .columns = COLUMNS(
            {"name", "NAME", COLUMN_TEXT}, {"members", "MEMBERS", COLUMN_NUMBER},
            {"pools", "POOLS", COLUMN_TEXT}, {"quota_bytes", "QUOTA", COLUMN_SIZE},
            {"term", "TERM", COLUMN_TEXT}, {"ldap", "DIRECTORY GROUP", COLUMN_TEXT}),
    }, {
        .verb = "show",
        .operands = "NAME",
        .summary = "Show one group",
        .example = "group show cs101",
        .query_one = spark_group_show,
    }, {
        .verb = "set",
        .operands = "NAME",
        .summary = "Change a group",
        .example = "group set cs101 --pool teaching --pool overflow",
        .options = OPTIONS(
            LDAP_OPTION,
            {"no-ldap", NULL, "stop following the directory, whose members then leave"},
            {"pool", "POOL", "its only pools; may be repeated"},
            {"no-pools", NULL, "take it off all pools"},
            QUOTA_OPTION),
        .change_one = spark_group_set,
    }, {
        .verb = "remove",
        .operands = "NAME",
        .summary = "End a group, with its memberships and grants",
        .example = "group remove cs101",
        .change_one = spark_group_remove,
    })};
// clang-format on
