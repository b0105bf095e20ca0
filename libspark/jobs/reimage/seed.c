#include "jobs/reimage/seed.h"

#include <errno.h>

#include "apply/fleet.h"
#include "base/file.h"
#include "base/key_format.h"
#include "base/quote.h"
#include "jobs/reimage/netboot.h"
#include "policy/hosts.h"

static const char *path_in(const struct job *job, const char *name, struct buffer *path)
{
    buffer_printf(path, "%s/%s", buffer_text(&job->folder), name);
    return buffer_text(path);
}

bool seed_has(const struct job *job, const char *name)
{
    AUTO_BUFFER(path);

    return job->folder.length && access(path_in(job, name, &path), F_OK) == 0;
}

void seed_read_token(const struct job *job, char token[RANDOM_ID_SIZE])
{
    AUTO_BUFFER(path);
    AUTO_BUFFER(own);
    struct error ignored;

    *token = '\0';
    if (job->folder.length &&
        file_read(path_in(job, SEED_TOKEN, &path), RANDOM_ID_SIZE, &own, &ignored) == SPARK_OK &&
        own.length == RANDOM_ID_SIZE - 1)
        memcpy(token, buffer_text(&own), RANDOM_ID_SIZE);
}

spark_status seed_put(spark_lab *lab, const struct job *job, const char *name,
                      const struct buffer *content)
{
    AUTO_BUFFER(path);

    return file_replace(path_in(job, name, &path), content, 0600, &lab->error);
}

static spark_status seed_render(spark_lab *lab, const struct job *job, const char *template,
                                const char *name, const struct template_value *values)
{
    AUTO_BUFFER(text);

    TRY(template_render(lab_setting(lab, "lab.templates"), template, values, &text, &lab->error));
    return seed_put(lab, job, name, &text);
}

static spark_status render_setup(struct run *run, const struct job *job, const char *token,
                                 struct buffer *setup)
{
    spark_lab *lab = run->lab;
    AUTO_BUFFER(key);

    TRY(fleet_public_key(lab, &key));

    struct template_value values[] = {{"name", job->row.name},
                                      {"mac", job->row.mac},
                                      {"ssh_user", job_node(run, job)->host.ssh_user},
                                      {"login", host_login(&job_node(run, job)->host)},
                                      {"public_key", buffer_text(&key)},
                                      {"old_machine", job->row.machine},
                                      {"token", token},
                                      {0}};
    AUTO_STRINGS(quoted);
    for (struct template_value *value = values; value->name; value++) {
        AUTO_BUFFER(word);
        quote_shell(&word, value->text);
        TRY(buffer_check(&word, &lab->error));
        TRY(strings_add(&quoted, word.data, &lab->error));
        value->text = quoted.items[quoted.count - 1];
    }
    return template_render(lab_setting(lab, "lab.templates"), "reimage/setup.sh", values, setup,
                           &lab->error);
}

spark_status seed_write(struct run *run, const struct job *job)
{
    spark_lab *lab = run->lab;
    char token[RANDOM_ID_SIZE];
    char instance[RANDOM_ID_SIZE];
    AUTO_BUFFER(setup);
    AUTO_BUFFER(encoded);
    AUTO_BUFFER(secret);

    if (seed_has(job, SEED_TOKEN))
        return SPARK_OK;
    TRY(seed_remove(lab, job));
    TRY(folder_create(buffer_text(&job->folder), 0700, &lab->error));
    TRY(random_id(token, &lab->error));
    TRY(random_id(instance, &lab->error));
    TRY(render_setup(run, job, token, &setup));
    TRY(seed_put(lab, job, "setup.sh", &setup));
    base64_encode(setup.data, setup.length, &encoded);
    TRY(buffer_check(&encoded, &lab->error));

    /* Host names and account names are plain words, which YAML takes between quotes. */
    const struct template_value *values =
        VALUES({"name", job->row.name}, {"ssh_user", job_node(run, job)->host.ssh_user},
               {"instance", instance}, {"setup_base64", buffer_text(&encoded)});
    bool is_autoinstall = job_uses(job, "pxe") && streq(job->image.kind, "baseos");
    TRY(seed_render(lab, job, is_autoinstall ? "reimage/autoinstall" : "reimage/user-data",
                    "user-data", values));
    TRY(seed_render(lab, job, "reimage/meta-data", "meta-data", values));
    /* Last, since it stands for all of them. */
    buffer_add(&secret, token);
    return seed_put(lab, job, SEED_TOKEN, &secret);
}

spark_status seed_remove(spark_lab *lab, const struct job *job)
{
    const char *folder = buffer_text(&job->folder);
    AUTO_BUFFER(token);

    TRY(netboot_disarm(lab, job));
    /* The token goes first, since it stands for the whole seed. */
    if (*folder && ((unlink(path_in(job, SEED_TOKEN, &token)) != 0 && errno != ENOENT) ||
                    !folder_remove(folder)))
        return lab_fail(lab, SYSTEM_ERROR, "cannot remove %s: %s", folder, strerror(errno));
    return SPARK_OK;
}
