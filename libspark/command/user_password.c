/* Passwords of local identity. Only their hashes are kept, where auditors cannot read them. */
#include <crypt.h>

#include "command/command.h"
#include "store/lookup.h"
#include "store/users.sql.h"

static void wipe_work_area(struct crypt_data *work)
{
    explicit_bzero(work, sizeof(*work));
}

static spark_status store_hash(spark_lab *lab, int64_t uid, const char *login, const char *password)
{
    CLEANUP(wipe_work_area) struct crypt_data work = {0};
    char salt[CRYPT_GENSALT_OUTPUT_SIZE];
    AUTO_BUFFER(present);

    if (!*password || strlen(password) >= CRYPT_MAX_PASSPHRASE_SIZE)
        return lab_fail(lab, BAD_VALUE, "bad password: give from 1 to 511 characters");
    TRY(db_password_hash(lab, uid, &present));
    if (present.length &&
        streq(crypt_rn(password, present.data, &work, sizeof(work)), present.data))
        return SPARK_OK;

    /* yescrypt, as on the nodes themselves. */
    const char *hash = crypt_gensalt_rn("$y$", 0, NULL, 0, salt, sizeof(salt))
                           ? crypt_rn(password, salt, &work, sizeof(work))
                           : NULL;
    if (!hash)
        return lab_fail(lab, SYSTEM_ERROR, "libcrypt cannot hash the password");
    TRY(db_password_set(lab, uid, hash));
    return journal_add(lab, "user.passwd", login, "set");
}

spark_status cmd_user_set_password(spark_lab *lab, struct spark_request *request)
{
    AUTO_BUFFER(password);
    AUTO(user_row, user);
    int64_t id;

    TRY(find_user(lab, request->operands[0], &id));
    TRY(db_user(lab, id, &user));
    if (option_flag(request->options, "delete"))
        return db_password_remove(lab, user.uid, user.login);
    if (user.directory_id)
        return lab_fail(lab, NOT_APPLICABLE,
                        "%s's password is the directory's, which sparklab never changes",
                        user.login);
    buffer_add_bytes(&password, lab->input.bytes ? lab->input.bytes : "", lab->input.size);
    TRY(buffer_check(&password, &lab->error));
    if (strlen(buffer_text(&password)) != password.length)
        return lab_fail(lab, BAD_VALUE, "bad password: it holds a zero byte");
    return store_hash(lab, user.uid, user.login, buffer_text(&password));
}
