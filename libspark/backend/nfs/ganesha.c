/* NFS-Ganesha. */
#include <inttypes.h>

#include "backend/nfs/backend.h"
#include "backend/nfs/checksum.h"
#include "base/quote.h"
#include "store/counters.h"

/* The script asks Ganesha for its export list at one of these, and so from it. */
static spark_status list_own_addresses(const struct server *server, strings *own,
                                       struct error *error)
{
    TRY(strings_add(own, "127.0.0.1", error));
    EACH (target, &server->targets)
        TRY(strings_add(own, *target, error));
    return SPARK_OK;
}

/*
 * Ganesha lists an export only to those who have some access to it over NFSv3. The server itself
 * gets the least there is: attributes, as nobody, to whom all of the lab's folders are closed.
 */
static spark_status add_clients(struct buffer *out, const struct share *share, const strings *own,
                                struct error *error)
{
    EACH (client, &share->clients) {
        buffer_printf(out, "    CLIENT { Clients = %s; Protocols = %s; Access_Type = %s; ",
                      client->address, strings_contain(own, client->address) ? "3, 4" : "4",
                      client->writable ? "RW" : "RO");
        if (client->squash_uid)
            buffer_printf(out,
                          "Squash = All_Squash; Anonymous_Uid = %" PRId64
                          "; Anonymous_Gid = %" PRId64 "; }\n",
                          client->squash_uid, client->squash_gid);
        else
            buffer_add(out, "Squash = Root_Squash; }\n");
    }
    buffer_add(out, "    CLIENT { Clients = ");
    strings_join(own, ", ", out);
    buffer_add(out, "; Protocols = 3; Access_Type = MDONLY_RO; Squash = All_Squash; }\n"
                    "    CLIENT { Clients = ");
    TRY(checksum_add(out, share, error));
    buffer_printf(out, "; Access_Type = None; } # %s\n", share->label);
    return buffer_check(out, error);
}

/* An export without files. A list that has it shows all the others, even if there are none. */
static spark_status add_mark(const strings *own, struct buffer *out, struct error *error)
{
    char label[] = "loaded";
    const struct share mark = {.path = label, .label = label, .security = "sys"};

    buffer_printf(out,
                  "EXPORT {\n    Export_Id = %d;\n    Path = /sparklab-loaded;\n"
                  "    Pseudo = /sparklab-loaded;\n    Access_Type = None;\n    Protocols = 3;\n"
                  "    FSAL { Name = PSEUDO; }\n",
                  GANESHA_MARK_ID);
    TRY(add_clients(out, &mark, own, error));
    buffer_add(out, "}\n");
    return SPARK_OK;
}

static spark_status add_export(const struct share *share, const strings *own, const char *template,
                               struct buffer *out, struct error *error)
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
    TRY(add_clients(&clients, share, own, error));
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
    AUTO_STRINGS(own);

    TRY(list_own_addresses(server, &own, error));
    TRY(template_load(setting_text(settings, "lab.templates"), "config/ganesha-export.conf",
                      &template, error));
    buffer_add(out, GENERATED_MARK);
    EACH (share, list)
        TRY(add_export(share, &own, buffer_text(&template), out, error));
    TRY(add_mark(&own, out, error));
    return buffer_check(out, error);
}

static void describe(struct script *script, const struct model *model, const struct server *server)
{
    AUTO_STRINGS(own);
    AUTO_BUFFER(addresses);

    (void)model;
    SCRIPT_TRY(script, list_own_addresses(server, &own, script->error));
    strings_join(&own, " ", &addresses);
    script_set_buffer(script, "own_addresses", &addresses);
    script_set_template(script, "checksums_program", "server/checksums.pl", NULL);
}

const struct backend ganesha_backend = {
    .name = "ganesha",
    .script = "server/ganesha.sh",
    .nfs_version = "4.1",
    .is_tcp_only = true,
    .needs_ids = true,
    .mounts_by_label = true,
    .acls = ACLS_IGNORED,
    .describe = describe,
    .exports_file = "/etc/ganesha/sparklab.conf",
    .render = render,
};
