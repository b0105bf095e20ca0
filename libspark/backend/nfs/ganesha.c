/* NFS-Ganesha. */
#include <inttypes.h>

#include "backend/nfs/backend.h"
#include "backend/nfs/checksum.h"
#include "base/quote.h"
#include "store/counters.h"
#include "store/db.h"

/* The script asks Ganesha for its export list at one of these, and so from it. */
static spark_status list_own_addresses(spark_lab *lab, const struct server *server, strings *own)
{
    return db_strings(lab, own,
                      "SELECT '127.0.0.1' UNION ALL SELECT * FROM"
                      " (SELECT address FROM targets WHERE server_id = ? ORDER BY id)",
                      server->host.id);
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
    TRY(seal_add(out, share, error));
    buffer_printf(out, "; Access_Type = None; } # %s\n", share->label);
    return buffer_check(out, error);
}

/* An export without files. A list that has it shows all the others, even if there are none. */
static spark_status add_mark(spark_lab *lab, const strings *own, struct buffer *out)
{
    char label[] = "loaded";
    const struct share mark = {.path = label, .label = label, .security = "sys"};

    buffer_printf(out,
                  "EXPORT {\n    Export_Id = %d;\n    Path = /sparklab-loaded;\n"
                  "    Pseudo = /sparklab-loaded;\n    Access_Type = None;\n    Protocols = 3;\n"
                  "    FSAL { Name = PSEUDO; }\n",
                  GANESHA_MARK_ID);
    TRY(add_clients(out, &mark, own, &lab->error));
    buffer_add(out, "}\n");
    return SPARK_OK;
}

static spark_status add_export(spark_lab *lab, const struct server *server,
                               const struct share *share, const strings *own, const char *template,
                               struct buffer *out)
{
    AUTO_BUFFER(pseudo);
    AUTO_BUFFER(id);
    AUTO_BUFFER(quoted_path);
    AUTO_BUFFER(quoted_pseudo);
    AUTO_BUFFER(clients);
    int64_t number;

    buffer_printf(&pseudo, LABEL_ROOT "/%s", share->label);
    TRY(buffer_check(&pseudo, &lab->error));
    TRY(share_number(lab, server, share, &number));
    buffer_add_number(&id, number);
    quote_ganesha(&quoted_path, share->path);
    quote_ganesha(&quoted_pseudo, buffer_text(&pseudo));
    TRY(add_clients(&clients, share, own, &lab->error));
    out->failed |= id.failed || quoted_path.failed || quoted_pseudo.failed;
    return template_fill("config/ganesha-export.conf", template,
                         (const struct template_value[]){{"id", buffer_text(&id)},
                                                         {"path", buffer_text(&quoted_path)},
                                                         {"pseudo", buffer_text(&quoted_pseudo)},
                                                         {"security", share->security},
                                                         {"clients", buffer_text(&clients)},
                                                         {0}},
                         out, &lab->error);
}

static spark_status render(spark_lab *lab, const struct server *server, const shares *list,
                           struct buffer *out)
{
    AUTO_BUFFER(template);
    AUTO_STRINGS(own);

    TRY(list_own_addresses(lab, server, &own));
    TRY(template_load(lab_setting(lab, "lab.templates"), "config/ganesha-export.conf", &template,
                      &lab->error));
    buffer_add(out, GENERATED_MARK);
    EACH (share, list)
        TRY(add_export(lab, server, share, &own, buffer_text(&template), out));
    TRY(add_mark(lab, &own, out));
    return buffer_check(out, &lab->error);
}

static void describe(struct script *script, const struct model *model, const struct server *server)
{
    AUTO_STRINGS(own);
    AUTO_BUFFER(addresses);

    (void)model;
    if (script->status == SPARK_OK)
        script->status = list_own_addresses(script->lab, server, &own);
    strings_join(&own, " ", &addresses);
    script_set_buffer(script, "own_addresses", &addresses);
    script_set_template(script, "seals_program", "server/seals.pl", NULL);
}

const struct backend ganesha_backend = {
    .name = "ganesha",
    .script = "server/ganesha.sh",
    .nfs_version = "4.1",
    .mounts_by_label = true,
    .acls = ACLS_IGNORED,
    .describe = describe,
    .exports_file = "/etc/ganesha/sparklab.conf",
    .render = render,
};
