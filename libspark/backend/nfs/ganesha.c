/* NFS-Ganesha. */
#include <inttypes.h>

#include "backend/nfs/backend.h"
#include "base/digest.h"
#include "base/quote.h"
#include "store/counters.h"

#define LOOPBACK "127.0.0.1"

/* The script asks Ganesha for its export list at one of these, and so from it. */
static void add_own_addresses(struct buffer *out, const struct server *server,
                              const char *separator)
{
    buffer_add(out, LOOPBACK);
    EACH (target, &server->targets)
        buffer_printf(out, "%s%s", separator, *target);
}

/*
 * An export list names clients, but not what they may do. So each export gets one more client, with
 * no access, whose address in the discard prefix 100::/64 holds a digest of the export's rules.
 */
spark_status checksum_add(struct buffer *out, const struct share *share, struct error *error)
{
    char digest[DIGEST_TEXT_SIZE];
    AUTO_BUFFER(rules);

    buffer_printf(&rules, "%s\n%s\n%s\n", share->path, share->label, share->security);
    EACH (client, &share->clients)
        buffer_printf(&rules, "%s %d %" PRId64 " %" PRId64 "\n", client->address, client->writable,
                      client->squash_uid, client->squash_gid);
    TRY(digest_buffer(&rules, digest, error));
    /* No group starts with 0, so the address has one spelling. */
    buffer_printf(out, "100::1%.3s:1%.3s:1%.3s:1%.3s", digest, digest + 3, digest + 6, digest + 9);
    return buffer_check(out, error);
}

/*
 * Ganesha lists an export only to those who have some access to it over NFSv3. The server itself
 * gets the least there is: attributes, as nobody, to whom all of the lab's folders are closed.
 */
static spark_status add_clients(struct buffer *out, const struct share *share,
                                const struct server *server, struct error *error)
{
    EACH (client, &share->clients) {
        bool is_own =
            streq(client->address, LOOPBACK) || strings_contain(&server->targets, client->address);
        buffer_printf(out, "    CLIENT { Clients = %s; Protocols = %s; Access_Type = %s; ",
                      client->address, is_own ? "3, 4" : "4", client->writable ? "RW" : "RO");
        if (client->squash_uid)
            buffer_printf(out,
                          "Squash = All_Squash; Anonymous_Uid = %" PRId64
                          "; Anonymous_Gid = %" PRId64 "; }\n",
                          client->squash_uid, client->squash_gid);
        else
            buffer_add(out, "Squash = Root_Squash; }\n");
    }
    buffer_add(out, "    CLIENT { Clients = ");
    add_own_addresses(out, server, ", ");
    buffer_add(out, "; Protocols = 3; Access_Type = MDONLY_RO; Squash = All_Squash; }\n"
                    "    CLIENT { Clients = ");
    TRY(checksum_add(out, share, error));
    buffer_printf(out, "; Access_Type = None; } # %s\n", share->label);
    return buffer_check(out, error);
}

/* An export without files. A list that has it shows all the others, even if there are none. */
static spark_status add_mark(const struct server *server, struct buffer *out, struct error *error)
{
    char label[] = "loaded";
    const struct share mark = {.path = label, .label = label, .security = "sys"};

    buffer_printf(out,
                  "EXPORT {\n    Export_Id = %d;\n    Path = /sparklab-loaded;\n"
                  "    Pseudo = /sparklab-loaded;\n    Access_Type = None;\n    Protocols = 3;\n"
                  "    FSAL { Name = PSEUDO; }\n",
                  GANESHA_MARK_ID);
    TRY(add_clients(out, &mark, server, error));
    buffer_add(out, "}\n");
    return SPARK_OK;
}

static spark_status add_export(const struct share *share, const struct server *server,
                               const char *template, struct buffer *out, struct error *error)
{
    AUTO_BUFFER(pseudo);
    AUTO_BUFFER(id);
    AUTO_BUFFER(quoted_path);
    AUTO_BUFFER(quoted_pseudo);
    AUTO_BUFFER(clients);

    buffer_printf(&pseudo, LABEL_ROOT "/%s", share->label);
    buffer_add_number(&id, share->id);
    quote_ganesha(&quoted_path, share->path);
    quote_ganesha(&quoted_pseudo, buffer_text(&pseudo));
    TRY(add_clients(&clients, share, server, error));
    out->failed |= id.failed || pseudo.failed || quoted_path.failed || quoted_pseudo.failed;
    return template_fill("config/ganesha-export.conf", template,
                         VALUES({"id", buffer_text(&id)}, {"path", buffer_text(&quoted_path)},
                                {"pseudo", buffer_text(&quoted_pseudo)},
                                {"security", share->security}, {"clients", buffer_text(&clients)}),
                         out, error);
}

static spark_status render(const struct settings *settings, const struct server *server,
                           const shares *list, struct buffer *out, struct error *error)
{
    AUTO_BUFFER(template);

    TRY(template_load(setting_text(settings, "lab.templates"), "config/ganesha-export.conf",
                      &template, error));
    buffer_add(out, GENERATED_MARK);
    EACH (share, list)
        TRY(add_export(share, server, buffer_text(&template), out, error));
    TRY(add_mark(server, out, error));
    return buffer_check(out, error);
}

static void describe(struct script *script, const struct model *model, const struct server *server)
{
    AUTO_BUFFER(addresses);

    (void)model;
    add_own_addresses(&addresses, server, " ");
    script_set_buffer(script, "own_addresses", &addresses);
    script_set_template(script, "checksums_program", "server/checksums.pl", NULL);
}

const struct backend ganesha_backend = {
    .name = "ganesha",
    .script = "server/ganesha.sh",
    .nfs_version = "4.1",
    .is_tcp_only = true,
    .packages = "nfs-ganesha nfs-ganesha-vfs",
    .program = "ganesha.nfsd",
    .needs_ids = true,
    .mounts_by_label = true,
    .acls = ACLS_IGNORED,
    .describe = describe,
    .exports_file = "/etc/ganesha/sparklab.conf",
    .render = render,
};
