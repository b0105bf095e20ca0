/* What the messages of sshd, login, sudo, mountd and Ganesha mean. */
#pragma once

#include "steps/plan.h"

/* An event as a host tells it. NULL is what it does not say; without an action, there is none. */
struct logged {
    int64_t time;
    const char *action;
    const char *who; /* for a gap, the time at which it ends */
    const char *client, *path, *detail;
};

/* What the meaning depends on. */
struct logging_host {
    bool has_logins, has_mounts;
    const char *ssh_user, *own_key; /* sparklab's, the second as its fingerprint */
    struct pieces exported;         /* the lines of the kernel server's etab */
};

#define LOGIN_PROGRAMS                                                                             \
    "sshd|sshd-session|sshd-auth|sudo|login|gdm-password|gdm-password]|lightdm|sddm-helper|"       \
    "xrdp-sesman|sparklab-memory"
#define MOUNT_PROGRAM "rpc.mountd"
/* The action of the rest of a message that sudo has split. It is that of its beginning. */
#define SUDO_CONTINUED "continued"

/* All texts are the plan's. */
struct logged message_event(struct plan *plan, const struct logging_host *host, const char *program,
                            const char *message);
struct logged ganesha_event(struct plan *plan, const char *line);
/* Takes a line of syslog from after its time. Gives how often the event has happened. */
int64_t syslog_event(struct plan *plan, const struct logging_host *host, const char *line,
                     struct logged *event);
