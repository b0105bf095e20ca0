#include "apply/fleet.h"

#include <errno.h>

#include "apply/standby.h"
#include "base/file.h"
#include "base/text.h"
#include "policy/hosts.h"

enum {
    FEW_HOSTS = 8,
    OUTPUT_LIMIT = 8 << 20,
    PUBLIC_KEY_LIMIT = 16384,
    RUN_LIMIT_MS = 60 * 60 * 1000,
};

spark_status fleet_open(spark_lab *lab, struct fleet *fleet)
{
    if (fleet->pool)
        return SPARK_OK;
    fleet->lab = lab;
    TRY(lab_state_path(lab, STATE_SSH_KEY, &fleet->key_path));
    if (access(buffer_text(&fleet->key_path), R_OK) != 0)
        return lab_fail(lab, NO_PERMISSION, "cannot read sparklab's SSH key %s: %s",
                        buffer_text(&fleet->key_path), strerror(errno));
    fleet->key_files[0] = buffer_text(&fleet->key_path);
    fleet->credentials.key_files = fleet->key_files;
    TRY(remote_pool_new((int)setting_number(lab->settings, "ssh.parallel"),
                        setting_number(lab->settings, "ssh.timeout") * 1000, &fleet->pool,
                        &lab->error));
    remote_pool_stop_on(fleet->pool, &lab->interrupted);
    return SPARK_OK;
}

void fleet_close(struct fleet *fleet)
{
    remote_pool_free(&fleet->pool);
    standbys_free(fleet);
    buffer_free(&fleet->key_path);
}

bool are_few_hosts(const spark_lab *lab, size_t count)
{
    return count <= FEW_HOSTS && (int64_t)count <= setting_number(lab->settings, "ssh.parallel");
}

spark_status fleet_public_key(spark_lab *lab, struct buffer *key)
{
    AUTO_BUFFER(path);

    TRY(lab_state_path(lab, STATE_SSH_KEY ".pub", &path));
    TRY(file_read_text(buffer_text(&path), PUBLIC_KEY_LIMIT, key, &lab->error));
    if (key->length)
        buffer_truncate(key, strlen(text_trim(key->data)));
    return SPARK_OK;
}

void fleet_address_job(const struct fleet *fleet, const struct host *host, struct remote_job *job)
{
    job->address = host->address;
    job->port = host->port;
    job->user = host_login(host);
    job->host_key = host->host_key;
    job->proxy = host->proxy;
    job->proxy_user = host->proxy_user;
    job->needs_openssh = host->needs_openssh;
    job->credentials = &fleet->credentials;
    job->silence_ms = setting_number(fleet->lab->settings, "ssh.timeout") * 1000;
    job->limit_ms = RUN_LIMIT_MS;
    job->output_limit = OUTPUT_LIMIT;
}

void host_jobs_free(host_jobs *list)
{
    EACH (item, list)
        remote_job_clear(&item->job);
    free(list->items);
}
