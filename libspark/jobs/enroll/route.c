/* Finds the way to each host: the options count first, then the records, then the SSH config. */
#include <strings.h>

#include "base/names.h"
#include "base/options.h"
#include "base/text.h"
#include "jobs/enroll/login.h"
#include "remote/ssh_config.h"

/* What the config says of such a name, it says of any host. */
#define ANY_HOST "sparklab.invalid"

void ssh_route_free(struct ssh_route *route)
{
    remote_job_clear(&route->by_address);
    remote_job_clear(&route->by_name);
    remote_job_clear(&route->known_keys);
    strings_free(&route->config);
    buffer_free(&route->proxy);
    buffer_free(&route->proxy_user);
    buffer_free(&route->locked_key);
}

static spark_status take_options(const struct first_login *login, struct host *host)
{
    const char *port = option_text(login->options, "ssh-port");
    struct error *error = &login->lab->error;
    int64_t number = host->port;

    if (port)
        TRY(parse_number("port", port, 1, UINT16_MAX, &number, error));
    host->port = (int)number;

    const char *account = option_or(login->options, "ssh-user", host->ssh_user);
    /* An account that is to be trusted from now on must show that it has root. */
    host->has_own_account &= streq(account, host->ssh_user);
    host->ssh_user = account;
    host->needs_openssh = false;
    if (option_flag(login->options, "new-host-key") || option_flag(login->options, "reinstalled"))
        host->host_key = NULL;
    return host->ssh_user ? check_account_name(host->ssh_user, error) : SPARK_OK;
}

static spark_status ask_config(const struct first_login *login, const struct host *host,
                               const char *destination, struct remote_job *job)
{
    ssh_config_command(&login->person, destination, host->ssh_user, host->port, &job->command);
    return first_login_run_here(login, job);
}

static spark_status read_config(const struct first_login *login, const struct remote_job *job,
                                strings *config)
{
    bool worked = job->outcome == REMOTE_EXITED && job->exit_status == 0;

    return strings_split(config, worked ? buffer_text(&job->out) : "", "\n", &login->lab->error);
}

static const char *given_address(const struct host *host)
{
    return host->alias ? host->alias : host->address;
}

/* The config may know the host by its address, or by its name if that leads to the same place. */
static spark_status choose_destination(const struct first_login *login,
                                       struct enrollment *enrollment)
{
    struct ssh_route *route = &enrollment->route;
    struct host *host = &enrollment->host;
    AUTO_STRINGS(named);

    TRY(read_config(login, &route->by_address, &route->config));
    TRY(read_config(login, &route->by_name, &named));

    const char *address = ssh_config_value(&route->config, "hostname");
    if (!*address)
        return SPARK_OK;
    if (strcasecmp(address, given_address(host)) != 0) {
        route->destination = given_address(host);
        host->address = address;
    } else if (strcasecmp(ssh_config_value(&named, "hostname"), host->address) == 0) {
        strings_free(&route->config);
        route->config = named;
        named = (strings){0};
        route->destination = host->name;
    }
    return SPARK_OK;
}

/* sparklab's setting comes after what the config says of this host, but before its defaults. */
static const char *choose(const struct ssh_route *route, const strings *defaults, const char *name,
                          const char *setting, const char *unset)
{
    const char *value = ssh_config_value(&route->config, name);
    bool is_own = !streq(value, ssh_config_value(defaults, name));

    return *value && (is_own || streq(setting, unset)) ? value : setting;
}

/* A recorded proxy stays, unless it was this person's, or its account is gone. */
static spark_status choose_proxy(const struct first_login *login, struct enrollment *enrollment)
{
    struct ssh_route *route = &enrollment->route;
    struct host *host = &enrollment->host;
    struct error *error = &login->lab->error;
    AUTO(ssh_person, former);
    struct error ignored;

    TRY(proxy_of(&route->config, route->destination ? route->destination : host->address,
                 host->port, host->ssh_user, &route->proxy, error));
    buffer_add_buffer(&route->proxy_user, &login->person.login);
    if (route->proxy.length) {
        host->proxy = route->proxy.data;
        host->proxy_user = route->proxy_user.data;
    } else if (host->proxy && route->config.count &&
               (streq(host->proxy_user, route->proxy_user.data) ||
                ssh_person_find(host->proxy_user, &former, &ignored) != SPARK_OK)) {
        host->proxy = host->proxy_user = NULL;
    }
    return buffer_check(&route->proxy_user, error);
}

static spark_status take_config(const struct first_login *login, struct enrollment *enrollment,
                                const strings *defaults)
{
    spark_lab *lab = login->lab;
    const struct ssh_route *route = &enrollment->route;
    struct host *host = &enrollment->host;
    int64_t port = host->port;

    TRY(choose_destination(login, enrollment));
    TRY(check_host_address(host->address, &lab->error));
    if (!port)
        TRY(parse_number("port",
                         choose(route, defaults, "port", lab_setting(lab, "ssh.port"), "22"), 1,
                         UINT16_MAX, &port, &lab->error));
    host->port = (int)port;
    if (!host->ssh_user)
        host->ssh_user = choose(route, defaults, "user", lab_setting(lab, "ssh.user"), "");
    buffer_add(&enrollment->ssh_user,
               *host->ssh_user ? host->ssh_user : buffer_text(&login->person.login));
    TRY(buffer_check(&enrollment->ssh_user, &lab->error));
    host->ssh_user = enrollment->ssh_user.data;
    TRY(check_account_name(host->ssh_user, &lab->error));
    return choose_proxy(login, enrollment);
}

static spark_status ask_configs(struct first_login *login, struct remote_job *any_host)
{
    /* A job that brings a node back has no options, and nobody at the keyboard. */
    if (!login->options && login->list->items->host.ssh_user)
        return SPARK_OK;
    TRY(ask_config(login, &(struct host){0}, ANY_HOST, any_host));
    EACH (enrollment, login->list) {
        const struct host *host = &enrollment->host;
        TRY(ask_config(login, host, given_address(host), &enrollment->route.by_address));
        TRY(ask_config(login, host, host->name, &enrollment->route.by_name));
    }
    TRY(first_login_wait(login));
    if (any_host->outcome == REMOTE_EXITED && any_host->exit_status == 0)
        return SPARK_OK;
    lab_warn(login->lab, "the SSH config of %s is not used: %.*s",
             buffer_text(&login->person.login), (int)strcspn(buffer_text(&any_host->err), "\r\n"),
             buffer_text(&any_host->err));
    login->with_questions.person = NULL;
    return SPARK_OK;
}

spark_status find_routes(struct first_login *login)
{
    spark_lab *lab = login->lab;
    CLEANUP(remote_job_clear) struct remote_job any_host = {0};
    AUTO_STRINGS(defaults);

    /* Only a server can be this machine, and servers are enrolled one at a time. */
    if (!login->list->count || !login->list->items->host.address)
        return SPARK_OK;
    EACH (enrollment, login->list)
        TRY(take_options(login, &enrollment->host));
    TRY(ask_configs(login, &any_host));
    TRY(read_config(login, &any_host, &defaults));
    EACH (enrollment, login->list)
        if (take_config(login, enrollment, &defaults) != SPARK_OK)
            return fail_again(&lab->error, "%s, by the SSH config of %s: %s", enrollment->host.name,
                              buffer_text(&login->person.login), lab->error.message);
    return open_jump_hosts(login);
}
