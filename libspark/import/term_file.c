#include "import/term_file.h"

#include <ldap.h>
#include <strings.h>

#include "base/date.h"
#include "base/inifile.h"
#include "base/names.h"
#include "base/size.h"
#include "base/text.h"
#include "import/heading.h"

enum {
    COURSE_LIMIT = 1000,
    GRACE_LIMIT = 3650,
};

enum term_key {
    KEY_NAME,
    KEY_START,
    KEY_END,
    KEY_GRACE,
};

static const struct heading term_keys[] = {
    {.patterns = "name", .meaning = KEY_NAME},
    {.patterns = "start starts startdate", .meaning = KEY_START},
    {.patterns = "end ends enddate", .meaning = KEY_END},
    {.patterns = "grace gracedays graceperiod", .meaning = KEY_GRACE},
    {0},
};

enum course_key {
    COURSE_KEY_ROSTER,
    COURSE_KEY_COLUMN,
    COURSE_KEY_MAP,
    COURSE_KEY_LDAP,
    COURSE_KEY_STAFF,
    COURSE_KEY_POOLS,
    COURSE_KEY_QUOTA,
    COURSE_KEY_DATASETS,
    COURSE_KEY_ASSIGN,
    COURSE_KEY_SUDO,
    COURSE_KEY_COUNT,
};

static const struct heading course_keys[] = {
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

static spark_status course_set(struct term_course *course, enum course_key key, const char *value,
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

static spark_status course_check(const struct term_course *course, struct error *error)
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

static void course_free(struct term_course *course)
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

struct reading {
    const char *path;
    const char *timezone;
    int64_t now;
    struct term_file *term;
    struct term_course *course; /* the open section, unless that is [term] */
    int term_line;
    int end_line;
    int key_lines[COURSE_KEY_COUNT]; /* where the open section gave each key */
};

static spark_status open_course(struct reading *reading, char *name, int line, struct error *error)
{
    struct term_file *term = reading->term;
    size_t length = strlen(text_trim(name));

    if (length > 2 && name[0] == '"' && name[length - 1] == '"') {
        name[length - 1] = '\0';
        name++;
    }
    TRY(check_name("course", name, error));
    if (term->courses.count >= COURSE_LIMIT)
        return fail(error, TOO_LARGE, "there are more than the limit of 1000 courses");
    EACH (course, &term->courses)
        if (strcasecmp(course->name, name) == 0)
            return fail(error, BAD_FILE, "the course %s is on line %d too; keep one section", name,
                        course->line);
    reading->course = vector_push(&term->courses);
    if (!reading->course)
        return fail_memory(error);
    *reading->course = (struct term_course){.name = strdup(name), .quota_bytes = -1, .line = line};
    return reading->course->name ? SPARK_OK : fail_memory(error);
}

static spark_status open_section(struct reading *reading, const struct ini_entry *entry,
                                 struct error *error)
{
    const size_t kind_length = strlen("course");

    memset(reading->key_lines, 0, sizeof(reading->key_lines));
    reading->course = NULL;
    if (strcasecmp(entry->section, "term") == 0) {
        if (reading->term_line)
            return fail(error, BAD_FILE, "[term] is on line %d too; a file holds one term",
                        reading->term_line);
        reading->term_line = entry->line;
        return SPARK_OK;
    }

    AUTO_FREE char *title = strdup(entry->section);
    if (!title)
        return fail_memory(error);
    if (strncasecmp(title, "course", kind_length) == 0) {
        char *name = title + kind_length;
        size_t length = strlen(name);
        if (*name == ':' || strlen(text_trim(name)) < length)
            return open_course(reading, name + (*name == ':'), entry->line, error);
    }
    return fail(error, BAD_FILE, "unknown section [%.100s]: use [term] or [course NAME]",
                entry->section);
}

static spark_status parse_grace(const char *text, int64_t *days, struct error *error)
{
    size_t digits = strspn(text, "0123456789");
    const char *unit = text + digits + strspn(text + digits, " ");
    bool in_weeks = word_matches(unit, "w week weeks");

    if (digits && digits < 5 && (!*unit || in_weeks || word_matches(unit, "d day days"))) {
        *days = strtoll(text, NULL, 10) * (in_weeks ? 7 : 1);
        if (*days <= GRACE_LIMIT)
            return SPARK_OK;
    }
    return fail(error, BAD_FILE, "bad grace '%.100s': give up to 3650 days, as in 30d or 4w", text);
}

static spark_status set_term_key(struct reading *reading, unsigned key,
                                 const struct ini_entry *entry, struct error *error)
{
    struct term_file *term = reading->term;
    const char *value = entry->value;

    switch (key) {
    case KEY_NAME:
        TRY(check_name("term", value, error));
        return set_text(&term->name, "term", value, error);
    case KEY_START:
        return date_parse(value, DAY_START, reading->timezone, reading->now, &term->start, error);
    case KEY_END:
        reading->end_line = entry->line;
        return date_parse(value, DAY_END, reading->timezone, reading->now, &term->end, error);
    default:
        return parse_grace(value, &term->grace_days, error);
    }
}

static spark_status take_entry(const struct ini_entry *entry, void *data, struct error *error)
{
    struct reading *reading = data;

    if (!entry->name)
        return open_section(reading, entry, error);
    if (!reading->course && !reading->term_line)
        return fail(
            error, BAD_FILE,
            "'%.40s' is in no section; a term's file starts with [term], and names each roster under a [course NAME]",
            entry->name);

    struct vocabulary keys = {.headings = reading->course ? course_keys : term_keys};
    const struct heading *key = heading_find(&keys, entry->name);
    if (!key)
        return fail(
            error, BAD_FILE, "unknown key '%.100s': [%s] takes %s", entry->name, entry->section,
            reading->course
                ? "roster, column, map, ldap, staff, pools, quota, datasets, assign and sudo"
                : "name, start, end and grace");
    if (reading->key_lines[key->meaning])
        return fail(error, BAD_FILE,
                    "'%s' is given on line %d too; keep one line, with commas in a list",
                    entry->name, reading->key_lines[key->meaning]);
    reading->key_lines[key->meaning] = entry->line;
    if (!*entry->value)
        return SPARK_OK;
    if (reading->course)
        return course_set(reading->course, key->meaning, entry->value, reading->path, error);
    return set_term_key(reading, key->meaning, entry, error);
}

static spark_status check_whole(const char *origin, const struct reading *reading,
                                struct error *error)
{
    const struct term_file *term = reading->term;
    const char *missing = !term->name ? "name" : !term->start ? "start" : !term->end ? "end" : NULL;

    if (!reading->term_line)
        return fail(error, BAD_FILE, "%s has no [term]; add one with name, start and end", origin);
    if (missing)
        return fail(error, BAD_FILE, "%s:%d: [term] has no %s; add it", origin, reading->term_line,
                    missing);
    if (term->end <= term->start)
        return fail(error, BAD_FILE, "%s:%d: the term ends before it starts; mend a date", origin,
                    reading->end_line);
    if (!term->courses.count)
        return fail(error, BAD_FILE, "%s has no course; add a [course NAME] section", origin);
    EACH (course, &term->courses)
        TRY(at_line(course_check(course, error), origin, (size_t)course->line, error));
    return SPARK_OK;
}

spark_status term_file_read(const struct input *input, const char *timezone, int64_t now,
                            struct term_file *term, struct error *error)
{
    struct reading reading = {.path = input->name, .timezone = timezone, .now = now, .term = term};
    const char *origin = file_label(input->name);
    AUTO_BUFFER(text);

    *term = (struct term_file){.grace_days = -1};
    TRY(input_decode(input, &text, error));

    TRY(ini_each(origin, buffer_text(&text), take_entry, &reading, error));
    return check_whole(origin, &reading, error);
}

void term_file_free(struct term_file *term)
{
    EACH (course, &term->courses)
        course_free(course);
    free(term->courses.items);
    free(term->name);
    *term = (struct term_file){0};
}
