#include "remote/keyring.h"

#include "base/key_format.h"

static void user_key_free(struct user_key *key)
{
    free(key->path);
    buffer_free(&key->private_text);
    buffer_free(&key->public_line);
    free(key);
}

static struct user_key *user_key_load(const char *path)
{
    struct user_key *key = calloc(1, sizeof(*key));

    if (!key)
        return NULL;
    key->path = strdup(path);
    key->readable = private_key_read(path, &key->private_text);

    const char *text = buffer_text(&key->private_text);
    private_key_inspect(text, &key->encrypted, &key->public_line);
    key->is_rsa = after_prefix(buffer_text(&key->public_line), "ssh-rsa ") ||
                  strstr(text, "BEGIN RSA PRIVATE KEY");
    if (key->path && !key->private_text.failed && !key->public_line.failed)
        return key;
    user_key_free(key);
    return NULL;
}

const struct user_key *keyring_get(struct keyring *keyring, const char *path)
{
    EACH (known, &keyring->keys)
        if (streq((*known)->path, path))
            return *known;

    struct user_key *key = user_key_load(path);
    if (!key)
        return NULL;

    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers */
    struct user_key **slot = vector_push(&keyring->keys);
    if (!slot) {
        user_key_free(key);
        return NULL;
    }
    *slot = key;
    return key;
}

void keyring_free(struct keyring *keyring)
{
    EACH (key, &keyring->keys)
        user_key_free(*key);
    free(keyring->keys.items);
    *keyring = (struct keyring){0};
}
