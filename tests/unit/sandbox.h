/* A private network, /run and files of /etc for one test program, so that it can run real servers.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* In memory, and the working directory from sandbox_enter() on. */
#define SANDBOX "/run/sandbox"

/* Needs root. Only loopback exists afterwards. */
void sandbox_enter(void);
void sandbox_replace(const char *path, const char *content);
void write_file(const char *path, const char *content);
/* The first line of a file, for the caller to free. */
char *read_line(const char *path);

/* Runs a shell command, which must succeed. */
void shell(const char *format, ...) PRINTF(1);
/* Starts a shell command that ends with the test program at the latest. */
pid_t start_process(const char *format, ...) PRINTF(1);
/* fork(), with the same promise. */
pid_t start_child(void);
void stop_process(pid_t process);

/* Listens on 127.0.0.1. Port 0 picks a free one, and is replaced by it. */
int listen_on(int *port);
int free_port(void);
void wait_for_port(int port);
/* Pauses briefly between two looks at a condition, and fails the test after too many. */
void keep_waiting(int *looks, const char *what);
