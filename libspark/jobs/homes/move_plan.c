/*
 * The folder for the work holds:
 *
 *   copy      the new copy, until it is placed
 *   placed    where it was placed; until the records follow, it is still only a copy
 *   sealed    on the old server: the original's path, written when the last copying began
 *   retired   the original, on its way out
 */
#include "jobs/homes/move_plan.h"

#include <inttypes.h>

#include "jobs/homes/home_steps.h"
#include "plan/authorized_keys.h"
#include "plan/folders.h"
#include "policy/hosts.h"

#define IN_THE_WAY "%s exists already; move it away first"

static bool begin(struct plan *plan, const struct move_task *task, struct home_place *place)
{
    return plan_group(plan, "move", NULL) && find_home(plan, task->here, task->user, "move", place);
}

static const char *secrets_of(struct plan *plan, const struct move_task *task)
{
    return plan_text(plan, HOST_STATE "/move.%" PRId64, task->user->uid);
}

static const char *secret(struct plan *plan, const struct move_task *task, const char *name)
{
    return plan_text(plan, "%s/%s", secrets_of(plan, task), name);
}

/* This server's end of the copying. */
static const char *own_end(struct plan *plan, const struct move_task *task,
                           const struct home_place *place)
{
    return task->here == task->from ? place->home : in_work(plan, place, "copy");
}

static void write_mark(struct plan *plan, const struct home_place *place, const char *name)
{
    plan_write(plan, in_work(plan, place, name), place->home);
    (void)plan_slow(plan, "write in", place->work, WORDS("sync", "--", place->work));
}

static void clear_placed(struct plan *plan, const struct home_place *place)
{
    (void)plan_slow(plan, "clear", place->work,
                    WORDS("rm", "-f", "--", in_work(plan, place, "placed")));
}

/* The login may have changed since. False until there is nothing to take back. */
static bool take_back_placed(struct plan *plan, const struct move_task *task,
                             const struct home_place *place)
{
    const char *copy = in_work(plan, place, "copy");
    struct file mark = fact_file(plan, in_work(plan, place, "placed"));
    bool has_copy = fact_exists(plan, copy);

    if (!mark.exists)
        return has_facts(plan);
    if (!plan_group(plan, "take-back", NULL))
        return false;
    if (!has_copy && is_locked(fact_path(plan, LOOK_ENTRY, mark.text), task->user->uid))
        plan_move_home(plan, place, mark.text, copy);
    clear_placed(plan, place);
    plan_look_again(plan);
    return false;
}

static void prepare(struct plan *plan, const struct move_task *task, const struct home_place *place)
{
    const char *copy = in_work(plan, place, "copy"), *key = secret(plan, task, "key");

    (void)plan_slow(plan, "create", place->work,
                    WORDS("install", "-d", "-m", "700", "--", place->work, secrets_of(plan, task)));
    if (task->here == task->from) {
        if (!S_ISDIR(place->entry.mode))
            (void)plan_refuse(plan, "there is no folder %s", place->home);
        clear_placed(plan, place);
    } else if (fact_exists(plan, in_work(plan, place, "sealed"))) {
        (void)plan_refuse(
            plan,
            "the move away from here is unfinished: run this with the other server's name first");
    } else if (place->entry.exists) {
        (void)plan_refuse(plan, IN_THE_WAY, place->home);
    } else {
        (void)plan_slow(plan, "create", copy, WORDS("mkdir", "-p", "-m", "700", "--", copy));
        plan_become_home(plan, place, copy, task->user->uid);
    }
    if (task->here == task->caller && !fact_file(plan, secret(plan, task, "key.pub")).length) {
        (void)plan_slow(plan, "make", "a key", WORDS("rm", "-f", "--", key));
        (void)plan_slow(plan, "make", "a key",
                        WORDS("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key));
    }
    plan_look_again(plan);
}

static void measure(struct plan *plan, struct move_task *task, const struct home_place *place)
{
    struct room *room = task->here == task->from ? &task->source : &task->target;
    struct output used =
        fact_run(plan, HOME_SECONDS, NULL, WORDS("du", "-sxB1", "--", own_end(plan, task, place)));
    int64_t size;

    fact_space(plan, place->filesystem, place->homes, &size, &room->free);
    room->used = reported_number(piece_at(plan_words(plan, used.out, "\t"), 0));
    room->used = room->used < 0 ? 0 : room->used;
    if (!size)
        (void)plan_refuse(plan, "it did not tell its room");
    if (task->here != task->caller)
        return;

    struct pieces key =
        plan_words(plan, fact_file(plan, secret(plan, task, "key.pub")).text, " \n");
    buffer_truncate(&task->caller_key, 0);
    buffer_printf(&task->caller_key, "%s %s", piece_at(key, 0), piece_at(key, 1));
}

void plan_move_prepare(struct plan *plan, void *data)
{
    struct move_task *task = data;
    bool has_rsync = fact_has_program(plan, "rsync");
    struct home_place place;

    if (!begin(plan, task, &place))
        return;
    if (!has_rsync)
        (void)plan_refuse(plan, "it lacks rsync; `sparklab server enroll` installs it");
    else if (plan_has_acted(plan, "move"))
        measure(plan, task, &place);
    else if (task->here == task->from || take_back_placed(plan, task, &place))
        prepare(plan, task, &place);
}

static const char *key_comment(struct plan *plan, const struct move_task *task)
{
    return plan_text(plan, "sparklab-move-%" PRId64, task->user->uid);
}

static const char *daemon_settings(struct plan *plan, const char *folder, bool is_read_only)
{
    AUTO_BUFFER(text);

    buffer_add(&text, "[home]\npath = ");
    for (; *folder; folder++)
        buffer_printf(&text, "%c%s", *folder, *folder == '%' ? "%" : "");
    buffer_printf(&text,
                  "\nread only = %s\nuse chroot = yes\nuid = 0\ngid = 0\nnumeric ids = yes\n"
                  "munge symlinks = no\nreverse lookup = no\n",
                  is_read_only ? "yes" : "no");
    return plan_keep(plan, &text);
}

void plan_move_admit(struct plan *plan, void *data)
{
    const struct move_task *task = data;
    const struct host *host = &task->here->host;
    const char *settings = secret(plan, task, "rsyncd.conf");
    struct home_place place;

    if (!begin(plan, task, &place))
        return;
    if (!host->address) {
        (void)plan_refuse(plan, "it has no address, at which the other server could reach it");
        return;
    }

    struct authorized_keys keys = fact_authorized_keys(plan, host_login(host));
    plan_write(plan, settings,
               daemon_settings(plan, own_end(plan, task, &place), task->here == task->from));
    plan_unauthorize(plan, &keys, key_comment(plan, task));
    plan_authorize(plan, &keys,
                   plan_text(plan,
                             "restrict,command=\"%srsync --server --daemon --config=%s .\" %s %s",
                             streq(host_login(host), "root") ? "" : "sudo -n ", settings,
                             buffer_text(&task->caller_key), key_comment(plan, task)));
}

static void describe_peer(struct plan *plan, const struct move_task *task)
{
    const struct host *peer = &task->listener->host;
    const char *known_hosts = secret(plan, task, "known_hosts");

    plan_write(plan, known_hosts, plan_text(plan, "peer %s\n", peer->host_key));
    plan_write(plan, secret(plan, task, "ssh_config"),
               plan_text(plan,
                         "HostName %s\nPort %d\nUser %s\nHostKeyAlias peer\nBatchMode yes\n"
                         "IdentityFile %s\nIdentitiesOnly yes\nUserKnownHostsFile %s\n"
                         "GlobalKnownHostsFile /dev/null\nStrictHostKeyChecking yes\n"
                         "UpdateHostKeys no\nConnectTimeout 20\nServerAliveInterval 15\n"
                         "LogLevel ERROR\n",
                         task->via ? task->via : peer->address, peer->port, host_login(peer),
                         secret(plan, task, "key"), known_hosts));
}

/*
 * `how` is one word of options. Only the ends of its lists come back. The lock makes it wait for an
 * rsync that has outlived its executor, and could put old bytes into the verified copy.
 */
static const char *const *rsync(struct plan *plan, const struct move_task *task,
                                const struct home_place *place, const char *how)
{
    const char *own = plan_text(plan, "%s/", own_end(plan, task, place)), *peer = "peer::home/";
    bool sends = task->here == task->from;
    const char *const words[] = {"bash",
                                 "--norc",
                                 "-o",
                                 "pipefail",
                                 "-c",
                                 "\"$@\" 2> >(tail -n 3 >&2) | tail -n 3",
                                 "bash",
                                 "flock",
                                 secrets_of(plan, task),
                                 "rsync",
                                 how,
                                 "-HAXS",
                                 "--numeric-ids",
                                 "--modify-window=-1",
                                 "--delete",
                                 "--filter=-x system.*",
                                 "--filter=-x trusted.SGI_*",
                                 "-e",
                                 plan_text(plan, "ssh -F %s", secret(plan, task, "ssh_config")),
                                 "--",
                                 sends ? own : peer,
                                 sends ? peer : own};
    const char **kept = plan_allocate(plan, ARRAY_SIZE(words), sizeof(*words));
    static const char *const none[] = {"false", NULL};

    return kept ? memcpy(kept, words, sizeof(words)) : none;
}

/* The owner is still at work, so files may vanish (24) or change as they are read (23). */
static const char *judge_first_copy(struct plan *plan, const struct step *step, void *data)
{
    struct output output = step_output(step);

    (void)data;
    if (!output.status || output.status == 23 || output.status == 24)
        return NULL;
    return plan_text(plan, "cannot copy: %s", output.err);
}

void plan_move_copy(struct plan *plan, void *data)
{
    struct home_place place;

    if (!begin(plan, data, &place))
        return;
    describe_peer(plan, data);

    struct step *step = plan_step(plan, "copy", "run_ask", WORDS(""));
    step_add_words(plan, step, rsync(plan, data, &place, "-a"));
    step->seconds = HOME_SECONDS;
    step->judge = judge_first_copy;
}

void plan_move_mark_original(struct plan *plan, void *data)
{
    const struct move_task *task = data;
    struct home_place place;

    if (!begin(plan, task, &place))
        return;
    if (!is_locked(place.entry, task->user->uid))
        (void)plan_refuse(plan, "%s is not locked", place.home);
    write_mark(plan, &place, "sealed");
}

/* A difference that size and time did not show is mended once. */
void plan_move_finish(struct plan *plan, void *data)
{
    struct home_place place;
    bool is_mending = plan_has_acted(plan, "move");

    if (plan_has_failed(plan, "mend", NULL) || !begin(plan, data, &place))
        return;
    if (is_mending) {
        struct output left = fact_run(plan, HOME_SECONDS, NULL, rsync(plan, data, &place, "-acni"));
        if (!has_facts(plan) || (!left.status && !*left.out))
            return;
        if (plan_has_acted(plan, "mend")) {
            (void)plan_refuse(plan, "the copy differs from the original: %s",
                              left.status ? left.err : left.out);
            return;
        }
        (void)plan_group(plan, "mend", NULL);
    }
    (void)plan_run(plan, "copy", HOME_SECONDS,
                   rsync(plan, data, &place, is_mending ? "-ac" : "-a"));
    plan_look_again(plan);
}

void plan_move_place(struct plan *plan, void *data)
{
    const struct move_task *task = data;
    struct home_place place;

    if (!begin(plan, task, &place))
        return;

    const char *copy = in_work(plan, &place, "copy");
    if (!is_locked(fact_path(plan, LOOK_ENTRY, copy), task->user->uid))
        (void)plan_refuse(plan, "the copy is not whole");
    else if (place.entry.exists)
        (void)plan_refuse(plan, IN_THE_WAY, place.home);
    (void)plan_slow(plan, "flush", "the copy", WORDS("sync", "-f", "--", copy));
    write_mark(plan, &place, "placed");
    plan_move_home(plan, &place, copy, place.home);
    (void)plan_slow(plan, "flush", place.homes, WORDS("sync", "--", place.homes));
}

/* The marks share the home's filesystem, so they are gone if that was lost or replaced. */
void plan_move_vouch(struct plan *plan, void *data)
{
    struct move_task *task = data;
    struct home_place place;

    task->is_placed = begin(plan, task, &place) && S_ISDIR(place.entry.mode) &&
                      fact_exists(plan, in_work(plan, &place, "placed"));
}

static void tidy(struct plan *plan, const struct move_task *task, const struct home_place *place)
{
    if (task->here->host.address) {
        struct authorized_keys keys = fact_authorized_keys(plan, host_login(&task->here->host));
        plan_unauthorize(plan, &keys, key_comment(plan, task));
    }
    plan_remove_work(plan, place);
    plan_remove_tree(plan, secrets_of(plan, task));
}

static void retire_original(struct plan *plan, const struct move_task *task,
                            const struct home_place *place)
{
    const char *mark = in_work(plan, place, "sealed"), *path = fact_file(plan, mark).text;
    struct file original = *path ? fact_path(plan, LOOK_ENTRY, path) : (struct file){0};

    if (!original.exists)
        return;
    if (!task->is_placed)
        (void)plan_refuse(
            plan, "the other server no longer has the copy that it was given, so %s is kept", path);
    else if (!is_locked(original, task->user->uid) || change_since(plan, path, mark))
        (void)plan_refuse(
            plan,
            "%s has changed since it was copied, so it is kept: save what is needed, remove it, and run this again",
            path);
    plan_move_home(plan, place, path, in_work(plan, place, "retired"));
    /* The mounts in it have moved along. */
    plan_look_again(plan);
}

void plan_move_clear(struct plan *plan, void *data)
{
    struct home_place place;

    if (!begin(plan, data, &place) || !take_back_placed(plan, data, &place))
        return;
    retire_original(plan, data, &place);
    tidy(plan, data, &place);
}

/* This removes only what the move has added. */
void plan_move_tidy(struct plan *plan, void *data)
{
    struct home_place place;

    if (begin(plan, data, &place))
        tidy(plan, data, &place);
}
