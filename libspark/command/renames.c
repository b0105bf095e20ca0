#include "command/renames.h"

#include "command/unchanged.h"
#include "store/common.h"

spark_status people_add_missing(spark_lab *lab, struct directory *directory, const strings *ids,
                                struct search_result *census)
{
    AUTO_STRINGS(missing);
    AUTO_INTEGERS(positions);

    if (!ids->count)
        return SPARK_OK;
    EACH (id, ids)
        if (!search_result_find(census, *id))
            TRY(strings_add(&missing, *id, &lab->error));
    return directory_find_people(directory, PERSON_BY_ID, &missing, census, &positions,
                                 &lab->error);
}

/* Both sorted. */
static spark_status list_what_the_absent_hold(spark_lab *lab, const struct search_result *census,
                                              strings *logins, integers *uids)
{
    AUTO_INTEGERS(absent);

    TRY(people_find_absent(lab, census, &absent));
    EACH (id, &absent) {
        TRY(db_strings(lab, logins, "SELECT login FROM users WHERE id = ?", *id));
        TRY(db_integers(lab, uids, "SELECT uid FROM users WHERE id = ?", *id));
    }
    strings_sort_unique(logins);
    integers_sort_unique(uids);
    return SPARK_OK;
}

spark_status people_add_holders(spark_lab *lab, struct directory *directory,
                                struct search_result *census)
{
    bool is_large = census_is_large(census);
    AUTO_STRINGS(held_logins);
    AUTO_INTEGERS(held_uids);

    if (is_large)
        TRY(list_what_the_absent_hold(lab, census, &held_logins, &held_uids));
    /* A holder's new login may have a holder in turn. */
    for (size_t done = 0; done < census->people.count;) {
        AUTO_STRINGS(holders);
        for (; done < census->people.count; done++) {
            const struct person *person = &census->people.items[done];
            if (is_large && !strings_search(&held_logins, person->login) &&
                !integers_search(&held_uids, person->uid))
                continue;
            TRY(db_strings(
                lab, &holders,
                "SELECT directory_id FROM users WHERE (login = ? OR uid = ?) AND directory_id != ?",
                person->login, person->uid, person->id));
        }
        TRY(people_add_missing(lab, directory, &holders, census));
    }
    return SPARK_OK;
}

static spark_status keep_former_login(spark_lab *lab, int64_t id, const char *login)
{
    return db_record(
        lab, "user.rename",
        "INSERT INTO former_logins SELECT id, login, now() FROM users WHERE id = ?1 AND login != ?2"
        " RETURNING ?2, 'was ' || login",
        id, login);
}

spark_status user_rename(spark_lab *lab, int64_t id, const char *login)
{
    TRY(fail_if(
        lab, SPARK_INVALID,
        "SELECT 'the login ' || login || ' is taken' FROM users WHERE login = ? AND id != ?", login,
        id));
    TRY(keep_former_login(lab, id, login));
    return db_run(lab, "UPDATE users SET login = ? WHERE id = ?", login, id);
}

struct rename {
    int64_t user_id;
    int64_t holder_id; /* who has the new login at present, or 0 */
    const char *login;
    bool is_blocked;
};

typedef VECTOR(struct rename) renames;

static void renames_free(renames *list)
{
    free(list->items);
}

static spark_status add_rename(spark_lab *lab, const struct person *person, renames *list)
{
    struct rename wanted = {.login = person->login};

    TRY(db_integer(lab, &wanted.user_id,
                   "SELECT id FROM users WHERE directory_id = ? AND login != ?", person->id,
                   person->login));
    if (!wanted.user_id)
        return SPARK_OK;
    TRY(db_integer(lab, &wanted.holder_id, "SELECT id FROM users WHERE login = ?", person->login));
    EACH (earlier, list)
        wanted.is_blocked |= streq(earlier->login, wanted.login);

    struct rename *added = vector_push(list);
    if (!added)
        return fail_memory(&lab->error);
    *added = wanted;
    return SPARK_OK;
}

static bool gives_way(const renames *list, int64_t user_id)
{
    EACH (other, list)
        if (other->user_id == user_id)
            return !other->is_blocked;
    return false;
}

static void find_blocked(renames *list)
{
    for (bool found = true; found;) {
        found = false;
        EACH (item, list)
            if (!item->is_blocked && item->holder_id && !gives_way(list, item->holder_id))
                item->is_blocked = found = true;
    }
}

spark_status people_rename(spark_lab *lab, const struct search_result *census)
{
    CLEANUP(renames_free) renames list = {0};

    EACH (person, &census->people)
        TRY(add_rename(lab, person, &list));
    find_blocked(&list);
    EACH (item, &list) {
        if (item->is_blocked)
            continue;
        TRY(keep_former_login(lab, item->user_id, item->login));
        /* Logins stay unique throughout, and no real one has a colon. */
        TRY(db_run(lab, "UPDATE users SET login = ':' || id WHERE id = ?", item->user_id));
    }
    EACH (item, &list)
        if (!item->is_blocked)
            TRY(db_run(lab, "UPDATE users SET login = ? WHERE id = ?", item->login, item->user_id));
    return SPARK_OK;
}
