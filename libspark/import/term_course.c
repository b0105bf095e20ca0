#include "import/term_course.h"

#include <ldap.h>

#include "base/names.h"
#include "base/size.h"
#include "base/text.h"

const struct heading course_keys[] = {
    {.patterns = "roster", .meaning = COURSE_KEY_ROSTER},
    {.patterns = "column", .meaning = COURSE_KEY_COLUMN},
    {.patterns = "map", .meaning = COURSE_KEY_MAP},
    {.patterns = "ldap", .meaning = COURSE_KEY_LDAP},
    {.patterns = "staff", .meaning = COURSE_KEY_STAFF},
    {.patterns = "pool pools", .meaning = COURSE_KEY_POOLS},
    {.patterns = "quota", .meaning = COURSE_KEY_QUOTA},
    {.patterns = "dataset datasets", .meaning = COURSE_KEY_DATASETS},
    {.patterns = "assign", .meaning = COURSE_KEY_ASSIGN},
    {.patterns = "sudo", .meaning = COURSE_KEY_SUDO},
    {0},
};

static spark_status set_text(char **slot, const char *what, const char *value, struct error *error)
{
    TRY(check_text(what, value, error));
    *slot = strdup(value);
    return *slot ? SPARK_OK : fail_memory(error);
}

static spark_status set_path(char **slot, const char *value, const char *term_path,
                             struct error *error)
{
    const char *slash = strrchr(term_path, '/');
    AUTO_BUFFER(path);

    TRY(check_text("path", value, error));
    if (*value != '/' && slash)
        buffer_add_bytes(&path, term_path, (size_t)(slash - term_path) + 1);
    else if (streq(value, "-"))
        buffer_add(&path, "./");
    buffer_add(&path, value);
    *slot = buffer_take(&path);
    return *slot ? SPARK_OK : fail_memory(error);
}

static spark_status check_dn(const char *text, struct error *error)
{
    LDAPDN parts = NULL;
    int result = ldap_str2dn(text, &parts, LDAP_DN_FORMAT_LDAP);

    ldap_dnfree(parts);
    if (result != LDAP_SUCCESS)
        return fail(
            error, BAD_FILE,
            "bad group '%.200s': give its DN, such as cn=cs4800,ou=groups,dc=lab,dc=example", text);
    return SPARK_OK;
}

/* A list of names of this kind, or of logins when the kind is NULL. */
static spark_status set_list(strings *list, const char *kind, const char *value,
                             struct error *error)
{
    AUTO_STRINGS(items);
    char login[LOGIN_SIZE];

    TRY(strings_split(&items, value, ",; \t", error));
    EACH (item, &items) {
        if (!*text_trim(*item))
            continue;
        TRY(kind ? check_name(kind, *item, error) : login_parse(*item, login, error));
        if (!strings_contain(list, kind ? *item : login))
            TRY(strings_add(list, kind ? *item : login, error));
    }
    return SPARK_OK;
}

spark_status term_course_set(struct term_course *course, enum course_key key, const char *value,
                             const char *term_path, struct error *error)
{
    switch (key) {
    case COURSE_KEY_ROSTER:
        return set_path(&course->roster_path, value, term_path, error);
    case COURSE_KEY_COLUMN:
        return set_text(&course->column, "column", value, error);
    case COURSE_KEY_MAP:
        return set_path(&course->map_path, value, term_path, error);
    case COURSE_KEY_LDAP:
        TRY(check_dn(value, error));
        return set_text(&course->ldap_group, "group", value, error);
    case COURSE_KEY_STAFF:
        return set_list(&course->staff, NULL, value, error);
    case COURSE_KEY_POOLS:
        return set_list(&course->pools, "pool", value, error);
    case COURSE_KEY_DATASETS:
        return set_list(&course->datasets, "dataset", value, error);
    case COURSE_KEY_QUOTA:
        if (!value[strspn(value, "0123456789")] && value[strspn(value, "0")])
            return fail(error, BAD_FILE, "the quota '%.100s' has no unit; add one, as in 50G",
                        value);
        return size_parse(value, &course->quota_bytes, error);
    case COURSE_KEY_ASSIGN:
        if (word_matches(value, "yes no true false"))
            return fail(error, BAD_FILE,
                        "assign takes the pool from which each student gets a Spark, not '%s'",
                        value);
        TRY(check_name("pool", value, error));
        return set_text(&course->assign_pool, "pool", value, error);
    default:
        return parse_flag("sudo", value, &course->assign_sudo, error);
    }
}

spark_status term_course_check(const struct term_course *course, struct error *error)
{
    const char *problem = NULL;

    if (course->roster_path && course->ldap_group)
        problem = "has both roster and ldap; keep one";
    else if (!course->roster_path && !course->ldap_group)
        problem = "has no members; add roster = FILE or ldap = DN";
    else if (course->ldap_group && (course->column || course->map_path))
        problem = "has column or map, which only a roster uses; remove them";
    else if (course->assign_sudo && !course->assign_pool)
        problem = "has sudo, which is only for a student's own Spark; add assign = POOL";
    return problem ? fail(error, BAD_FILE, "the course %s %s", course->name, problem) : SPARK_OK;
}

void term_course_free(struct term_course *course)
{
    free(course->name);
    free(course->roster_path);
    free(course->column);
    free(course->map_path);
    free(course->ldap_group);
    free(course->assign_pool);
    strings_free(&course->staff);
    strings_free(&course->pools);
    strings_free(&course->datasets);
}
