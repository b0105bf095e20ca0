#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/quote.h"
#include "remote/openssh.h"
#include "remote/ssh_config.h"

enum {
    FILE_LIMIT = 65536
};

/* Any login shell reads this alike. */
#define ON_THE_HOST                                                                                \
    "exec sh -c 'echo \"" LOGIN_MARK "$SSH_CONNECTION\" && IFS= read -r c && "                     \
    "exec sh -c \"$(printf %b \"$c\")\"'"

#define ASKPASS                                                                                    \
    "#!/bin/sh\n"                                                                                  \
    "[ \"$SSH_ASKPASS_PROMPT\" = none ] ||\n"                                                      \
    "    { printf '%s\\0' \"$1\" >\"${0%/*}/question\" && head -n 1 \"${0%/*}/answer\"; }\n"

/* Whatever a config says, this runs one command, and lends the host nothing. */
#define ONE_COMMAND                                                                                \
    " -T -a -x -oClearAllForwardings=yes -oTunnel=no -oControlPath=none -oRemoteCommand=none"      \
    " -oSessionType=default -oStdinNull=no -oForkAfterAuthentication=no -oPermitLocalCommand=no"   \
    " -oLogLevel=INFO -oNumberOfPasswordPrompts=1 -oServerAliveInterval=10"                        \
    " -oServerAliveCountMax=6"

#define NO_OTHER_HOST_KEYS                                                                         \
    " -oGlobalKnownHostsFile=/dev/null -oKnownHostsCommand=none -oVerifyHostKeyDNS=no"             \
    " -oCheckHostIP=no -oUpdateHostKeys=no -oNoHostAuthenticationForLocalhost=no"

static const char *path_of(const struct openssh_call *call, const char *name, struct buffer *path)
{
    buffer_printf(path, "%s/%s", buffer_text(&call->folder), name);
    return path->failed ? "" : path->data;
}

/* Only this process can write in it, so a person who may enter it can swap nothing. */
static spark_status make_folder(struct openssh_call *call, struct error *error)
{
    static const char *const places[] = {"/tmp", "/var/tmp", "/dev/shm"};
    const char *place = places[0];
    AUTO_BUFFER(path);
    struct statvfs about;

    for (size_t i = ARRAY_SIZE(places); i-- > 0;)
        if (statvfs(places[i], &about) == 0 && !(about.f_flag & (ST_NOEXEC | ST_RDONLY)))
            place = places[i];
    buffer_printf(&path, "%s/sparklab-ssh-XXXXXX", place);
    TRY(buffer_check(&path, error));
    if (!mkdtemp(path.data))
        return fail(error, SYSTEM_ERROR, "cannot make a folder in %s: %s", place, strerror(errno));
    buffer_add_buffer(&call->folder, &path);
    if (chmod(path.data, 0711) != 0)
        return fail(error, SYSTEM_ERROR, "cannot set up %s: %s", path.data, strerror(errno));
    return buffer_check(&call->folder, error);
}

static spark_status put(const struct openssh_call *call, const char *name, const char *text,
                        mode_t mode, struct error *error)
{
    AUTO_BUFFER(path);
    AUTO_CLOSE int file =
        open(path_of(call, name, &path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (file < 0 || write(file, text, strlen(text)) != (ssize_t)strlen(text) ||
        fchmod(file, mode) != 0)
        return fail(error, SYSTEM_ERROR, "cannot write %s: %s", buffer_text(&path),
                    strerror(errno));
    return SPARK_OK;
}

static spark_status make_pipe(const struct openssh_call *call, const char *name, uid_t owner,
                              int *end, struct error *error)
{
    AUTO_BUFFER(path);

    if (mkfifo(path_of(call, name, &path), 0600) == 0)
        *end = open(path.data, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (*end < 0 || fchown(*end, owner, (gid_t)-1) != 0)
        return fail(error, SYSTEM_ERROR, "cannot make %s: %s", buffer_text(&path), strerror(errno));
    return SPARK_OK;
}

static spark_status add_askpass(struct openssh_call *call, uid_t owner, struct error *error)
{
    TRY(put(call, "askpass", ASKPASS, 0755, error));
    TRY(make_pipe(call, "question", owner, &call->question, error));
    TRY(make_pipe(call, "answer", owner, &call->answer, error));
    buffer_printf(&call->command, "SSH_ASKPASS_REQUIRE=force SSH_ASKPASS=%s/askpass ",
                  call->folder.data);
    return SPARK_OK;
}

static void add_option(struct openssh_call *call, const char *option, const char *value)
{
    buffer_printf(&call->command, " %s", option);
    quote_shell(&call->command, value);
}

static spark_status add_host_key(struct openssh_call *call, const struct remote_job *job,
                                 struct error *error)
{
    AUTO_BUFFER(line);

    if (job->host_key)
        buffer_printf(&line, "* %s\n", job->host_key);
    TRY(buffer_check(&line, error));
    buffer_printf(&call->command, NO_OTHER_HOST_KEYS " -oUserKnownHostsFile=%s/known_hosts%s",
                  call->folder.data,
                  job->host_key
                      ? " -oStrictHostKeyChecking=yes"
                      : " -oStrictHostKeyChecking=accept-new -oPreferredAuthentications=none");
    /* By this name ssh asks for the host's password, which tells it from a jump host's. */
    add_option(call, "-oHostKeyAlias=", job->address);
    return put(call, "known_hosts", buffer_text(&line), 0644, error);
}

/* The proxy comes from a person's config, so only their shell ever reads it. */
static spark_status add_proxy(struct openssh_call *call, const struct remote_job *job,
                              struct error *error)
{
    AUTO(ssh_person, person);
    AUTO_BUFFER(proxy);
    AUTO_BUFFER(script);

    if (ssh_person_find(job->proxy_user, &person, error) != SPARK_OK)
        return fail_again(error,
                          "it is reached through the SSH config of %s, who has no account "
                          "here now; enroll it again",
                          job->proxy_user);
    proxy_expand(job->proxy, job->address, job->port, &proxy);
    ssh_person_command(&person, &script);
    buffer_add(&script, "sh -c ");
    quote_shell(&script, buffer_text(&proxy));
    buffer_printf(&script, " 2>%s/proxy-errors\n", call->folder.data);
    TRY(buffer_check(&proxy, error));
    TRY(buffer_check(&script, error));
    buffer_printf(&call->command, " '-oProxyCommand=/bin/sh %s/proxy'", call->folder.data);
    return put(call, "proxy", script.data, 0600, error);
}

static spark_status add_own_login(struct openssh_call *call, const struct remote_job *job,
                                  struct error *error)
{
    const char *const *key = job->credentials ? job->credentials->key_files : NULL;

    buffer_printf(&call->command, " -F /dev/null -oIdentityFile=none -oIdentitiesOnly=%s",
                  key ? "yes" : "no");
    for (; key && *key; key++)
        add_option(call, "-i ", *key);
    return job->proxy ? add_proxy(call, job, error) : SPARK_OK;
}

spark_status openssh_call_prepare(struct openssh_call *call, const struct remote_job *job,
                                  struct error *error)
{
    const struct ssh_person *person = job->credentials ? job->credentials->person : NULL;
    bool may_ask = job->credentials && job->credentials->ask;

    TRY(make_folder(call, error));
    if (person)
        ssh_person_command(person, &call->command);
    else
        buffer_add(&call->command, "exec /usr/bin/env SHELL=/bin/sh ");
    if (may_ask)
        TRY(add_askpass(call, person ? person->uid : geteuid(), error));
    buffer_printf(&call->command, "ssh" ONE_COMMAND " -oBatchMode=%s -p %d", may_ask ? "no" : "yes",
                  job->port);
    if (job->user)
        add_option(call, "-l ", job->user);
    if (job->host_key || !person)
        TRY(add_host_key(call, job, error));
    if (!person)
        TRY(add_own_login(call, job, error));
    add_option(call, "-- ", person && job->alias ? job->alias : job->address);
    add_option(call, "", ON_THE_HOST);
    return buffer_check(&call->command, error);
}

void openssh_command_line(const char *command, struct buffer *line)
{
    for (; *command; command++) {
        if (*command == '\n' || *command == '\\')
            buffer_add_char(line, '\\');
        buffer_add_char(line, (char)(*command == '\n' ? 'n' : *command));
    }
    buffer_add_char(line, '\n');
}

static bool get(const struct openssh_call *call, const char *name, struct buffer *text)
{
    AUTO_BUFFER(path);
    struct error ignored;

    return file_read(path_of(call, name, &path), FILE_LIMIT, text, &ignored) == SPARK_OK;
}

bool openssh_seen_key(const struct openssh_call *call, struct buffer *key)
{
    AUTO_BUFFER(line);

    return get(call, "known_hosts", &line) && known_hosts_key(buffer_text(&line), key);
}

void openssh_proxy_errors(const struct openssh_call *call, struct buffer *text)
{
    (void)get(call, "proxy-errors", text);
}

void openssh_call_free(struct openssh_call *call)
{
    close_descriptor(&call->question);
    close_descriptor(&call->answer);
    if (call->folder.length)
        (void)folder_remove(call->folder.data);
    buffer_free(&call->folder);
    buffer_free(&call->command);
}
