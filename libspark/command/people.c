#include "command/people.h"

#include "apply/commit.h"
#include "command/conflicts.h"
#include "command/unchanged.h"
#include "command/unread.h"
#include "store/common.h"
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

spark_status user_create_local(spark_lab *lab, const char *login, int64_t uid, int64_t *id)
{
    if (!uid)
        TRY(allocate_unix_id(lab, &uid));
    TRY(fail_if(
        lab, SPARK_INVALID,
        "SELECT format('the uid %d belongs to %s', uid, login) FROM users WHERE uid = ?1"
        " UNION ALL SELECT format('the uid %d was once given to %s', ?1, " USER_LOGIN ")"
        " FROM uid_changes WHERE ?1 IN (old_uid, new_uid) AND ?1 NOT IN (SELECT uid FROM users)"
        " UNION ALL SELECT format('the number %d is that of one of the lab''s groups', ?1) WHERE " IS_LAB_GID(
            "?1"),
        uid));
    return insert_user(lab, login, uid, uid, NULL, id);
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

static spark_status report_conflict(spark_lab *lab, const struct person *person, const char *kind,
                                    int64_t user_id)
{
    AUTO_BUFFER(sentence);

    TRY(conflict_record(lab, person, kind, user_id, &sentence));
    return conflict_warn(lab, person, &sentence);
}

static spark_status take_details(spark_lab *lab, const struct person *person, int64_t id)
{
    AUTO_BUFFER(login);
    int64_t holder;
    int64_t has_new_uid;
    int64_t is_settling;
    int64_t is_lab_gid;

    TRY(db_integer(lab, &holder, "SELECT id FROM users WHERE login = ? AND id != ?", person->login,
                   id));
    TRY(holder ? report_conflict(lab, person, "login", holder)
               : user_rename(lab, id, person->login));
    TRY(db_integer(lab, &has_new_uid, "SELECT uid != ? FROM users WHERE id = ?", person->uid, id));
    TRY(db_integer(
        lab, &is_settling,
        "SELECT 1 FROM uid_changes WHERE user_id = ? AND new_uid = ? AND done_at IS NULL", id,
        person->uid));
    if (has_new_uid && !is_settling)
        TRY(report_conflict(lab, person, "new-uid", id));
    TRY(conflicts_end(lab, person->id, holder ? "login" : "", has_new_uid ? "new-uid" : ""));

    TRY(db_text(lab, &login, "SELECT login FROM users WHERE id = ?", id));
    const struct record user = {"users", id, "user.set", buffer_text(&login)};
    TRY(db_integer(lab, &is_lab_gid, "SELECT " IS_LAB_GID("?1"), person->gid));
    if (!is_lab_gid && !has_new_uid)
        TRY(record_set(lab, &user, "gid", person->gid));
    TRY(record_set(lab, &user, "name", person->name));
    if (!person->email_is_unknown)
        TRY(record_set(lab, &user, "email", person->email));
    return person->state_is_unknown ? SPARK_OK
                                    : record_set(lab, &user, "disabled", person->disabled);
}

spark_status person_refresh(spark_lab *lab, const struct person *person, int64_t *id)
{
    AUTO(rows, rows);
    bool differs = false;

    *id = 0;
    TRY(db_query(
        lab, &rows,
        "SELECT id, (login, uid, gid, name, email, disabled) != (?1, ?2, ?3, ?4, ?5, ?6)"
        " OR EXISTS (SELECT 1 FROM conflicts WHERE directory_id = ?7) FROM users WHERE directory_id = ?7",
        person->login, person->uid, person->gid, person->name, person->email, person->disabled,
        person->id));
    while (rows_next(&rows)) {
        *id = rows_integer(&rows, 0);
        differs = rows_integer(&rows, 1);
    }
    TRY(rows.status);
    if (differs)
        TRY(take_details(lab, person, *id));
    return *id && !person->keys_are_unknown
               ? user_set_keys(lab, *id, "directory", &person->ssh_keys)
               : SPARK_OK;
}

spark_status people_refresh(spark_lab *lab, const struct search_result *census, integers *ids)
{
    AUTO_INTEGERS(unchanged);

    TRY(people_find_unchanged(lab, census, &unchanged));
    if (integers_contain(&unchanged, 0))
        TRY(people_rename(lab, census));
    for (size_t i = 0; i < unchanged.count; i++) {
        int64_t id = unchanged.items[i];
        if (!id)
            TRY(person_refresh(lab, &census->people.items[i], &id));
        if (ids)
            TRY(integers_add(ids, id, &lab->error));
    }
    TRY(answer_suspend(lab, &census->disabled));
    return unread_report(lab, census);
}

spark_status people_add_members(spark_lab *lab, struct directory *directory, const char *group,
                                struct search_result *census)
{
    AUTO_STRINGS(ids);

    TRY(db_strings(lab, &ids,
                   "SELECT DISTINCT directory_id FROM memberships JOIN users u ON u.id = user_id"
                   " WHERE group_id = (SELECT id FROM groups WHERE name = ? AND removed_at IS NULL)"
                   " AND " OPEN,
                   group));
    return people_add_missing(lab, directory, &ids, census);
}

spark_status person_link(spark_lab *lab, const struct person *person, int64_t id)
{
    TRY(fail_if(lab, SPARK_REFUSED,
                "SELECT format('%s of the directory is the user %s already', ?2, login) FROM users"
                " WHERE directory_id = ?1 AND id != ?3",
                person->id, person->login, id));
    /* The directory checks their password from now on. */
    TRY(db_run(
        lab, "DELETE FROM secrets.passwords WHERE uid = (SELECT uid FROM users WHERE id = ?)", id));
    TRY(db_run(
        lab,
        "DELETE FROM conflicts WHERE directory_id = (SELECT directory_id FROM users WHERE id = ?)",
        id));
    return db_record(lab, "user.link",
                     "UPDATE users SET directory_id = ?1 WHERE id = ?3 AND directory_id IS NOT ?1"
                     " RETURNING login, format('is %s of the directory (%s)', ?2, ?1)",
                     person->id, person->login, id);
}

/* `kind` stays NULL when nothing is in the way. */
static spark_status find_obstacle(spark_lab *lab, const struct person *person, const char **kind,
                                  int64_t *holder)
{
    int64_t is_lab_gid;

    *kind = "login";
    TRY(db_integer(lab, holder, "SELECT id FROM users WHERE login = ?", person->login));
    if (*holder)
        return SPARK_OK;
    *kind = "uid";
    TRY(db_integer(
        lab, holder,
        "SELECT id FROM users WHERE uid = ?1"
        " UNION ALL SELECT user_id FROM uid_changes WHERE new_uid = ?1 AND done_at IS NULL",
        person->uid));
    if (*holder)
        return SPARK_OK;
    TRY(db_integer(lab, &is_lab_gid, "SELECT " IS_LAB_GID("?1") " OR " IS_LAB_GID("?2"),
                   person->uid, person->gid));
    *kind = is_lab_gid ? "lab-group" : NULL;
    return SPARK_OK;
}

spark_status person_admit(spark_lab *lab, const struct person *person, int64_t *id,
                          struct buffer *conflict)
{
    const char *kind;
    int64_t holder;

    *id = 0;
    TRY(find_obstacle(lab, person, &kind, &holder));
    TRY(conflicts_end(lab, person->id, kind ? kind : "", ""));
    if (kind)
        return conflict_record(lab, person, kind, holder, conflict);
    TRY(insert_user(lab, person->login, person->uid, person->gid, person->id, id));
    TRY(db_run(lab, "UPDATE users SET name = ?, email = ?, disabled = ? WHERE id = ?", person->name,
               person->email, person->disabled, *id));
    return user_set_keys(lab, *id, "directory", &person->ssh_keys);
}

const char *person_shortfall(int64_t position)
{
    return position == PERSON_AMBIGUOUS ? "several people" : "nobody usable";
}

void warn_of_census(spark_lab *lab, const struct search_result *census)
{
    EACH (problem, &census->problems)
        lab_warn(lab, "%s", *problem);
}

static spark_status users_from_directory(spark_lab *lab, const strings *logins, integers *ids)
{
    AUTO_DIRECTORY(directory);
    AUTO_CENSUS(census);
    AUTO_INTEGERS(positions);
    AUTO_INTEGERS(known);
    int64_t version;

    TRY(answer_open(lab, &directory, &version));
    TRY(directory_find_people(directory, PERSON_BY_LOGIN, logins, &census, &positions,
                              &lab->error));
    TRY(people_add_holders(lab, directory, &census));
    warn_of_census(lab, &census);
    TRY(answer_start(lab, version, &census));
    TRY(people_refresh(lab, &census, &known));
    for (size_t i = 0; i < positions.count; i++) {
        AUTO_BUFFER(conflict);
        int64_t id;
        if (positions.items[i] < 0)
            return lab_fail(lab, SPARK_INVALID, "the directory has %s with the login '%s'",
                            person_shortfall(positions.items[i]), logins->items[i]);
        if (census.people.items[positions.items[i]].state_is_unknown)
            return lab_fail(lab, SPARK_REFUSED,
                            "the directory does not say whether %s is disabled; %s",
                            logins->items[i], census.state_remedy);
        id = known.items[positions.items[i]];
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
