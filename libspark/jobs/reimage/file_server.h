/* The HTTP server that hands each node its own installer, image and seed, while a command runs. */
#pragma once

#include "base/address.h"

/* What one node may fetch. The server keeps copies. */
struct node_files {
    const char *address; /* the only one that it is served to */
    const char *entry; /* GRUB's file for the node: nothing is served unless it is, or was, armed */
    const char *folder; /* with the seed; the server leaves its marks there */
    const char *kernel, *initrd, *image;
};

struct file_server;

/* Takes the port, and answers nobody yet. An empty address stands for all of this machine's. */
spark_status file_server_open(const char *address, int port, struct file_server **server,
                              struct error *error);
spark_status file_server_add(struct file_server *server, const struct node_files *files,
                             struct error *error);
/* Serves from a thread of its own, which shares nothing with the caller but files. */
spark_status file_server_start(struct file_server *server, struct error *error);
void file_server_close(struct file_server *server);

/* What the installer can report. Ended by an entry without a word. */
extern const struct installer_report {
    const char *word;
    bool is_failure;
    const char *text;
} installer_reports[];
