#include "records/people.h"

#include "records/common.h"
#include "store/counters.h"

static spark_status insert_user(spark_lab *lab, const char *login, int64_t uid, int64_t gid,
                                const char *directory_id, int64_t *id)
{
    int64_t project;

    TRY(allocate_project_id(lab, &project));
    TRY(db_integer(
        lab, id,
        "INSERT INTO users (login, uid, gid, directory_id, project_id) VALUES (?, ?, ?, ?, ?) RETURNING id",
        login, uid, gid, directory_id, project));
    return db_record(lab, "user.add", "SELECT login, 'uid ' || uid FROM users WHERE id = ?", *id);
}

#define IS_LAB_GID(number)                                                                         \
    "(EXISTS (SELECT 1 FROM exports WHERE reader_gid = " number " OR writer_gid = " number ")"     \
    " OR " number " = (SELECT highest FROM counters WHERE name = 'login_group'))"

spark_status user_create_local(spark_lab *lab, const char *login, int64_t uid, int64_t *id)
{
    if (!uid)
        TRY(allocate_unix_id(lab, &uid));
    TRY(fail_if(
        lab, SPARK_INVALID,
        "SELECT format('the uid %d belongs to %s', uid, login) FROM users WHERE uid = ?1"
        " UNION ALL SELECT format('the number %d is that of one of the lab''s groups', ?1) WHERE " IS_LAB_GID(
            "?1"),
        uid));
    return insert_user(lab, login, uid, uid, NULL, id);
}

spark_status user_rename(spark_lab *lab, int64_t id, const char *login)
{
    TRY(fail_if(
        lab, SPARK_INVALID,
        "SELECT 'the login ' || login || ' is taken' FROM users WHERE login = ? AND id != ?", login,
        id));
    TRY(db_record(
        lab, "user.rename",
        "INSERT INTO former_logins SELECT id, login, now() FROM users WHERE id = ?1 AND login != ?2"
        " RETURNING ?2, 'was ' || login",
        id, login));
    return db_run(lab, "UPDATE users SET login = ? WHERE id = ?", login, id);
}

/* A key's comment and its last characters, which is enough to tell keys apart in the journal. */
#define KEY_TEXT "'...' || substr(public_key, -60)"

spark_status user_set_keys(spark_lab *lab, int64_t id, const char *source, const strings *keys)
{
    AUTO_STRINGS(present);

    TRY(db_strings(lab, &present,
                   "SELECT public_key FROM ssh_keys WHERE user_id = ? AND source = ?", id, source));
    EACH (key, &present)
        if (!strings_contain(keys, *key))
            TRY(db_record(lab, "user.remove-key",
                          "DELETE FROM ssh_keys WHERE user_id = ? AND source = ? AND public_key = ?"
                          " RETURNING " USER_LOGIN ", " KEY_TEXT,
                          id, source, *key));
    EACH (key, keys)
        if (!strings_contain(&present, *key))
            TRY(db_record(lab, "user.add-key",
                          "INSERT OR IGNORE INTO ssh_keys VALUES (?, ?, ?) RETURNING " USER_LOGIN
                          ", " KEY_TEXT,
                          id, source, *key));
    return SPARK_OK;
}

static spark_status follow_rename(spark_lab *lab, const struct person *person, int64_t id)
{
    AUTO_BUFFER(conflict);

    TRY(db_text(
        lab, &conflict,
        "SELECT format('%s is now %s in the directory, but another user still has that login',"
        " (SELECT login FROM users WHERE id = ?2), login) FROM users WHERE login = ?1 AND id != ?2",
        person->login, id));
    if (!conflict.length)
        return user_rename(lab, id, person->login);
    lab_warn(lab, "%s", buffer_text(&conflict));
    return SPARK_OK;
}

static spark_status take_details(spark_lab *lab, const struct person *person, int64_t id)
{
    const struct record user = {"users", id, "user.set", person->login};
    AUTO_BUFFER(conflict);
    int64_t is_lab_gid;

    TRY(follow_rename(lab, person, id));
    TRY(db_text(
        lab, &conflict,
        "SELECT format('%s now has uid %d in the directory, but the files belong to uid %d, which is kept',"
        " login, ?2, uid) FROM users WHERE id = ?1 AND uid != ?2",
        id, person->uid));
    if (conflict.length)
        lab_warn(lab, "%s", buffer_text(&conflict));
    TRY(db_integer(lab, &is_lab_gid, "SELECT " IS_LAB_GID("?1"), person->gid));
    if (!is_lab_gid && !conflict.length)
        TRY(record_set(lab, &user, "gid", person->gid));
    TRY(record_set(lab, &user, "name", person->name));
    TRY(record_set(lab, &user, "email", person->email));
    return record_set(lab, &user, "disabled", person->disabled);
}

spark_status person_refresh(spark_lab *lab, const struct person *person, int64_t *id)
{
    AUTO_ROWS(rows);
    bool differs = false;

    *id = 0;
    TRY(db_query(
        lab, &rows,
        "SELECT id, (login, uid, gid, name, email, disabled) != (?, ?, ?, ?, ?, ?) FROM users WHERE directory_id = ?",
        person->login, person->uid, person->gid, person->name, person->email, person->disabled,
        person->id));
    while (rows_next(&rows)) {
        *id = rows_integer(&rows, 0);
        differs = rows_integer(&rows, 1);
    }
    TRY(rows.status);
    if (differs)
        TRY(take_details(lab, person, *id));
    return *id ? user_set_keys(lab, *id, "directory", &person->ssh_keys) : SPARK_OK;
}

spark_status person_admit(spark_lab *lab, const struct person *person, int64_t *id,
                          struct buffer *conflict)
{
    *id = 0;
    TRY(db_text(
        lab, conflict,
        "SELECT format('%s (uid %d) of the directory is left out, since the user %s (uid %d) is someone else',"
        " ?1, ?2, login, uid) FROM users WHERE login = ?1 OR uid = ?2"
        " UNION ALL SELECT format('%s is left out, since the uid or gid is that of one of the lab''s groups', ?1)"
        " WHERE " IS_LAB_GID("?2") " OR " IS_LAB_GID("?3") " LIMIT 1",
        person->login, person->uid, person->gid));
    if (conflict->length)
        return SPARK_OK;
    TRY(insert_user(lab, person->login, person->uid, person->gid, person->id, id));
    TRY(db_run(lab, "UPDATE users SET name = ?, email = ?, disabled = ? WHERE id = ?", person->name,
               person->email, person->disabled, *id));
    return user_set_keys(lab, *id, "directory", &person->ssh_keys);
}

void warn_of_census(spark_lab *lab, const struct census *census)
{
    EACH (problem, &census->problems)
        lab_warn(lab, "%s", *problem);
}

static spark_status users_from_directory(spark_lab *lab, const strings *logins, integers *ids)
{
    AUTO_DIRECTORY(directory);
    AUTO_CENSUS(census);
    AUTO_INTEGERS(positions);

    TRY(directory_open(lab->settings, &directory, &lab->error));
    TRY(directory_find_people(directory, PERSON_BY_LOGIN, logins, &census, &positions,
                              &lab->error));
    warn_of_census(lab, &census);
    TRY(change_start(lab));
    for (size_t i = 0; i < positions.count; i++) {
        AUTO_BUFFER(conflict);
        int64_t id;
        if (positions.items[i] < 0)
            return lab_fail(lab, SPARK_INVALID, "the directory has %s with the login '%s'",
                            positions.items[i] == PERSON_AMBIGUOUS ? "several people"
                                                                   : "nobody usable",
                            logins->items[i]);
        TRY(person_refresh(lab, &census.people.items[positions.items[i]], &id));
        if (!id)
            TRY(person_admit(lab, &census.people.items[positions.items[i]], &id, &conflict));
        if (!id)
            return lab_fail(lab, SPARK_REFUSED, "%s", buffer_text(&conflict));
        TRY(integers_add(ids, id, &lab->error));
    }
    return SPARK_OK;
}

spark_status users_by_login(spark_lab *lab, const char *const *logins, strings *parsed,
                            integers *ids)
{
    if (!logins || !*logins)
        return lab_fail(lab, SPARK_INVALID, "name at least one user");
    for (; *logins; logins++) {
        char login[LOGIN_SIZE];
        TRY(login_parse(*logins, login, &lab->error));
        if (!strings_contain(parsed, login))
            TRY(strings_add(parsed, login, &lab->error));
    }
    if (lab_has_directory(lab))
        return users_from_directory(lab, parsed, ids);
    TRY(change_start(lab));
    EACH (login, parsed) {
        int64_t id;
        TRY(db_integer(lab, &id, "SELECT id FROM users WHERE login = ?", *login));
        TRY(integers_add(ids, id, &lab->error));
    }
    return SPARK_OK;
}
