/* Offers a host one credential after another. */
#include <stdio.h>

#include "base/key_format.h"
#include "remote/ssh.h"

enum attempt {
    ATTEMPT_PENDING,
    ATTEMPT_ACCEPTED,
    ATTEMPT_REFUSED,   /* on to the next credential */
    ATTEMPT_NONE_LEFT, /* on to the next method */
};

static enum attempt attempt_from(int result)
{
    if (result == LIBSSH2_ERROR_EAGAIN)
        return ATTEMPT_PENDING;
    return result == 0 ? ATTEMPT_ACCEPTED : ATTEMPT_REFUSED;
}

static void hint(struct login *login, const char *subject, const char *problem)
{
    if (!*login->hint)
        (void)snprintf(login->hint, sizeof(login->hint), "; %s %s", subject, problem);
}

static enum attempt offer_key(struct ssh_task *ssh, const struct user_key *key)
{
    const struct remote_job *job = ssh->task.job;
    const char *passphrase = key->encrypted ? job->credentials->passphrase : "";
    int result = libssh2_userauth_publickey_frommemory(
        ssh->session, job->user, strlen(job->user), key->public_line.data, key->public_line.length,
        buffer_text(&key->private_text), key->private_text.length, passphrase);

    /* A key is only decrypted once the host has said that it would take it. */
    if (result == LIBSSH2_ERROR_FILE || result == LIBSSH2_ERROR_KEYFILE_AUTH_FAILED ||
        (result == LIBSSH2_ERROR_PUBLICKEY_UNVERIFIED && strstr(session_error(ssh), "Callback")))
        hint(&ssh->login, key->path,
             key->encrypted ? "does not open with this passphrase"
                            : "is not a private key that libssh2 can use");
    else if (attempt_from(result) == ATTEMPT_REFUSED)
        ssh->login.offered_rsa |= key->is_rsa;
    return attempt_from(result);
}

static enum attempt try_key_file(struct ssh_task *ssh)
{
    const struct remote_credentials *credentials = ssh->task.job->credentials;
    const char *path = credentials->key_files ? credentials->key_files[ssh->login.index] : NULL;

    if (!path)
        return ATTEMPT_NONE_LEFT;

    const struct user_key *key = keyring_get(&ssh->task.context->keyring, path);
    if (!key || !key->readable)
        hint(&ssh->login, path, "cannot be read");
    else if (!strstr(buffer_text(&key->private_text), "PRIVATE KEY-----"))
        hint(&ssh->login, path, "is not a private key");
    else if (key->encrypted && is_blank(credentials->passphrase))
        hint(&ssh->login, path, "needs a passphrase");
    else
        return offer_key(ssh, key);
    return ATTEMPT_REFUSED;
}

static bool open_agent(struct ssh_task *ssh)
{
    struct login *login = &ssh->login;

    if (ssh->task.context->keyring.agent_is_silent)
        return false;
    login->agent = libssh2_agent_init(ssh->session);
    return login->agent && libssh2_agent_connect(login->agent) == 0 &&
           libssh2_agent_list_identities(login->agent) == 0;
}

static bool find_identity(struct login *login)
{
    login->identity = NULL;
    for (size_t i = 0; i <= login->index; i++)
        if (libssh2_agent_get_identity(login->agent, &login->identity, login->identity) != 0)
            return false;
    return true;
}

static enum attempt try_agent(struct ssh_task *ssh)
{
    struct login *login = &ssh->login;

    if (!ssh->task.job->credentials->use_agent)
        return ATTEMPT_NONE_LEFT;
    if (!login->agent && !open_agent(ssh)) {
        if (!is_blank(getenv("SSH_AUTH_SOCK")))
            hint(login, "the SSH agent", "does not answer");
        return ATTEMPT_NONE_LEFT;
    }
    if (!find_identity(login))
        return ATTEMPT_NONE_LEFT;
    login->offered_rsa |=
        key_blob_has_type(login->identity->blob, login->identity->blob_len, "ssh-rsa");
    return attempt_from(libssh2_agent_userauth(login->agent, ssh->task.job->user, login->identity));
}

/* The password answers the first hidden prompt only: a later one asks for something else. */
static void answer_prompts(const char *name, int name_length, const char *instruction,
                           int instruction_length, int count,
                           const LIBSSH2_USERAUTH_KBDINT_PROMPT *prompts,
                           LIBSSH2_USERAUTH_KBDINT_RESPONSE *responses, void **abstract)
{
    struct ssh_task *ssh = *abstract;

    (void)name, (void)name_length, (void)instruction, (void)instruction_length;
    for (int i = 0; i < count; i++) {
        bool wanted = !prompts[i].echo && !ssh->login.answered_prompt;
        responses[i].text = strdup(wanted ? ssh->task.job->credentials->password : "");
        responses[i].length = responses[i].text ? (unsigned)strlen(responses[i].text) : 0;
        ssh->login.answered_prompt |= wanted;
    }
}

/* One try by one method, since every wrong password counts towards locking the account. */
static enum attempt try_password(struct ssh_task *ssh)
{
    const struct remote_job *job = ssh->task.job;
    const char *password = job->credentials->password;
    unsigned user_length = (unsigned)strlen(job->user);
    struct login *login = &ssh->login;

    if (!password || login->index > 0)
        return ATTEMPT_NONE_LEFT;
    if (login->takes_password) {
        int result = libssh2_userauth_password_ex(ssh->session, job->user, user_length, password,
                                                  (unsigned)strlen(password), NULL);
        if (result == LIBSSH2_ERROR_PASSWORD_EXPIRED)
            hint(login, "the password", "has expired");
        return attempt_from(result);
    }
    if (login->takes_interactive)
        return attempt_from(libssh2_userauth_keyboard_interactive_ex(ssh->session, job->user,
                                                                     user_length, answer_prompts));
    hint(login, "the host", "takes no passwords");
    return ATTEMPT_NONE_LEFT;
}

/* Costs a round trip, so it is only done for a password. Asked first, it counts as no attempt. */
static enum ssh_progress ask_methods(struct ssh_task *ssh)
{
    const char *user = ssh->task.job->user;
    const char *methods = libssh2_userauth_list(ssh->session, user, (unsigned)strlen(user));

    if (libssh2_userauth_authenticated(ssh->session))
        return SSH_DONE;
    if (!methods && libssh2_session_last_errno(ssh->session) == LIBSSH2_ERROR_EAGAIN)
        return SSH_WAIT;
    ssh->login.asked_methods = true;
    ssh->login.takes_password = methods && strstr(methods, "password");
    ssh->login.takes_interactive = methods && strstr(methods, "keyboard-interactive");
    return SSH_CONTINUE;
}

static void give_up(struct ssh_task *ssh)
{
    bool signs_with_sha1 = !libssh2_version(0x010b00);

    if (ssh->login.offered_rsa && signs_with_sha1)
        task_finish(&ssh->task, REMOTE_LOGIN_FAILED,
                    "the login as %s was refused; RSA keys cannot work between libssh2 %s and "
                    "OpenSSH 8.8 or later: use an ed25519 or ECDSA key%s",
                    ssh->task.job->user, libssh2_version(0), ssh->login.hint);
    else
        task_finish(&ssh->task, REMOTE_LOGIN_FAILED, "the login as %s was refused%s",
                    ssh->task.job->user, ssh->login.hint);
}

static enum attempt try_next(struct ssh_task *ssh)
{
    if (ssh->login.method == LOGIN_KEY_FILES)
        return try_key_file(ssh);
    return ssh->login.method == LOGIN_AGENT ? try_agent(ssh) : try_password(ssh);
}

enum ssh_progress login_step(struct ssh_task *ssh)
{
    struct login *login = &ssh->login;

    if (login->method == LOGIN_EXHAUSTED) {
        give_up(ssh);
        return SSH_WAIT;
    }
    if (ssh->task.job->credentials->password && !login->asked_methods)
        return ask_methods(ssh);

    enum attempt attempt = try_next(ssh);
    if (attempt == ATTEMPT_PENDING)
        return SSH_WAIT;
    if (attempt == ATTEMPT_ACCEPTED) {
        login_close(login);
        return SSH_DONE;
    }
    if (attempt == ATTEMPT_NONE_LEFT) {
        login->method++;
        login->index = 0;
        return SSH_CONTINUE;
    }
    login->index++;
    /* sshd hangs up at MaxAuthTries, and an agent's many keys must not hide the right one. */
    return ssh->dismissed ? SSH_RECONNECT : SSH_CONTINUE;
}

void login_close(struct login *login)
{
    if (login->agent)
        libssh2_agent_free(TAKE(login->agent));
    login->identity = NULL;
    login->asked_methods = false;
}
