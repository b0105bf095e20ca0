/* NFS-Ganesha. */
#include <inttypes.h>

#include "base/quote.h"
#include "storage/backend.h"
#include "storage/seal.h"

/*
 * Ganesha lists an export only to those who have some access to it over NFSv3. The witness gets the
 * least there is: attributes, as nobody, to whom all of the lab's folders are closed.
 */
static void add_clients(struct buffer *out, const struct share *share, const char *witness)
{
    bool witness_is_client = false;

    EACH (client, &share->clients) {
        bool is_witness = streq(client->address, witness);
        buffer_printf(out, "    CLIENT { Clients = %s; Protocols = %s; Access_Type = %s; ",
                      client->address, is_witness ? "3, 4" : "4", client->writable ? "RW" : "RO");
        if (client->squash_uid)
            buffer_printf(out,
                          "Squash = All_Squash; Anonymous_Uid = %" PRId64
                          "; Anonymous_Gid = %" PRId64 "; }\n",
                          client->squash_uid, client->squash_gid);
        else
            buffer_add(out, "Squash = Root_Squash; }\n");
        witness_is_client |= is_witness;
    }
    if (witness && !witness_is_client)
        buffer_printf(
            out,
            "    CLIENT { Clients = %s; Protocols = 3; Access_Type = MDONLY_RO; Squash = All_Squash; }\n",
            witness);
}

static spark_status add_seal(struct buffer *out, const struct share *share, struct error *error)
{
    int64_t seal;

    TRY(seal_of(share, &seal, error));
    buffer_add(out, "    CLIENT { Clients = ");
    seal_add_address(out, seal);
    buffer_add(out, "; Access_Type = None; }\n");
    return SPARK_OK;
}

static spark_status add_export(spark_lab *lab, const struct server *server,
                               const struct share *share, const char *witness, const char *template,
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
    add_clients(&clients, share, witness);
    if (witness)
        TRY(add_seal(&clients, share, &lab->error));
    out->failed |= id.failed || quoted_path.failed || quoted_pseudo.failed || clients.failed;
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
                           const char *witness, struct buffer *out)
{
    AUTO_BUFFER(template);

    TRY(template_load(lab_setting(lab, "lab.templates"), "config/ganesha-export.conf", &template,
                      &lab->error));
    buffer_add(out, GENERATED_MARK);
    EACH (share, list)
        TRY(add_export(lab, server, share, witness, buffer_text(&template), out));
    return buffer_check(out, &lab->error);
}

const struct backend ganesha_backend = {
    .name = "ganesha",
    .script = "server/ganesha.sh",
    .nfs_version = "4.1",
    .mounts_by_label = true,
    .exports_file = "/etc/ganesha/sparklab.conf",
    .lists_exports = true,
    .seals_exports = true,
    .render = render,
};
