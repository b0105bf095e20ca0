#include "directory/schema.h"

#include <inttypes.h>

#include "directory/dn.h"
#include "directory/search.h"

#define AD_CAPABILITY "1.2.840.113556.1.4.800"
#define IPA_KEYTAB_EXTENSION "2.16.840.1.113730.3.8.10.1"

static const struct schema posix_schema = {
    .ids = {"ipaUniqueID", "nsUniqueId", "entryUUID"},
    .names = {"displayName", "cn", "gecos"},
    .ssh_keys = {"sshPublicKey", "ipaSshPubKey"},
    .members = {"member", "uniqueMember", "memberUid"},
    .login = "uid",
    .uid = "uidNumber",
    .gid = "gidNumber",
    .mail = "mail",
    .person_filter = "",
};

static const struct schema ad_schema = {
    .is_ad = true,
    .ids = {"objectGUID"},
    .names = {"displayName", "cn"},
    .ssh_keys = {"sshPublicKey"},
    .members = {"member"},
    .login = "sAMAccountName",
    .uid = "uidNumber",
    .gid = "gidNumber",
    .mail = "mail",
    .person_filter = "(sAMAccountType=805306368)",
};

const struct lock_attribute lock_attributes[LOCK_ATTRIBUTES] = {
    {"pwdAccountLockedTime", "000001010000Z"},
    {"shadowExpire", "1"},
    {"nsAccountLock", "TRUE"},
    {"krbPrincipalExpiration", "19700101000000Z"},
    {"ak-active", "FALSE"},
    {"suspended", "TRUE"},
};

static void override(const struct settings *settings, const char *key, const char **attribute)
{
    if (*setting_text(settings, key))
        *attribute = setting_text(settings, key);
}

static void override_list(const struct settings *settings, const char *key, const char **list)
{
    override(settings, key, &list[0]);
    if (*setting_text(settings, key))
        list[1] = NULL;
}

static void ask_for(struct schema *schema, const char *const *names)
{
    for (; !is_blank(*names); names++) {
        size_t at = 0;
        while (schema->attributes[at] && strcasecmp(schema->attributes[at], *names) != 0)
            at++;
        schema->attributes[at] = (char *)*names;
    }
}

static void list_attributes(struct schema *schema)
{
    ask_for(schema, (const char *[]){"objectClass", "gidNumber", schema->login, schema->uid,
                                     schema->gid, schema->mail, schema->student_id, NULL});
    ask_for(schema, schema->ids);
    ask_for(schema, schema->names);
    ask_for(schema, schema->ssh_keys);
    ask_for(schema, schema->first_range.length ? (const char *[]){schema->first_range.data, NULL}
                                               : schema->members);
    if (schema->is_ad)
        ask_for(schema, (const char *[]){"objectSid", "primaryGroupID", "userAccountControl",
                                         "accountExpires", NULL});
    for (size_t i = 0; !schema->is_ad && i < LOCK_ATTRIBUTES; i++)
        ask_for(schema, (const char *[]){lock_attributes[i].name, NULL});
}

spark_status schema_choose_attributes(struct schema *schema, const struct settings *settings,
                                      struct error *error)
{
    int64_t range_size = setting_number(settings, "directory.range_size");

    *schema = streq(setting_text(settings, "directory.type"), "ad") ? ad_schema : posix_schema;
    override_list(settings, "directory.id_attribute", schema->ids);
    override_list(settings, "directory.name_attribute", schema->names);
    override_list(settings, "directory.ssh_key_attribute", schema->ssh_keys);
    override_list(settings, "directory.member_attribute", schema->members);
    override(settings, "directory.login_attribute", &schema->login);
    override(settings, "directory.uid_attribute", &schema->uid);
    override(settings, "directory.gid_attribute", &schema->gid);
    override(settings, "directory.mail_attribute", &schema->mail);
    schema->student_id = setting_text(settings, "directory.student_id_attribute");
    if (schema->is_ad && range_size)
        buffer_printf(&schema->first_range, "%s;range=0-%" PRId64, schema->members[0],
                      range_size - 1);
    TRY(buffer_check(&schema->first_range, error));
    list_attributes(schema);
    return SPARK_OK;
}

const char *schema_people(const struct schema *schema)
{
    return schema->is_ad ? schema->person_filter : ANY_PERSON;
}

const char *schema_groups(const struct schema *schema)
{
    return schema->is_ad
               ? "(objectClass=group)"
               : "(|(objectClass=posixGroup)(objectClass=groupOfNames)(objectClass=groupOfUniqueNames)(objectClass=groupOfMembers))";
}

enum product schema_product(const struct entry *root)
{
    /* First, since authentik claims the capabilities of Active Directory. */
    if (entry_has(root, "vendorName", "goauthentik.io"))
        return PRODUCT_AUTHENTIK;
    if (entry_has(root, "vendorName", "LLDAP"))
        return PRODUCT_LLDAP;
    if (entry_has(root, "supportedCapabilities", AD_CAPABILITY))
        return PRODUCT_AD;
    if (entry_has(root, "supportedExtension", IPA_KEYTAB_EXTENSION))
        return PRODUCT_FREEIPA;
    if (entry_has(root, "vendorName", "389 Project"))
        return PRODUCT_389;
    return entry_has(root, "objectClass", "OpenLDAProotDSE") ? PRODUCT_OPENLDAP : PRODUCT_OTHER;
}

static spark_status find_tree(struct schema *schema, const struct berval *contexts,
                              struct error *error)
{
    AUTO_BUFFER(base);
    AUTO_BUFFER(text);

    for (; dn_fold(buffer_text(&schema->base), &base) && is_value(contexts); contexts++) {
        if (dn_fold(value_text(contexts, &text), &schema->folded_tree) &&
            dn_is_within(buffer_text(&base), buffer_text(&schema->folded_tree)))
            break;
        buffer_truncate(&schema->folded_tree, 0);
    }
    TRY(buffer_check(&base, error));
    return buffer_check(&text, error);
}

static spark_status take_root(const struct entry *root, void *data, struct error *error)
{
    struct schema *schema = data;
    const struct berval *preferred = entry_values(root, "defaultNamingContext");
    const struct berval *all = entry_values(root, "namingContexts");
    AUTO_BUFFER(choices);
    AUTO_BUFFER(text);

    schema->product = schema_product(root);
    if (schema->base.length)
        return find_tree(schema, all, error);
    if (!preferred && !all)
        return SPARK_OK;
    if (preferred || !all[1].bv_val) {
        value_text(preferred ? preferred : all, &schema->base);
        return SPARK_OK;
    }
    for (const struct berval *context = all; is_value(context); context++)
        buffer_add_item(&choices, " or ", value_text(context, &text));
    return fail(error, BAD_SETTING, SEVERAL_TREES, buffer_text(&choices));
}

spark_status schema_search_root(struct directory *directory,
                                spark_status (*take)(const struct entry *, void *, struct error *),
                                void *data, struct error *error)
{
    struct search root = {
        .base = "",
        .scope = LDAP_SCOPE_BASE,
        .filter = "(objectClass=*)",
        .attributes =
            (char *[]){"objectClass", "vendorName", "supportedCapabilities", "supportedExtension",
                       "namingContexts", "defaultNamingContext", NULL},
        .base_may_be_missing = true,
        .each = take,
        .data = data,
    };
    spark_status status = search_run(directory, &root, error);

    return root.code == LDAP_INSUFFICIENT_ACCESS ? SPARK_OK : status;
}

spark_status schema_read(struct directory *directory, struct error *error)
{
    struct schema *schema = &directory->schema;

    TRY(schema_choose_attributes(schema, directory->settings, error));
    schema->maps_sids = directory->sid_map;
    buffer_add(&schema->base, setting_text(directory->settings, "directory.base"));
    TRY(schema_search_root(directory, take_root, schema, error));
    TRY(buffer_check(&schema->base, error));
    if (schema->product != PRODUCT_OTHER && schema->is_ad != (schema->product == PRODUCT_AD))
        return fail(error, BAD_SETTING,
                    "the server is %sActive Directory; set directory.type to %s",
                    schema->is_ad ? "not " : "", schema->is_ad ? "ldap" : "ad");
    if (!dn_fold(buffer_text(&schema->base), &schema->folded_base))
        return fail(error, BAD_SETTING, "the server does not name its tree; set directory.base");
    if (!schema->folded_tree.length)
        buffer_add(&schema->folded_tree, buffer_text(&schema->folded_base));
    TRY(buffer_check(&schema->folded_tree, error));
    return buffer_check(&schema->folded_base, error);
}

void schema_free(struct schema *schema)
{
    buffer_free(&schema->base);
    buffer_free(&schema->folded_base);
    buffer_free(&schema->folded_tree);
    buffer_free(&schema->first_range);
}

static bool has_any_class(const struct entry *entry, const char *const *classes)
{
    for (const struct berval *value = entry_values(entry, "objectClass"); is_value(value); value++)
        for (const char *const *name = classes; *name; name++)
            if (value_is(value, *name))
                return true;
    return false;
}

void schema_member_lists(const struct schema *schema, const struct entry *entry,
                         const char *lists[ALTERNATIVES])
{
    static const char *const by_dn[] = {"groupOfNames", "groupOfMembers", "groupOfEntries", NULL};
    size_t count = 0;

    if (!schema->members[1] || has_any_class(entry, by_dn))
        lists[count++] = schema->members[0];
    if (schema->members[1] && entry_has(entry, "objectClass", "groupOfUniqueNames"))
        lists[count++] = "uniqueMember";
    if (schema->members[1] && !count)
        lists[count++] = "memberUid";
    lists[count] = NULL;
}

/* FreeIPA repeats every person under cn=compat, and keeps future and past ones apart. */
static bool is_ipa_copy(const struct schema *schema, const struct entry *entry)
{
    const char *dn = buffer_text(&entry->dn);

    return schema->product == PRODUCT_FREEIPA && !strstr(schema->folded_base.data, "cn=compat,") &&
           (strcasestr(dn, ",cn=compat,") || strcasestr(dn, ",cn=provisioning,"));
}

enum entry_kind schema_classify(const struct schema *schema, const struct entry *entry)
{
    static const char *const accounts[] = {"posixAccount", "user", NULL};
    static const char *const people[] = {"person", "inetOrgPerson", NULL};
    static const char *const machines[] = {"computer", "contact", "ipaHost", "ipaService", NULL};
    static const char *const groups[] = {
        "group",          "posixGroup",         "groupOfNames", "groupOfMembers",
        "groupOfEntries", "groupOfUniqueNames", "ipaUserGroup", NULL};

    if (has_any_class(entry, machines))
        return ENTRY_OTHER;
    if (!has_any_class(entry, accounts)) {
        if (has_any_class(entry, groups))
            return ENTRY_GROUP;
        for (const char *const *name = schema->members; *name; name++)
            if (entry_values(entry, *name))
                return ENTRY_GROUP;
        if (schema->is_ad || (!entry_values(entry, schema->login) && !has_any_class(entry, people)))
            return ENTRY_OTHER;
    }
    return is_ipa_copy(schema, entry) ? ENTRY_OTHER : ENTRY_PERSON;
}
