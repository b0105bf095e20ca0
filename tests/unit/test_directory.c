/* What the directory client decides without a server: names, SIDs, ranges and accounts. */
#include "unit.h"

#include "base/lookup_table.h"
#include "directory/discovery.h"
#include "directory/dn.h"
#include "directory/members.h"
#include "directory/person.h"

#define DOMAIN "S-1-5-21-3623811015-3361044348-30300820"
#define NOW INT64_C(1800000000000)
#define TEXT(literal)                                                                              \
    {                                                                                              \
        sizeof(literal) - 1, (char *)(literal)                                                     \
    }
#define ATTRIBUTE(name, ...)                                                                       \
    {                                                                                              \
        TEXT(name), (struct berval[])                                                              \
        {                                                                                          \
            __VA_ARGS__,                                                                           \
            {                                                                                      \
                0                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }
#define ONE(name, value) ATTRIBUTE(name, TEXT(value))
#define ENTRY(...)                                                                                 \
    (&(struct entry){.attributes = {(struct attribute[]){__VA_ARGS__},                             \
                                    ARRAY_SIZE(((struct attribute[]){__VA_ARGS__}))}})
/* Of two attributes with one name the first counts, so those given replace the usual ones. */
#define ACCOUNT(...)                                                                               \
    ENTRY(__VA_ARGS__, ONE("entryUUID", "1"), ONE("uid", "Ada"), ONE("uidNumber", "2000"))

static struct error error;
static struct settings *settings;
static struct schema schema;
static struct candidate candidate;

static int set_up(void **state)
{
    (void)state;
    settings = settings_new();
    return !settings || schema_choose_attributes(&schema, settings, &error) != SPARK_OK;
}

static int tear_down(void **state)
{
    (void)state;
    candidate_free(&candidate);
    schema_free(&schema);
    settings_free(settings);
    return 0;
}

static bool same_dn(const char *a, const char *b)
{
    AUTO_BUFFER(first);
    AUTO_BUFFER(second);

    assert_true(dn_fold(a, &first) && dn_fold(b, &second));
    return streq(first.data, second.data);
}

TEST(equal_dns_fold_alike)
{
    assert_true(same_dn("uid=ada,dc=example", "UID=Ada, DC = Example"));
    assert_true(same_dn("cn=Núñez\\, José,dc=x", "CN=NÚÑEZ\\2C  JOS\\C3\\89,DC=x"));
    assert_false(same_dn("cn=a\\,dc=x", "cn=a,dc=x"));
    assert_false(same_dn("cn=a b,dc=x", "cn=ab,dc=x"));
    assert_fails(directory_check_dn("cs101", &error), SPARK_INVALID, "bad DN 'cs101'");
    assert_fails(directory_check_dn("cn=a,", &error), SPARK_INVALID, "bad DN");
    assert_fails(directory_check_dn("", &error), SPARK_INVALID, "bad DN");
}

TEST(an_escaped_comma_does_not_put_an_entry_under_the_base)
{
    AUTO_BUFFER(dn);

    assert_true(dn_fold("cn=a\\,ou=people,dc=x", &dn));
    assert_true(dn_is_within(dn.data, "dc=x"));
    assert_false(dn_is_within(dn.data, "ou=people,dc=x"));
}

TEST(filter_values_stay_text)
{
    AUTO_BUFFER(filter);

    filter_add(&filter, "uid", "*)(\\\0", 5);
    assert_string_equal(filter.data, "(uid=\\2A\\29\\28\\5C\\00)");
}

static int64_t id_of(const char *sid)
{
    CLEANUP(sid_map_close) struct sss_idmap_ctx *map = NULL;
    int64_t id = 0;

    assert_ok(sid_map_open(settings, &map, &error));
    assert_true(sid_map_id(map, sid, &id));
    return id;
}

TEST(sids_map_as_in_sssd)
{
    assert_int_equal(id_of("S-1-5-21-1-2-3-500"), 686200500);
    assert_int_equal(id_of(DOMAIN "-1013"), 674001013);
    assert_int_equal(id_of(DOMAIN "-200000"), 1787200000);
    assert_int_equal(id_of(DOMAIN "-2500123"), 517700123);
    assert_ok(settings_set(settings, "directory.idmap_default_domain_sid", DOMAIN, &error));
    assert_int_equal(id_of(DOMAIN "-1013"), 201013);
}

TEST(binary_ids_become_text_and_back)
{
    struct berval sid = TEXT("\1\2\0\0\0\0\0\5\x20\0\0\0\x20\2\0\0");
    struct berval guid = TEXT("\0\1\2\3\4\5\6\7\x8\x9\xa\xb\xc\xd\xe\xf");
    unsigned char bytes[GUID_SIZE];
    char text[SID_TEXT_SIZE];

    assert_true(sid_format(&sid, text));
    assert_string_equal(text, "S-1-5-32-544");
    sid.bv_len--;
    assert_false(sid_format(&sid, text));
    assert_true(guid_format(&guid, text));
    assert_string_equal(text, "03020100-0504-0706-0809-0a0b0c0d0e0f");
    assert_true(guid_parse(text, bytes));
    assert_memory_equal(bytes, guid.bv_val, GUID_SIZE);
    assert_false(guid_parse("03020100-0504", bytes));
}

TEST(a_range_says_where_to_go_on)
{
    CLEANUP(members_free) struct member_list list = {0};

    /* Active Directory sends the plain attribute too, without values. */
    assert_ok(members_read(
        &schema,
        ENTRY({TEXT("member"), NULL}, ATTRIBUTE("member;Range=0-1", TEXT("cn=a"), TEXT("cn=b"))),
        &list, &error));
    assert_int_equal(list.dns.count, 2);
    assert_int_equal(list.next, 2);
    assert_ok(members_read(&schema, ENTRY(ONE("member;range=0-*", "cn=c")), &list, &error));
    assert_int_equal(list.next, 0);
}

TEST(a_range_with_a_gap_is_refused)
{
    CLEANUP(members_free) struct member_list list = {0};

    assert_fails(members_read(&schema, ENTRY(ONE("member;range=0-1", "cn=a")), &list, &error),
                 SPARK_FAILED, "incomplete");
    assert_fails(members_read(&schema, ENTRY(ONE("member;range=1-*", "cn=a")), &list, &error),
                 SPARK_FAILED, "incomplete");
    assert_fails(members_read(&schema, ENTRY(ONE("member;range=x", "cn=a")), &list, &error),
                 SPARK_FAILED, "incomplete");
}

TEST(one_group_may_list_members_in_every_way)
{
    CLEANUP(members_free) struct member_list list = {0};

    assert_ok(members_read(&schema,
                           ENTRY(ATTRIBUTE("member", TEXT("cn=a"), TEXT("")),
                                 ONE("uniqueMember", "cn=b#'01'B"), ONE("memberUid", "c")),
                           &list, &error));
    assert_int_equal(list.dns.count, 2);
    assert_string_equal(list.dns.items[1], "cn=b");
    assert_string_equal(list.logins.items[0], "c");
}

static const struct candidate *read_entry(const struct entry *entry)
{
    candidate_free(&candidate);
    assert_ok(candidate_read(&schema, NULL, entry, NOW, &candidate, &error));
    return &candidate;
}

static bool disabled(const struct entry *entry)
{
    assert_null(read_entry(entry)->flaw);
    return candidate.person.disabled;
}

TEST(accounts_are_disabled_in_many_ways)
{
    assert_true(disabled(ACCOUNT(ONE("userAccountControl", "514"))));
    assert_true(disabled(ACCOUNT(ONE("accountExpires", "134444736000000000"))));
    assert_true(disabled(ACCOUNT(ONE("nsAccountLock", "TRUE"))));
    assert_true(disabled(ACCOUNT(ONE("pwdAccountLockedTime", "000001010000Z"))));
    assert_true(disabled(ACCOUNT(ONE("shadowExpire", "20833"))));
    assert_true(disabled(ACCOUNT(ONE("krbPrincipalExpiration", "20270101000000Z"))));
}

TEST(a_lockout_or_a_future_end_disables_nobody)
{
    assert_false(disabled(ACCOUNT(ONE("userAccountControl", "528"))));
    assert_false(disabled(ACCOUNT(ONE("accountExpires", "0"))));
    assert_false(disabled(ACCOUNT(ONE("accountExpires", "134444736010000000"))));
    assert_false(disabled(ACCOUNT(ONE("accountExpires", "9223372036854775807"))));
    assert_false(disabled(ACCOUNT(ONE("nsAccountLock", "false"))));
    assert_false(disabled(ACCOUNT(ONE("pwdAccountLockedTime", "20270101000000Z"))));
    assert_false(disabled(ACCOUNT(ONE("shadowExpire", "-1"))));
    assert_false(disabled(ACCOUNT(ONE("shadowExpire", "20834"))));
    assert_false(disabled(ACCOUNT(ONE("krbPrincipalExpiration", "20280101000000Z"))));
}

TEST(a_bad_login_or_uid_is_a_flaw)
{
    assert_non_null(read_entry(ACCOUNT(ONE("uid", "Root")))->flaw);
    assert_non_null(read_entry(ACCOUNT(ONE("uid", "ada\0x")))->flaw);
    assert_non_null(read_entry(ACCOUNT(ONE("uid", "../x")))->flaw);
    assert_non_null(read_entry(ACCOUNT(ONE("uidNumber", "0")))->flaw);
    assert_non_null(read_entry(ACCOUNT(ONE("uidNumber", "4294968296")))->flaw);
    assert_non_null(read_entry(ACCOUNT(ONE("uidNumber", "2000x")))->flaw);
    assert_string_equal(candidate.person.id, "1");
}

TEST(free_text_is_cleaned)
{
    const struct person *person =
        &read_entry(ACCOUNT(ONE("cn", " José\r\n\0O'Brien\xff\x1b"), ONE("gidNumber", "27"),
                            ONE("sshPublicKey", "command=x ssh-ed25519 AAAA"),
                            ONE("employeeNumber", "7")))
             ->person;

    assert_string_equal(person->login, "ada");
    assert_string_equal(person->name, "José O'Brien");
    assert_string_equal(person->student_id, "");
    assert_int_equal(person->gid, 2000);
    assert_int_equal(person->ssh_keys.count, 0);
    assert_true(candidate.has_bad_key);
}

TEST(servers_go_by_priority_then_by_weight)
{
    int heavy_first = 0;

    for (int i = 0; i < 1000; i++) {
        struct srv_record records[] = {{20, 100, 1, ""}, {10, 10, 2, ""}, {10, 90, 3, ""}};
        srv_order(records, ARRAY_SIZE(records));
        assert_int_equal(records[2].port, 1);
        heavy_first += records[0].port == 3;
    }
    /* 900 are expected, and the bounds are nine standard deviations away. */
    assert_in_range(heavy_first, 810, 990);
}

TEST(a_table_keeps_its_keys_as_it_grows)
{
    AUTO(lookup_table, table);
    AUTO_STRINGS(keys);
    int64_t value = -1;

    for (int i = 0; i < 1000; i++) {
        assert_ok(strings_addf(&keys, &error, "key%d", i));
        assert_ok(lookup_table_set(&table, keys.items[i], i, &error));
    }
    for (int i = 0; i < 1000; i++) {
        assert_true(lookup_table_find(&table, keys.items[i], &value));
        assert_int_equal(value, i);
    }
    assert_false(lookup_table_find(&table, "key", &value));
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(equal_dns_fold_alike),
        CASE(an_escaped_comma_does_not_put_an_entry_under_the_base),
        CASE(filter_values_stay_text),
        CASE(sids_map_as_in_sssd),
        CASE(binary_ids_become_text_and_back),
        CASE(a_range_says_where_to_go_on),
        CASE(a_range_with_a_gap_is_refused),
        CASE(one_group_may_list_members_in_every_way),
        CASE(accounts_are_disabled_in_many_ways),
        CASE(a_lockout_or_a_future_end_disables_nobody),
        CASE(a_bad_login_or_uid_is_a_flaw),
        CASE(free_text_is_cleaned),
        CASE(servers_go_by_priority_then_by_weight),
        CASE(a_table_keeps_its_keys_as_it_grows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
