/* What an open connection is, and whether it sees anything. */
#include "directory/hidden.h"
#include "directory/kerberos.h"

enum {
    SAMPLE_SIZE = 20
};

static const char *const product_names[] = {
    [PRODUCT_OTHER] = "LDAP",
    [PRODUCT_OPENLDAP] = "OpenLDAP",
    [PRODUCT_AD] = "Active Directory",
    [PRODUCT_FREEIPA] = "FreeIPA",
    [PRODUCT_389] = "389",
};

static const char *claimed_identity(const struct directory *directory)
{
    if (directory->auth == AUTH_GSSAPI)
        return ticket_principal(directory->ticket);
    if (directory->auth == AUTH_SIMPLE)
        return setting_text(directory->settings, "directory.bind_dn");
    return "anonymous";
}

/* Not every server answers "who am I"; then it is who we bound as. */
static spark_status ask_identity(struct directory *directory, struct error *error)
{
    struct berval *answer = NULL;
    const char *identity = "";
    AUTO_BUFFER(text);

    if (ldap_whoami_s(directory->ldap, &answer, NULL, NULL) == LDAP_SUCCESS && answer)
        identity = value_text(answer, &text);
    ber_bvfree(answer);
    if (after_prefix(identity, "dn:") || after_prefix(identity, "u:"))
        identity = strchr(identity, ':') + 1;
    if (!*identity || check_text("identity", identity, error) != SPARK_OK)
        identity = claimed_identity(directory);
    free(directory->identity);
    directory->identity = strdup(identity);
    return directory->identity ? SPARK_OK : fail_memory(error);
}

/* Goes by the majority: an account may always read its own state, and never a protected one's. */
static spark_status sample_states(struct directory *directory, const char *filter,
                                  struct directory_facts *facts, struct error *error)
{
    AUTO(search_result, result);
    CLEANUP(reading_free)
    struct reading reading = {.directory = directory, .result = &result};
    struct search search = reading_search(&reading);
    size_t enabled = 0;
    size_t unknown = 0;

    search.filter = filter;
    search.may_be_refused = true;
    search.size_limit = SAMPLE_SIZE;
    TRY(search_run(directory, &search, error));
    EACH (record, &reading.records) {
        if (record->kind != RECORD_PERSON || record->candidate.person.disabled)
            continue;
        TRY(hidden_check_person(directory, record->dn, &record->candidate, error));
        unknown += record->candidate.person.state_is_unknown;
        enabled += !record->candidate.person.state_is_unknown && !record->candidate.flaw;
    }
    facts->state_remedy = unknown > enabled ? hidden_state_remedy(&directory->schema) : NULL;
    return SPARK_OK;
}

spark_status directory_describe(struct directory *directory, struct directory_facts *facts,
                                struct error *error)
{
    const struct schema *schema = &directory->schema;
    const char *groups =
        schema->is_ad
            ? "(objectClass=group)"
            : "(|(objectClass=posixGroup)(objectClass=groupOfNames)(objectClass=groupOfUniqueNames)(objectClass=groupOfMembers))";
    AUTO_BUFFER(people);

    TRY(ask_identity(directory, error));
    *facts = (struct directory_facts){
        .uri = directory->uri,
        .base = schema->base.data,
        .protection = directory->protection,
        .identity = directory->identity,
        .product = product_names[schema->product],
        .failed_servers = &directory->failed_servers,
        .certificate_ends_at = tls_certificate_ends_at(directory),
    };
    buffer_printf(&people, "(&%s(%s=*))",
                  schema->is_ad ? schema->person_filter
                                : "(|(objectClass=posixAccount)(objectClass=person))",
                  schema->login);
    TRY(buffer_check(&people, error));
    TRY(search_any(directory, (struct search){.filter = people.data, .base_may_be_missing = true},
                   &facts->sees_people, error));
    TRY(sample_states(directory, people.data, facts, error));
    return search_any(directory, (struct search){.filter = groups, .base_may_be_missing = true},
                      &facts->sees_groups, error);
}
