/* What two sets of export rules have in common, and the digest by which a server lists them. */
#include "unit.h"

#include "backend/nfs/backend.h"
#include "base/buffer.h"

static struct error error;

static void make_list(shares *list, const char *security, bool writable)
{
    struct share *share = vector_push(list);

    assert_non_null(share);
    share->path = strdup("/srv/share/cs");
    share->label = strdup("share/cs");
    share->security = security;

    struct client *client = vector_push(&share->clients);
    assert_true(share->path && share->label && client);
    *client = (struct client){.address = "10.0.0.1", .writable = writable};
}

TEST(a_stricter_security_comes_first_and_a_weaker_one_last)
{
    static const char *const flavours[] = {"sys", "krb5", "krb5i", "krb5p"};

    for (size_t old = 0; old < ARRAY_SIZE(flavours); old++) {
        for (size_t next = 0; next < ARRAY_SIZE(flavours); next++) {
            AUTO_SHARES(before);
            AUTO_SHARES(wanted);
            make_list(&before, flavours[old], true);
            make_list(&wanted, flavours[next], true);
            assert_int_equal(shares_keep_common(&wanted, &before), next > old);
            assert_int_equal(wanted.count, next >= old);
            EACH (share, &wanted)
                assert_string_equal(share->security, flavours[next]);
        }
    }
}

static bool has_same_checksum(const char *security, bool writable)
{
    AUTO_SHARES(list);
    AUTO_BUFFER(usual);
    AUTO_BUFFER(other);

    make_list(&list, "sys", true);
    make_list(&list, security, writable);
    assert_ok(checksum_add(&usual, &list.items[0], &error));
    assert_ok(checksum_add(&other, &list.items[1], &error));
    return streq(buffer_text(&usual), buffer_text(&other));
}

TEST(a_checksum_tells_what_an_export_list_does_not)
{
    assert_true(has_same_checksum("sys", true));
    assert_false(has_same_checksum("sys", false));
    assert_false(has_same_checksum("krb5", true));
}

TEST(a_home_that_is_a_volume_is_exported_to_the_same_addresses_and_no_other)
{
    static const char *const addresses[] = {"10.0.0.3",  "10.0.0.4", "10.0.0.5", "10.0.0.6",
                                            "10.0.0.7",  "10.0.0.8", "10.0.0.9", "10.0.0.10",
                                            "10.0.0.12", "fd00::2"};
    struct volume volumes[] = {{"/srv/home/ada", .project = 26}, {"/srv/home2", .project = 27}};
    struct nfs_server nfs = {.homes = "/srv/home", .volumes = {volumes, ARRAY_SIZE(volumes)}};
    AUTO_SHARES(list);
    AUTO_BUFFER(text);
    AUTO_BUFFER(clients);

    for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
        assert_ok(shares_add_rule(&list, nfs.homes, "krb5",
                                  (struct client){.address = addresses[i]}, &error));
    assert_ok(knfsd_backend.render(&nfs, &list, &text, &error));
    for (const char *at = buffer_text(&text); (at = strstr(at, "/ada ")); at++)
        buffer_printf(&clients, "%.*s", (int)strcspn(at + 4, "("), at + 4);
    assert_string_equal(buffer_text(&clients),
                        " 10.0.0.3 10.0.0.4/30 10.0.0.8/31 10.0.0.10 10.0.0.12 fd00::2");
    assert_non_null(
        strstr(buffer_text(&text), ",mountpoint,fsid=73706172-6b6c-6162-0000-00000000001a)"));
    assert_null(strstr(buffer_text(&text), "home2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stricter_security_comes_first_and_a_weaker_one_last),
        cmocka_unit_test(a_checksum_tells_what_an_export_list_does_not),
        cmocka_unit_test(a_home_that_is_a_volume_is_exported_to_the_same_addresses_and_no_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
