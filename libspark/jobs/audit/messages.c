/*
 * A name that someone typed can hold anything, even the rest of a message. So each pattern spans
 * the whole message, and takes what the daemon wrote after the name from its end.
 */
#include "jobs/audit/messages.h"

#include "base/text.h"

#define BLANKS " \t\n\v\f\r"

enum {
    MOST_PARTS = 8,
    TEXT_LIMIT = 4096,
};

/* In a pattern, these and {one|another} are its parts, which a rule names as $1 to $8. */
static const struct wildcard {
    const char *characters;
    size_t least;
    char letter;
    bool are_allowed; /* rather than all others */
} wildcards[] = {
    {"", 0, '*', false},           {"", 0, '?', false}, /* as few as will do */
    {BLANKS, 1, 's', false},       {BLANKS, 0, 'S', false}, {"0123456789", 1, 'd', true},
    {BLANKS "(:[", 1, 'n', false}, {"'", 0, 'q', false},    {":", 0, 'c', false},
    {"[", 0, 'b', false},
};

struct part {
    const char *text;
    size_t length;
};

static bool match(const char *pattern, const char *text, struct part *parts);

/* NOLINTBEGIN(misc-no-recursion): one level for each part of a pattern */
static bool match_wildcard(const char *pattern, const char *text, struct part *parts)
{
    const struct wildcard *kind = wildcards;

    while (kind->letter != *pattern)
        kind++;

    size_t most = (kind->are_allowed ? strspn : strcspn)(text, kind->characters);
    for (size_t tried = 0; kind->least + tried <= most; tried++) {
        *parts = (struct part){text, kind->letter == '?' ? tried : most - tried};
        if (match(pattern + 1, text + parts->length, parts + 1))
            return true;
    }
    return false;
}

static bool match_choice(const char *choice, const char *text, struct part *parts)
{
    for (const char *end = strchr(choice, '}'); choice <= end; choice += parts->length + 1) {
        *parts = (struct part){text, strcspn(choice, "|}")};
        if (strncmp(choice, text, parts->length) == 0 &&
            match(end + 1, text + parts->length, parts + 1))
            return true;
    }
    return false;
}

static bool match(const char *pattern, const char *text, struct part *parts)
{
    for (; *pattern; pattern++, text++) {
        if (*pattern == '%' || *pattern == '{')
            return (*pattern == '%' ? match_wildcard : match_choice)(pattern + 1, text, parts);
        if (*pattern != *text)
            return false;
    }
    return !*text;
}
/* NOLINTEND(misc-no-recursion) */

/* NULL if it is empty. */
static const char *fill(struct plan *plan, const char *form, const struct part *parts)
{
    AUTO_BUFFER(text);

    for (; form && *form; form++) {
        struct part part = *form == '$' ? parts[*++form - '1'] : (struct part){form, 1};
        buffer_add_bytes(&text, part.text, part.length);
    }
    if (text.length > TEXT_LIMIT)
        buffer_truncate(&text, TEXT_LIMIT);
    return text.length || text.failed ? plan_keep(plan, &text) : NULL;
}

struct rule {
    const char *pattern, *action, *who, *client, *path, *detail;
};

#define LEFT                                                                                       \
    "{Connection closed by|Connection reset by|Disconnected from|Disconnecting} authenticating "   \
    "user %s %s port %d"
#define NOT_ALLOWED "pam_access(%n:account): access denied for user `%*' from `%q'"

static const struct rule sshd_rules[] = {
    {"Accepted %s for %s from %s port %d ssh2", "login", "$2", "$3", NULL, "ssh $1"},
    {"Accepted %s for %s from %s port %d ssh2: %*", "login", "$2", "$3", NULL, "ssh $1 $5"},
    {"Invalid user %* from %s port %d", "login-refused", "$1", "$2", NULL, "ssh: no such user"},
    /* That attempt has had its line as "Invalid user". */
    {.pattern = "Failed %s for invalid user %*"},
    {"Failed {password|keyboard-interactive}%S for %s from %s port %d ssh2", "login-refused", "$3",
     "$4", NULL, "ssh: $1$2 failed"},
    {LEFT " [preauth]", "login-refused", "$2", "$3", NULL, "ssh: left without logging in"},
    {LEFT ":%* [preauth]", "login-refused", "$2", "$3", NULL, "ssh: left without logging in"},
    {"User %s from %s not allowed because %*", "login-refused", "$1", "$2", NULL, "ssh: $3"},
    {"User %s not allowed because %*", "login-refused", "$1", NULL, NULL, "ssh: $2"},
    {NOT_ALLOWED, "login-refused", "$2", "$3", NULL, "$1: not allowed on this host"},
    {0},
};

static const struct rule console_rules[] = {
    {NOT_ALLOWED, "login-refused", "$2", NULL, NULL, "$1: not allowed on this host"},
    {"pam_unix({login|gdm-password|lightdm|sddm|xrdp-sesman}:session): session opened for user %n%*",
     "login", "$2", NULL, NULL, "$1"},
    {"FAILED LOGIN (%d) on '%q' from '%q' FOR '%*', %q", "login-refused", "$4", NULL, NULL,
     "login: authentication failed"},
    {"FAILED LOGIN (%d) on '%q' FOR '%*', %q", "login-refused", "$3", NULL, NULL,
     "login: authentication failed"},
    {0},
};

static const struct rule memory_rules[] = {
    {"ended process %d of %c: %*", "out-of-memory", "$2", NULL, NULL, "process $1 was ended: $3"},
    {0},
};

static const struct rule mountd_rules[] = {
    {"v4.%d client {attach|detach}ed: %s from \"[%s]:%d\"", "$2", NULL, "$4", NULL, "NFS v4.$1"},
    {"v4.%d client {attach|detach}ed: %s from \"%c:%d\"", "$2", NULL, "$4", NULL, "NFS v4.$1"},
    {"failed authentication for IP %s", "mount-refused", NULL, "$1", NULL,
     "nothing is exported to it"},
    {"granted access to %* for %s", "mount", NULL, "$2", "$1", NULL},
    {"denied access to %* for %s", "mount-refused", NULL, "$2", "$1", NULL},
    {"authenticated mount request from %s:%d for %* (%*)", "mount", NULL, "$1", "$3", "NFS v3"},
    {"refused mount request from %s for %? (%*): %c", "mount-refused", NULL, "$1", "$2",
     "NFS v3: $4"},
    {"refused mount request from %s for %*: %c", "mount-refused", NULL, "$1", "$2", "NFS v3: $3"},
    {0},
};

static const struct rule ganesha_rules[] = {
    {"%b[%n] %n :%n :INFO :Access not allowed on Export_Id %d %* for client %s", "mount-refused",
     NULL, "$7", "$6", NULL},
    {0},
};

static struct logged by_rules(struct plan *plan, const struct rule *rule, const char *message)
{
    struct part parts[MOST_PARTS] = {0};

    while (rule->pattern && !match(rule->pattern, message, parts))
        rule++;
    return (struct logged){.action = fill(plan, rule->action, parts),
                           .who = fill(plan, rule->who, parts),
                           .client = fill(plan, rule->client, parts),
                           .path = fill(plan, rule->path, parts),
                           .detail = fill(plan, rule->detail, parts)};
}

static struct logged sshd_event(struct plan *plan, const struct logging_host *host,
                                const char *message)
{
    struct logged event = by_rules(plan, sshd_rules, message);
    struct part parts[MOST_PARTS];

    if (match("Accepted %s for %s from %s port %d ssh2: %s %s", message, parts) &&
        streq(event.who, host->ssh_user) && streq(parts[5].text, host->own_key))
        event.action = "manage";
    return event;
}

/* The second is in logs from before the hosts had an executor. */
static bool is_own_command(const char *command)
{
    struct part parts[MOST_PARTS];

    return match("%S/perl -e {'|}read(STDIN, $_, %d) == %d and eval; die $@{'|} sparklab-executor",
                 command, parts) ||
           match("%S/bash --norc -c {'|}LC_ALL=C; IFS= read -r -N %d script && eval %s", command,
                 parts);
}

/* sudo's caller chooses the folder, which comes before USER= and may hold one. */
static bool find_command(const char *details, struct part *parts)
{
    const char *user = strstr(details, "USER=");

    if (!user || strstr(user + 1, "USER=") || (user > details && user[-1] != ' '))
        return false;
    return match("USER=%s{ ; }COMMAND=%*", user, parts) ||
           match("USER=%s ; %? ; COMMAND=%*", user, parts);
}

static struct logged sudo_event(struct plan *plan, const struct logging_host *host,
                                const char *message)
{
    struct part parts[MOST_PARTS] = {0};

    if (!match("%s : %*", message + strspn(message, " "), parts))
        return (struct logged){0};

    /* sudo-rs leaves a space where it has no terminal to name. */
    const char *details = parts[1].text + strspn(parts[1].text, " ");
    size_t capitals = strspn(details, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    bool is_refused = !capitals || details[capitals] != '=';
    const char *first_end = strstr(details, " ; ");
    struct logged event = {.action = is_refused ? "sudo-refused" : "sudo",
                           .who = fill(plan, "$1", parts),
                           .detail = fill(plan, "$2", parts)};

    if (after_prefix(details, "(command continued) ")) {
        event.action = SUDO_CONTINUED;
    } else if (is_refused && !first_end) {
        event.action = NULL;
    } else if (find_command(details, parts)) {
        bool is_own =
            !is_refused && streq(event.who, host->ssh_user) && is_own_command(parts[2].text);
        parts[3] = (struct part){details, is_refused ? (size_t)(first_end - details) : 0};
        event.action = is_own ? "manage" : event.action;
        event.detail =
            is_own ? "sudo" : fill(plan, is_refused ? "$4; as $1: $3" : "as $1: $3", parts);
    }
    return event;
}

/* On its way to an export, a client passes through the folders above it and sees nothing else. */
static bool is_only_above_exports(struct pieces exported, const char *path)
{
    bool is_above = false;

    for (size_t i = 0; i < exported.count; i++) {
        const char *rest = after_prefix(exported.items[i], path);
        if (rest && strchr(BLANKS, *rest))
            return false;
        is_above |= rest && (*rest == '/' || rest[-1] == '/');
    }
    return is_above;
}

static struct logged mountd_event(struct plan *plan, const struct logging_host *host,
                                  const char *message)
{
    struct logged event = by_rules(plan, mountd_rules, message);

    if (!event.action || event.detail)
        return event;
    if (streq(event.action, "mount") && event.path &&
        is_only_above_exports(host->exported, event.path))
        return (struct logged){0};

    /* mountd names the client by all the rules that match it. Those of sparklab are addresses. */
    for (const char **rule = plan_words(plan, event.client, ",").items; *rule; rule++) {
        if (!(*rule)[strspn(*rule, strchr(*rule, ':') ? "0123456789abcdef:." : "0123456789.")]) {
            event.client = *rule;
            break;
        }
    }
    return event;
}

struct logged message_event(struct plan *plan, const struct logging_host *host, const char *program,
                            const char *message)
{
    if (host->has_mounts && streq(program, MOUNT_PROGRAM))
        return mountd_event(plan, host, message);
    if (!host->has_logins || !is_one_of(program, LOGIN_PROGRAMS))
        return (struct logged){0};
    if (after_prefix(program, "sshd"))
        return sshd_event(plan, host, message);
    if (streq(program, "sparklab-memory"))
        return by_rules(plan, memory_rules, message);
    return streq(program, "sudo") ? sudo_event(plan, host, message)
                                  : by_rules(plan, console_rules, message);
}

struct logged ganesha_event(struct plan *plan, const char *line)
{
    return by_rules(plan, ganesha_rules, line);
}

int64_t syslog_event(struct plan *plan, const struct logging_host *host, const char *line,
                     struct logged *event)
{
    struct part parts[MOST_PARTS], repeat[MOST_PARTS];
    char program[32] = "";
    int64_t times = 1;

    if ((!match(" %s %n[%d]: %*", line, parts) && !match(" %s %n{:} %*", line, parts)) ||
        parts[1].length >= sizeof(program))
        return 0;
    memcpy(program, parts[1].text, parts[1].length);

    const char *message = parts[3].text;
    if (match("message repeated %d times: [ %*]", message, repeat) && repeat[0].length <= 4) {
        times = strtoll(repeat[0].text, NULL, 10);
        message = plan_text(plan, "%.*s", (int)repeat[1].length, repeat[1].text);
    }
    *event = message_event(plan, host, program, message);
    return event->action ? times : 0;
}
