#include "command/people.h"

#include "apply/commit.h"
#include "store/commit.sql.h"
#include "store/lookup.h"

enum {
    /* For fewer people, reading all users at once would cost more than it saves. */
    MANY_PEOPLE = 200
};

void conflict_free(struct conflict *conflict)
{
    buffer_free(&conflict->sentence);
}

/* Records a conflict, or that it still stands. */
static spark_status record_conflict(spark_lab *lab, const struct person *person, const char *kind,
                                    int64_t user_id, struct conflict *conflict)
{
    AUTO(conflict_row, row);
    bool is_known;

    TRY(db_conflict_renew(lab, person->id, kind, user_id, person->login, person->uid, person->name,
                          &is_known));
    if (!is_known)
        TRY(db_conflict_open(lab, person->id, kind, user_id, person->login, person->uid,
                             person->name));
    TRY(db_conflict(lab, person->id, kind, &row));
    conflict->is_accepted = row.all_accepted;
    buffer_add(&conflict->sentence, row.detail);
    if (row.user)
        buffer_printf(&conflict->sentence, "; `sparklab user resolve %s` shows the ways out",
                      row.user);
    return buffer_check(&conflict->sentence, &lab->error);
}

static spark_status warn_of_conflict(spark_lab *lab, const struct person *person, const char *kind,
                                     int64_t user_id)
{
    AUTO(conflict, conflict);

    TRY(record_conflict(lab, person, kind, user_id, &conflict));
    if (!conflict.is_accepted)
        lab_warn(lab, "%s", buffer_text(&conflict.sentence));
    return SPARK_OK;
}

static spark_status take_details(spark_lab *lab, const struct person *person,
                                 const struct person_row *user)
{
    AUTO(user_row, holder);
    AUTO(uid_use_row, use);
    bool has_new_uid = user->uid != person->uid;
    bool is_lab_gid;

    TRY(db_user_named(lab, person->login, &holder));
    TRY(db_uid_use(lab, person->uid, &use));
    TRY(db_gid_is_labs(lab, person->gid, &is_lab_gid));

    bool is_taken = holder.found && holder.id != user->id;
    TRY(is_taken ? warn_of_conflict(lab, person, "login", holder.id)
                 : user_rename(lab, user->id, person->login));
    if (use.holder_id != user->id)
        TRY(warn_of_conflict(lab, person, "new-uid", user->id));
    TRY(db_conflicts_end(lab, person->id, is_taken ? "login" : NULL,
                         has_new_uid ? "new-uid" : NULL));

    const struct record record = {"users", user->id, "user.set",
                                  is_taken ? user->login : person->login};
    if (!is_lab_gid && !has_new_uid)
        TRY(record_set(lab, &record, "gid", person->gid));
    TRY(record_set(lab, &record, "name", person->name));
    if (!person->email_is_unknown)
        TRY(record_set(lab, &record, "email", person->email));
    if (!person->state_is_unknown)
        TRY(record_set(lab, &record, "disabled", person->disabled));
    return person->keys_are_unknown ? SPARK_OK
                                    : user_set_keys(lab, user->id, "directory", &person->ssh_keys);
}

static bool is_up_to_date(const struct person_row *user, const struct person *person)
{
    return !user->has_conflict && person_matches_record(person, user);
}

spark_status person_refresh(spark_lab *lab, const struct person *person, int64_t *id)
{
    AUTO(person_row, user);

    TRY(db_person(lab, person->id, &user));
    *id = user.id;
    return !user.found || is_up_to_date(&user, person) ? SPARK_OK
                                                       : take_details(lab, person, &user);
}

spark_status people_refresh(const struct sources *sources, const struct search_result *found,
                            integers *ids)
{
    spark_lab *lab = sources->lab;
    AUTO(person_rows, users);

    while (ids->count < found->people.count)
        TRY(integers_add(ids, 0, &lab->error));
    if (ids->count >= MANY_PEOPLE)
        TRY(db_people(lab, &users));
    EACH (user, &users) {
        const struct person *person = search_result_find(found, user->directory_id);
        if (person && is_up_to_date(user, person))
            ids->items[person - found->people.items] = user->id;
    }
    if (integers_contain(ids, 0))
        TRY(people_rename(lab, found));
    for (size_t i = 0; i < ids->count; i++)
        if (!ids->items[i])
            TRY(person_refresh(lab, &found->people.items[i], &ids->items[i]));
    EACH (id, &found->disabled)
        TRY(db_user_disable(lab, *id));
    return sources_report_unknown(sources, found);
}

spark_status person_link(spark_lab *lab, const struct person *person, int64_t id)
{
    AUTO(person_row, linked);

    TRY(db_person(lab, person->id, &linked));
    if (linked.found && linked.id != id)
        return lab_fail(lab, ACCOUNT_CONFLICT, "%s of the directory is the user %s already",
                        person->login, linked.login);
    return db_user_link(lab, id, person->id, person->login);
}

static spark_status admit(spark_lab *lab, const struct person *person, int64_t *id,
                          struct conflict *conflict)
{
    AUTO(user_row, holder);
    AUTO(uid_use_row, use);
    bool is_lab_gid;

    TRY(db_user_named(lab, person->login, &holder));
    TRY(db_uid_use(lab, person->uid, &use));
    TRY(db_gid_is_labs(lab, person->gid, &is_lab_gid));

    const char *kind = holder.found                   ? "login"
                       : use.holder_id                ? "uid"
                       : use.is_lab_gid || is_lab_gid ? "lab-group"
                                                      : NULL;
    TRY(db_conflicts_end(lab, person->id, kind, NULL));
    if (kind)
        return record_conflict(lab, person, kind, holder.found ? holder.id : use.holder_id,
                               conflict);
    TRY(user_create(lab, person->login, person->uid, person->gid, person->id, id));
    TRY(db_user_fill_in(lab, *id, person->name, person->email, person->disabled));
    return user_set_keys(lab, *id, "directory", &person->ssh_keys);
}

spark_status person_take(spark_lab *lab, const struct person *person, int64_t *id,
                         struct conflict *conflict)
{
    AUTO(person_row, user);

    TRY(db_person(lab, person->id, &user));
    *id = user.id;
    return user.found || person->state_is_unknown ? SPARK_OK : admit(lab, person, id, conflict);
}

static spark_status users_from_directory(spark_lab *lab, struct effects *effects,
                                         const strings *logins, integers *ids)
{
    AUTO_SOURCES(sources, lab, effects);
    AUTO(search_result, found);
    AUTO_INTEGERS(positions);
    AUTO_INTEGERS(known);

    TRY(sources_open(&sources));
    TRY(directory_find_people(sources.directory, PERSON_BY_LOGIN, logins, &found, &positions,
                              &lab->error));
    TRY(sources_add_holders(&sources, &found));
    warn_of_problems(lab, &found);
    TRY(sources_start_change(&sources, &found));
    TRY(people_refresh(&sources, &found, &known));
    for (size_t i = 0; i < positions.count; i++) {
        AUTO(conflict, conflict);
        int64_t id;
        if (positions.items[i] < 0)
            return lab_fail(lab, UNKNOWN_USER, "the directory has %s with the login '%s'",
                            person_shortfall(positions.items[i]), logins->items[i]);
        if (found.people.items[positions.items[i]].state_is_unknown)
            return lab_fail(lab, UNSAFE, "the directory does not say whether %s is disabled; %s",
                            logins->items[i], found.state_remedy);
        TRY(person_take(lab, &found.people.items[positions.items[i]], &id, &conflict));
        if (!id)
            return lab_fail(lab, ACCOUNT_CONFLICT, "%s", buffer_text(&conflict.sentence));
        TRY(integers_add(ids, id, &lab->error));
    }
    return SPARK_OK;
}

spark_status users_by_login(spark_lab *lab, struct effects *effects, const char *const *logins,
                            strings *parsed, integers *ids)
{
    for (; *logins; logins++) {
        char login[LOGIN_SIZE];
        TRY(login_parse(*logins, login, &lab->error));
        if (!strings_contain(parsed, login))
            TRY(strings_add(parsed, login, &lab->error));
    }
    if (lab_has_directory(lab))
        return users_from_directory(lab, effects, parsed, ids);
    TRY(change_start(lab));
    EACH (login, parsed) {
        int64_t id;
        TRY(db_find_user(lab, *login, &id));
        TRY(integers_add(ids, id, &lab->error));
    }
    return SPARK_OK;
}
