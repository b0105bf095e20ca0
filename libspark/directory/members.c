#include "directory/members.h"

#include <ctype.h>
#include <strings.h>

#include "directory/search.h"

static const char *parse_index(const char *text, size_t *index)
{
    char *end;

    if (!isdigit((unsigned char)*text))
        return NULL;
    *index = strtoul(text, &end, 10);
    return *index < INT32_MAX ? end : NULL;
}

bool range_parse(const char *text, struct range *range)
{
    text = parse_index(text, &range->first);
    if (!text || *text++ != '-')
        return false;
    range->is_final = streq(text, "*");
    if (range->is_final)
        return true;
    text = parse_index(text, &range->last);
    return text && !*text && range->last >= range->first;
}

/* The values of NAME;range=..., with a range that fits their number, or else NULL. */
static const struct berval *find_range(const struct entry *entry, const char *name,
                                       struct range *range, bool *is_ranged)
{
    AUTO_BUFFER(text);
    size_t length = strlen(name);

    EACH (attribute, &entry->attributes) {
        const char *full = value_text(&attribute->name, &text);
        size_t count = 0;
        if (strncasecmp(full, name, length) != 0 || strncasecmp(full + length, ";range=", 7) != 0)
            continue;
        for (const struct berval *value = attribute->values; is_value(value); value++)
            count++;
        bool is_valid = range_parse(full + length + 7, range);
        if (is_valid && range->is_final && !count)
            continue;
        *is_ranged = true;
        is_valid = is_valid && (range->is_final || count == range->last - range->first + 1);
        return is_valid ? attribute->values : NULL;
    }
    return NULL;
}

static spark_status add_members(const char *attribute, const struct berval *values,
                                struct member_list *list, struct error *error)
{
    bool holds_logins = strcasecmp(attribute, "memberUid") == 0;
    AUTO_BUFFER(text);

    for (const struct berval *value = values; is_value(value); value++) {
        const char *member = value_text(value, &text);
        TRY(buffer_check(&text, error));
        /* A uniqueMember may end in a bit string, as in #'0101'B. */
        char *bits = strstr(member, "#'");
        if (bits && streq(bits + 2 + strspn(bits + 2, "01"), "'B"))
            *bits = '\0';
        if (*member)
            TRY(strings_add(!holds_logins && strchr(member, '=') ? &list->dns : &list->logins,
                            member, error));
    }
    return SPARK_OK;
}

static spark_status list_changed(const char *dn, struct error *error)
{
    return fail(error, DIRECTORY_FAILED,
                "the members of %s changed while they were read, or came incomplete; try again",
                dn);
}

spark_status members_read(const struct schema *schema, const struct entry *entry,
                          struct member_list *list, struct error *error)
{
    struct range range;
    bool is_ranged = false;
    const struct berval *values = find_range(entry, schema->members[0], &range, &is_ranged);

    if (!is_ranged) {
        for (const char *const *name = schema->members; *name; name++)
            TRY(add_members(*name, entry_values(entry, *name), list, error));
        return SPARK_OK;
    }
    if (!values || range.first != 0)
        return list_changed(buffer_text(&entry->dn), error);
    list->next = range.is_final ? 0 : range.last + 1;
    return add_members(schema->members[0], values, list, error);
}

struct continuation {
    const char *attribute;
    struct member_list *list;
    bool advanced;
};

/*
 * Each range is asked to repeat the member before it. Were that one not in its place, someone has
 * left meanwhile and the others have moved up, so that one who stays would be missed.
 */
static spark_status take_range(const struct entry *entry, void *data, struct error *error)
{
    struct continuation *step = data;
    struct member_list *list = step->list;
    const strings *read = list->dns.count ? &list->dns : &list->logins;
    struct range range;
    bool is_ranged = false;
    const struct berval *values = find_range(entry, step->attribute, &range, &is_ranged);

    if (!values || !read->count || range.first != list->next - 1 ||
        !value_is(values, read->items[read->count - 1]) ||
        (!range.is_final && range.last < list->next))
        return SPARK_OK;
    step->advanced = true;
    list->next = range.is_final ? 0 : range.last + 1;
    return add_members(step->attribute, values + 1, list, error);
}

spark_status members_complete(struct directory *directory, const char *dn, struct member_list *list,
                              struct error *error)
{
    size_t size = (size_t)setting_number(directory->settings, "directory.range_size");

    while (list->next) {
        struct continuation step = {.attribute = directory->schema.members[0], .list = list};
        AUTO_BUFFER(wanted);

        buffer_printf(&wanted, "%s;range=%zu-", step.attribute, list->next - 1);
        if (size)
            buffer_printf(&wanted, "%zu", list->next - 1 + size);
        else
            buffer_add_char(&wanted, '*');
        TRY(buffer_check(&wanted, error));
        struct search search = {
            .base = dn,
            .scope = LDAP_SCOPE_BASE,
            .filter = "(objectClass=*)",
            .attributes = (char *[]){wanted.data, NULL},
            .each = take_range,
            .data = &step,
        };
        TRY(search_run(directory, &search, error));
        if (!step.advanced)
            return list_changed(dn, error);
    }
    return SPARK_OK;
}

void members_free(struct member_list *list)
{
    strings_free(&list->dns);
    strings_free(&list->logins);
}
