/* What a person's SSH config and known hosts say of a host, as OpenSSH's own programs tell it. */
#pragma once

#include "remote/person.h"

/* Appends a shell command that prints the settings. `user` may be NULL, and `port` 0. */
void ssh_config_command(const struct ssh_person *person, const char *destination, const char *user,
                        int port, struct buffer *command);
/* One value from the lines that it printed, by its name in lower case; "" if there is none. */
const char *ssh_config_value(const strings *lines, const char *name);

/* Appends a shell command that prints the host's lines in the known_hosts files. */
spark_status known_hosts_command(const struct ssh_person *person, const strings *config,
                                 struct buffer *command, struct error *error);
/* Appends "TYPE BASE64" of such a line. False for a comment, or a line with an @marker. */
bool known_hosts_key(const char *line, struct buffer *key);

/* The last jump host before a host. */
struct jump {
    struct buffer text;         /* holds the rest */
    const char *earlier;        /* the jump hosts before it, or NULL */
    const char *user, *address; /* NULL where the config decides; and if there is no jump host */
    int port;                   /* or 0 */
};

void jump_free(struct jump *jump);
spark_status jump_read(const strings *config, struct jump *jump, struct error *error);
/* Appends the path, from the person's home, of the key that only forwards to this port. */
void jump_key_path(const struct jump *jump, int port, struct buffer *path);

/*
 * Appends a ProxyCommand that takes the config's way to the host, but asks neither the person nor
 * their agent; nothing if the way is direct. %h and %p stay in it. %r is the person's account,
 * since a jump host does not have sparklab's.
 */
spark_status proxy_of(const strings *config, const char *destination, int port, const char *user,
                      struct buffer *proxy, struct error *error);
void proxy_expand(const char *proxy, const char *address, int port, struct buffer *command);
