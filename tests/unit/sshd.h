/* A real sshd in the sandbox, and jobs for it. */
#pragma once

#include "unit.h"

#include "remote/remote.h"
#include "sandbox.h"

#define PASSWORD "correct horse"

enum {
    PATIENT_MS = 120 * 1000, /* for what must not time out, however busy the machine */
    BRIEF_MS = 300,          /* for what must */
    MEGABYTE = 1024 * 1024,
};

struct sshd {
    pid_t process;
    int port;
};

/*
 * Enters the sandbox. Makes the host keys host_ed25519, host_ecdsa and host_rsa, and the key "user"
 * for the account "tester", whose authorized_keys file is "authorized".
 */
void sshd_prepare(void);
/* `settings` are lines of sshd_config. Unless they name a HostKey, all three are offered. */
struct sshd sshd_start(const char *settings);

/* With the ed25519 host key pinned and the key "user". Port 0 makes it a local job. */
struct remote_job job_for(int port, const char *command);
void run_jobs(struct remote_job *jobs, size_t count, int parallel, int64_t timeout_ms);
void run_job(struct remote_job *job);
void assert_exited(const struct remote_job *job, int status, const char *out);
void assert_outcome(const struct remote_job *job, enum remote_outcome outcome, const char *words);
/* Brackets a call in which libssh2 is known to leak. */
void overlook_leaks(bool overlook);

#define AUTO_JOB(name, port, command)                                                              \
    CLEANUP(remote_job_clear) struct remote_job name = job_for((port), (command))
