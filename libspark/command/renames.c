/* Logins that change in the directory. */
#include "command/people.h"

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
    AUTO(person_row, user);
    AUTO(user_row, holder);

    TRY(db_person(lab, person->id, &user));
    if (!user.found || streq(user.login, person->login))
        return SPARK_OK;
    TRY(db_user_named(lab, person->login, &holder));

    struct rename wanted = {user.id, holder.id, person->login, false};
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
    for (bool is_new = true; is_new;) {
        is_new = false;
        EACH (item, list)
            if (!item->is_blocked && item->holder_id && !gives_way(list, item->holder_id))
                item->is_blocked = is_new = true;
    }
}

spark_status people_rename(spark_lab *lab, const struct search_result *found)
{
    CLEANUP(renames_free) renames list = {0};

    EACH (person, &found->people)
        TRY(add_rename(lab, person, &list));
    find_blocked(&list);
    EACH (item, &list)
        if (!item->is_blocked)
            TRY(db_user_free_login(lab, item->user_id, item->login));
    EACH (item, &list)
        if (!item->is_blocked)
            TRY(db_user_take_login(lab, item->user_id, item->login));
    return SPARK_OK;
}
