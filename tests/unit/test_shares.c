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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stricter_security_comes_first_and_a_weaker_one_last),
        cmocka_unit_test(a_checksum_tells_what_an_export_list_does_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
