#include "import/exports_options.h"

#include <ctype.h>
#include <stdio.h>

/* Each is a bit of `switches`, in the order of etab. */
static const struct {
    const char *normal, *other;
} switches[] = {
    {"ro", "rw"},
    {"sync", "async"},
    {"wdelay", "no_wdelay"},
    {"hide", "nohide"},
    {"nocrossmnt", "crossmnt"},
    {"secure", "insecure"},
    {"root_squash", "no_root_squash"},
    {"no_all_squash", "all_squash"},
    {"no_subtree_check", "subtree_check"},
    {"secure_locks", "insecure_locks"},
    {"acl", "no_acl"},
    {NULL, "nordirplus"},
    {NULL, "security_label"},
    {"no_pnfs", "pnfs"},
};

enum {
    WRITABLE = 1 << 0,
    NO_ROOT_SQUASH = 1 << 6,
    ALL_SQUASH = 1 << 7,
    BY_FLAVOUR = WRITABLE | NO_ROOT_SQUASH | ALL_SQUASH,
};

static const char *usual_spelling(const char *word)
{
    static const char *const synonyms[][2] = {
        {"auth_nlm", "secure_locks"},
        {"no_auth_nlm", "insecure_locks"},
        {"unix", "sys"},
        {"null", "none"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++)
        if (streq(word, synonyms[i][0]))
            return synonyms[i][1];
    return word;
}

/* A switch also reaches the flavours that the list has named so far, which are bits of `named`. */
static bool apply_switch(struct exports_options *options, const char *word, unsigned named)
{
    for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
        unsigned bit = 1U << i;
        unsigned value = streq(word, switches[i].other) ? bit : 0;
        if (!value && !streq(word, switches[i].normal))
            continue;
        options->switches = (options->switches & ~bit) | value;
        for (size_t n = 0; n < options->flavour_count; n++)
            if (named >> n & 1)
                options->flavours[n].switches = (options->flavours[n].switches & ~bit) | value;
        return true;
    }
    return false;
}

static bool apply_flavours(struct exports_options *options, const char *list, unsigned *named)
{
    static const char *const known[] = {"sys", "krb5", "krb5i", "krb5p", "none", "unix", "null"};

    *named = 0;
    do {
        size_t length = strcspn(list, ":");
        const char *name = NULL;
        size_t n = 0;
        for (size_t i = 0; i < ARRAY_SIZE(known); i++)
            if (after_prefix(list, known[i]) == list + length)
                name = known[i];
        if (!name)
            return false;
        while (n < options->flavour_count &&
               !streq(usual_spelling(options->flavours[n].name), usual_spelling(name)))
            n++;
        if (n == options->flavour_count)
            options->flavours[options->flavour_count++] = (struct flavour){name, options->switches};
        *named |= 1U << n;
        list += length;
    } while (*list++);
    return true;
}

static bool read_int(const char *text, int base, int *number)
{
    char *end;

    *number = (int)strtoll(text, &end, base);
    return *text && !*end;
}

static bool keep(char slot[EXPORTS_WORD_SIZE], const char *text)
{
    return snprintf(slot, EXPORTS_WORD_SIZE, "%s", text) < EXPORTS_WORD_SIZE;
}

static bool apply_fsid(struct exports_options *options, const char *text)
{
    size_t digits = 0;
    int number = 0;

    if (streq(text, "root") || read_int(text, 0, &number))
        return snprintf(options->fsid, sizeof(options->fsid), "%d", number) > 0;
    for (const char *at = text; *at; at++)
        digits += isxdigit((unsigned char)*at) != 0;
    return digits == 32 && keep(options->uuid, text);
}

static bool apply_one(struct exports_options *options, const char *word, unsigned *named)
{
    const char *value = strchrnul(word, '=');

    if (after_prefix(word, "sec="))
        return apply_flavours(options, value + 1, named);
    if (after_prefix(word, "anonuid="))
        return read_int(value + 1, 10, &options->anonuid);
    if (after_prefix(word, "anongid="))
        return read_int(value + 1, 10, &options->anongid);
    if (after_prefix(word, "fsid="))
        return apply_fsid(options, value + 1);
    if (streq(word, "mountpoint") || streq(word, "mp") || after_prefix(word, "mountpoint=") ||
        after_prefix(word, "mp="))
        return snprintf(options->mountpoint, EXPORTS_WORD_SIZE, "mountpoint%s",
                        *value && value[1] ? value : "") < EXPORTS_WORD_SIZE;
    if (after_prefix(word, "refer=") || after_prefix(word, "replicas="))
        return keep(options->location, word);
    if (after_prefix(word, "xprtsec="))
        return keep(options->transport, word);
    /* Known to exportfs, and without effect on who may do what. */
    if (after_prefix(word, "squash_uids=") || after_prefix(word, "squash_gids=") ||
        after_prefix(word, "reexport="))
        return true;
    return apply_switch(options, usual_spelling(word), *named);
}

spark_status exports_options_apply(struct exports_options *options, char *list, struct error *error)
{
    unsigned named = 0;

    while (list && *(list += strspn(list, " \t"))) {
        const char *word = strsep(&list, ",");
        if (!apply_one(options, word, &named))
            return fail(error, BAD_FILE, "bad option '%.100s': see exports(5)", word);
    }
    return SPARK_OK;
}

static void add_switches(struct buffer *out, unsigned set, unsigned shown)
{
    for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
        const char *word = set >> i & 1 ? switches[i].other : switches[i].normal;
        if (word && shown >> i & 1)
            buffer_add_item(out, ",", word);
    }
}

/* Gives the switches that are set for any flavour. */
static unsigned add_flavours(struct buffer *out, const struct exports_options *options)
{
    const struct flavour usual = {"sys", options->switches};
    const struct flavour *first = options->flavour_count ? options->flavours : &usual;
    const struct flavour *last =
        options->flavour_count ? first + options->flavour_count - 1 : first;
    unsigned any = 0;
    bool joins = false;

    for (const struct flavour *flavour = first; flavour <= last; flavour++) {
        buffer_printf(out, "%s%s", joins ? ":" : ",sec=", flavour->name);
        joins = flavour < last && !((flavour->switches ^ flavour[1].switches) & BY_FLAVOUR);
        if (!joins)
            add_switches(out, flavour->switches, BY_FLAVOUR);
        any |= flavour->switches;
    }
    return any;
}

static const char *const security_names[] = {"sys", "krb5", "krb5i", "krb5p", "tls"};

const char *exports_security_name(enum exports_security security)
{
    return security_names[security];
}

enum exports_security exports_security_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(security_names); i++)
        if (streq(name, security_names[i]))
            return (enum exports_security)i;
    return EXPORTS_SYS;
}

/* A flavour that only reads while another writes, or is all nobody, does not count. */
static enum exports_security least_security(const struct exports_options *options)
{
    enum exports_security least = EXPORTS_SYS;
    int most_access = -1;

    if (*options->transport && !strstr(options->transport, "none"))
        return EXPORTS_TLS;
    for (size_t i = 0; i < options->flavour_count; i++) {
        const struct flavour *flavour = &options->flavours[i];
        enum exports_security security = exports_security_named(flavour->name);
        bool is_nobody =
            flavour->switches & ALL_SQUASH || streq(usual_spelling(flavour->name), "none");
        int access = 2 * !is_nobody + !!(flavour->switches & WRITABLE);
        if (access > most_access || (access == most_access && security < least)) {
            most_access = access;
            least = security;
        }
    }
    return least;
}

static void add_if_set(struct buffer *out, const char *prefix, const char *value)
{
    if (*value)
        buffer_printf(out, ",%s%s", prefix, value);
}

spark_status exports_options_describe(const struct exports_options *options,
                                      struct exports_entry *entry, struct error *error)
{
    AUTO_BUFFER(text);

    add_switches(&text, options->switches, ~0U);
    add_if_set(&text, "fsid=", options->fsid);
    add_if_set(&text, "fsid=", options->uuid);
    add_if_set(&text, "", options->mountpoint);
    add_if_set(&text, "", options->location);
    buffer_printf(&text, ",anonuid=%d,anongid=%d", options->anonuid, options->anongid);

    unsigned any = add_flavours(&text, options);
    add_if_set(&text, "", options->transport);
    entry->writable = any & WRITABLE;
    entry->no_root_squash = any & NO_ROOT_SQUASH;
    entry->security = entry->kind == EXPORTS_KERBEROS
                          ? exports_security_named(strchr(entry->client, '/') + 1)
                          : least_security(options);
    entry->options = buffer_take(&text);
    return entry->options ? SPARK_OK : fail_memory(error);
}
