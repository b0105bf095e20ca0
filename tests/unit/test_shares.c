/* What two sets of export rules have in common, and the digest by which a server lists them. */
#include "unit.h"

#include "base/buffer.h"
#include "storage/seal.h"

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

static int64_t seal_for(const char *security, bool writable)
{
    AUTO_SHARES(list);
    int64_t seal = 0;

    make_list(&list, security, writable);
    assert_ok(seal_of(&list.items[0], &seal, &error));
    return seal;
}

TEST(a_seal_tells_what_an_export_list_does_not)
{
    assert_int_equal(seal_for("sys", true), seal_for("sys", true));
    assert_int_not_equal(seal_for("sys", true), seal_for("sys", false));
    assert_int_not_equal(seal_for("sys", true), seal_for("krb5", true));
}

TEST(a_seal_is_read_however_it_is_spelled)
{
    AUTO_BUFFER(written);

    seal_add_address(&written, 0xa00000000000b);

    const char *const spellings[] = {buffer_text(&written), "100::a:0:0:b", "0100::A:0:0:B/128"};
    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        int64_t seal = 0;
        assert_true(seal_parse(spellings[i], &seal));
        assert_int_equal(seal, 0xa00000000000b);
    }
}

TEST(other_clients_are_no_seals)
{
    const char *const clients[] = {
        "",         "*",          "10.0.0.1",
        "100::/64", "100:1::a:b", "100:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:0:1"};
    int64_t seal;

    for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
        assert_false(seal_parse(clients[i], &seal));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stricter_security_comes_first_and_a_weaker_one_last),
        cmocka_unit_test(a_seal_tells_what_an_export_list_does_not),
        cmocka_unit_test(a_seal_is_read_however_it_is_spelled),
        cmocka_unit_test(other_clients_are_no_seals),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
