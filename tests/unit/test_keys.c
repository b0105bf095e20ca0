#include "unit.h"

#include "remote/keys.h"
#include "sandbox.h"

static struct error error;

TEST(openssh_accepts_a_new_key_whatever_its_padding)
{
    static const char comment[] = "José's lab";

    for (size_t length = strlen("José"); length <= sizeof(comment); length++) {
        AUTO_FREE char *part = strndup(comment, length);
        shell("rm -f new");
        assert_ok(ssh_key_generate("new", part, &error));
        shell("[ $(stat -c %%a new) = 600 ] && ssh-keygen -y -f new | cmp - new.pub");
    }
    shell("echo text | ssh-keygen -q -Y sign -n test -f new >signature && "
          "echo text | ssh-keygen -q -Y check-novalidate -n test -s signature");
}

TEST(a_key_is_never_replaced)
{
    assert_ok(ssh_key_generate("kept", "", &error));
    shell("sha256sum kept kept.pub >sums && ln -s nowhere link");
    assert_fails(ssh_key_generate("kept", "", &error), SPARK_REFUSED, "kept exists");
    assert_fails(ssh_key_generate("link", "", &error), SPARK_REFUSED, "link exists");
    shell("sha256sum --quiet -c sums");
}

TEST(a_key_that_cannot_be_made_leaves_no_private_half)
{
    assert_fails(ssh_key_generate("no/folder", "", &error), SPARK_FAILED, "no/folder");
    assert_fails(ssh_key_generate("bad", "two\nlines", &error), SPARK_INVALID, "comment");
    shell("mkdir bad.pub");
    assert_fails(ssh_key_generate("bad", "", &error), SPARK_FAILED, "bad.pub");
    shell("[ ! -e bad ]");
}

TEST(fingerprints_are_those_of_openssh)
{
    static const char *const types[] = {"ed25519", "ecdsa -b 256", "ecdsa -b 384", "rsa -b 1024"};

    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        AUTO_BUFFER(fingerprint);
        shell("rm -f key; ssh-keygen -q -N '' -f key -t %s && "
              "ssh-keygen -l -f key | cut -d' ' -f2 >wanted",
              types[i]);
        AUTO_FREE char *key = read_line("key.pub");
        AUTO_FREE char *wanted = read_line("wanted");
        assert_ok(ssh_key_fingerprint(key, &fingerprint, &error));
        assert_string_equal(buffer_text(&fingerprint), wanted);
    }
}

TEST(what_is_no_key_has_no_fingerprint)
{
    static const char *const texts[] = {
        "",
        "ssh-ed25519",
        "ssh-ed25519 !!!!",
        "ssh-ed25519 ====",
        "ssh-ed25519 /////w==",
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEGuzegg",
        "ssh-rsa AAAAC3NzaC1lZDI1NTE5AAAAIEGuzeggeYP3UJ7YZ6D9WyOZYqBV+gmvOFF43sxlxK+2",
    };
    AUTO_BUFFER(out);

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_fails(ssh_key_fingerprint(texts[i], &out, &error), SPARK_INVALID, "public key");
}

TEST(encryption_is_recognised_in_every_format)
{
    static const char *const formats[] = {"RFC4716", "PEM", "PKCS8"};

    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        shell("rm -f open locked; ssh-keygen -q -t ecdsa -m %s -N '' -f open && "
              "ssh-keygen -q -t ecdsa -m %s -a 1 -N passphrase -f locked",
              formats[i], formats[i]);
        assert_false(ssh_key_is_encrypted("open"));
        assert_true(ssh_key_is_encrypted("locked"));
    }
    assert_false(ssh_key_is_encrypted("missing"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(openssh_accepts_a_new_key_whatever_its_padding),
        cmocka_unit_test(a_key_is_never_replaced),
        cmocka_unit_test(a_key_that_cannot_be_made_leaves_no_private_half),
        cmocka_unit_test(fingerprints_are_those_of_openssh),
        cmocka_unit_test(what_is_no_key_has_no_fingerprint),
        cmocka_unit_test(encryption_is_recognised_in_every_format),
    };

    sandbox_enter();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
