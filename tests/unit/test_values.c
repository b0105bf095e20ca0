/* Sizes, dates, addresses, names and limits as people type them. */
#include "unit.h"

#include <time.h>

#include "base/address.h"
#include "base/date.h"
#include "base/inifile.h"
#include "base/limit.h"
#include "base/names.h"
#include "base/size.h"

static struct error error;

static int64_t bytes_of(const char *text)
{
    int64_t bytes = 0;

    assert_ok(size_parse(text, &bytes, &error));
    return bytes;
}

TEST(sizes_are_powers_of_1024)
{
    char text[SIZE_TEXT_SIZE];

    assert_int_equal(bytes_of("500G"), 500LL << 30);
    assert_int_equal(bytes_of("1.5TiB"), 3LL << 39);
    assert_int_equal(bytes_of("2 TB"), 2LL << 40);
    assert_int_equal(bytes_of("10m"), 10 << 20);
    assert_int_equal(bytes_of("4096"), 4096);
    assert_string_equal(size_format(3LL << 39, text), "1.5T");
    assert_string_equal(size_format(0, text), "0B");
}

TEST(bad_sizes_are_named)
{
    const char *bad[] = {"",    "G",      "-5G", "5X",  "1,5G",
                         "1.5", "1.2.3G", "99E", "1e9", "99999999999999999999"};
    int64_t bytes;

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_fails(size_parse(bad[i], &bytes, &error), SPARK_INVALID, bad[i]);
}

static void assert_date(const char *text, enum day_edge edge, const char *zone, const char *wanted)
{
    char formatted[DATE_TEXT_SIZE];
    int64_t time = 0;

    assert_ok(date_parse(text, edge, zone, 1800000000000, &time, &error));
    assert_string_equal(date_format(time, formatted), wanted);
}

TEST(a_bare_date_is_a_whole_day_in_the_zone)
{
    assert_date("2027-03-19", DAY_START, "UTC", "2027-03-19T00:00:00Z");
    assert_date("2027-12-31", DAY_END, "UTC", "2028-01-01T00:00:00Z");
    /* The clocks go forward on this day, which therefore has 23 hours. */
    assert_date("2027-03-14", DAY_START, "America/New_York", "2027-03-14T05:00:00Z");
    assert_date("2027-03-14", DAY_END, "America/New_York", "2027-03-15T04:00:00Z");
}

TEST(times_that_the_clocks_skip_or_repeat)
{
    static const char *const cases[][3] = {
        {"America/New_York", "2027-03-14 02:30", "2027-03-14T07:30:00Z"},
        {"America/New_York", "2027-03-14 03:00", "2027-03-14T07:00:00Z"},
        {"America/New_York", "2027-11-07 01:30", "2027-11-07T05:30:00Z"},
        {"America/New_York", "2027-11-07 02:00", "2027-11-07T07:00:00Z"},
        {"Pacific/Auckland", "2027-04-04 02:30", "2027-04-03T13:30:00Z"},
        /* This day has no midnight. */
        {"America/Santiago", "2027-09-05", "2027-09-05T04:00:00Z"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_date(cases[i][1], DAY_START, cases[i][0], cases[i][2]);
        assert_int_equal(setenv("TZ", cases[i][0], 1), 0);
        tzset();
        assert_date(cases[i][1], DAY_START, "", cases[i][2]);
        assert_date("2027-03-19", DAY_START, "Asia/Tokyo", "2027-03-18T15:00:00Z");
    }
}

TEST(zones_hold_far_ahead)
{
    const char *bad[] = {"Europe", "leapseconds", "zone.tab", "../zoneinfo/UTC", "/etc/passwd"};

    assert_date("2040-07-01", DAY_START, "Europe/Oslo", "2040-06-30T22:00:00Z");
    assert_date("2040-01-01", DAY_START, "Europe/Oslo", "2039-12-31T23:00:00Z");
    assert_date("2099-07-01", DAY_START, "US/Eastern", "2099-07-01T04:00:00Z");
    assert_date("9999-12-30", DAY_END, "Asia/Kolkata", "9999-12-30T18:30:00Z");
    assert_date("9999-12-30", DAY_END, "Europe/Oslo", "9999-12-30T23:00:00Z");
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_fails(timezone_check(bad[i], &error), SPARK_INVALID, bad[i]);
}

TEST(times_and_distances_are_exact)
{
    const char *bad[] = {"2027-02-30",           "03/04/2027", "+d",          "+14",
                         "2027-03-19T25:00:00Z", "soon",       "Aug Sep 2027"};
    int64_t time;

    assert_date("2027-03-19T17:00:00+02:00", DAY_END, "Asia/Tokyo", "2027-03-19T15:00:00Z");
    assert_date("+14d", DAY_END, "", "2027-01-29T08:00:00Z");
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_fails(date_parse(bad[i], DAY_END, "", 1, &time, &error), SPARK_INVALID, bad[i]);
    assert_fails(timezone_check("Mars/Olympus", &error), SPARK_INVALID, "Mars/Olympus");
}

TEST(subnets_hold_their_addresses)
{
    struct address subnet;
    struct address address;
    char mac[MAC_TEXT_SIZE];

    assert_ok(address_parse("198.19.4.1/22", &subnet, &error));
    assert_ok(address_parse("198.19.7.200", &address, &error));
    assert_true(address_in_subnet(&address, &subnet));
    assert_ok(address_parse("198.19.8.1", &address, &error));
    assert_false(address_in_subnet(&address, &subnet));
    assert_ok(address_parse("2001:DB8:0::1", &address, &error));
    assert_string_equal(address.text, "2001:db8::1");
    assert_fails(address_parse("0.0.0.0", &address, &error), SPARK_INVALID, "0.0.0.0");
    assert_fails(check_host_address("198.18.0.256", &error), SPARK_INVALID, "198.18.0.256");
    assert_ok(mac_parse("4CBB.472A.0001", mac, &error));
    assert_string_equal(mac, "4c:bb:47:2a:00:01");
    assert_fails(mac_parse("4c:bb:47:2a:00", mac, &error), SPARK_INVALID, "4c:bb");
}

TEST(logins_are_folded_and_safe)
{
    const char *bad[] = {"../x", "-rf", "root", "Root", "a b", "1000", "", "a:b", "ALL", "lab-x"};
    char login[LOGIN_SIZE];

    assert_ok(login_parse("GHopper", login, &error));
    assert_string_equal(login, "ghopper");
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_fails(login_parse(bad[i], login, &error), SPARK_INVALID, bad[i]);
    assert_fails(login_parse("a\nb", login, &error), SPARK_INVALID, "'a\\nb'");
}

TEST(system_folders_are_not_data)
{
    const char *bad[] = {"/", "/etc", "//etc/ssh/", "/srv/../etc", "srv", "/var/lib/x", "/home"};
    AUTO_BUFFER(path);

    assert_ok(data_path_parse("/srv//CS 4800/", &path, &error));
    assert_string_equal(buffer_text(&path), "/srv/CS 4800");
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        buffer_truncate(&path, 0);
        assert_fails(data_path_parse(bad[i], &path, &error), SPARK_INVALID, bad[i]);
    }
}

TEST(public_keys_must_be_whole)
{
#define KEY "AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"
    assert_ok(check_public_key("ssh-ed25519 " KEY " Ada's laptop", &error));
    assert_fails(check_public_key("ssh-rsa " KEY, &error), SPARK_INVALID, "not a whole");
    assert_fails(check_public_key("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5", &error), SPARK_INVALID,
                 "whole");
    assert_fails(check_public_key("command=\"x\" ssh-ed25519 " KEY, &error), SPARK_INVALID,
                 "whole");
}

TEST(limits_are_counts_or_shares)
{
    struct limit limit;

    assert_ok(limit_parse("25%", &limit, &error));
    assert_true(limit_allows(&limit, 2, 8));
    assert_false(limit_allows(&limit, 3, 8));
    assert_ok(limit_parse("3", &limit, &error));
    assert_true(limit_allows(&limit, 3, 3));
    assert_fails(limit_parse("101%", &limit, &error), SPARK_INVALID, "101%");
}

static spark_status show_entry(const struct ini_entry *entry, void *out, struct error *unused)
{
    (void)unused;
    if (entry->name)
        buffer_printf(out, "%d %s.%s=%s|", entry->line, entry->section, entry->name, entry->value);
    return SPARK_OK;
}

TEST(ini_values_keep_their_punctuation)
{
    AUTO_BUFFER(out);

    assert_ok(ini_each(
        "test", "; note\n[ a ] x\nDN = cn=a ;b\n  indented: x#y # note\n\n # k = v\nq = '1 ; 2'",
        show_entry, &out, &error));
    assert_string_equal(out.data, "3 a.dn=cn=a ;b|4 a.indented=x#y|7 a.q=1 ; 2|");
    assert_fails(ini_each("test", "a = 1\n  more\n", show_entry, &out, &error), SPARK_INVALID,
                 "test:2: expected");
    assert_fails(ini_each("test", "[a = 1\n", show_entry, &out, &error), SPARK_INVALID, "test:1:");
}

TEST(ini_lines_may_be_long)
{
    AUTO_BUFFER(text);
    AUTO_BUFFER(out);

    buffer_printf(&text, "a=%08000d", 1);
    assert_ok(ini_each("test", text.data, show_entry, &out, &error));
    assert_int_equal(out.length, strlen("1 .a=|") + 8000);
    buffer_printf(&text, "%01000d", 1);
    assert_fails(ini_each("test", text.data, show_entry, &out, &error), SPARK_INVALID, "8000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(bad_sizes_are_named),
        cmocka_unit_test(a_bare_date_is_a_whole_day_in_the_zone),
        cmocka_unit_test(times_that_the_clocks_skip_or_repeat),
        cmocka_unit_test(zones_hold_far_ahead),
        cmocka_unit_test(times_and_distances_are_exact),
        cmocka_unit_test(subnets_hold_their_addresses),
        cmocka_unit_test(logins_are_folded_and_safe),
        cmocka_unit_test(system_folders_are_not_data),
        cmocka_unit_test(public_keys_must_be_whole),
        cmocka_unit_test(limits_are_counts_or_shares),
        cmocka_unit_test(ini_values_keep_their_punctuation),
        cmocka_unit_test(ini_lines_may_be_long),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
