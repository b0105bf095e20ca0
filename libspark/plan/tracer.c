#include "plan/tracer.h"

#include <inttypes.h>

#include "backend/nfs/knfsd.h"
#include "steps/programs.h"

#define TRACER_FOLDER HOST_STATE "/tracer/"
#define SPOOL HOST_STATE "/spool"
#define UNIT "sparklab-trace.service"
#define UNIT_FILE "/etc/systemd/system/" UNIT
#define NOT_TRACED "file access is not being traced: %s"

enum {
    CHECK_SECONDS = 60,
    START_SECONDS = 630,
    SHORTEST_GAP_MS = 10000,
};

static const struct activation restart_mountd = {.activate = plan_restart_mountd};

bool tracer_is_wanted(const struct model *model, const struct server *server)
{
    EACH (export, &model->exports)
        if (export->server == server && export->audited)
            return backend_of(server)->is_in_kernel;
    return false;
}

struct wanted_tracer want_tracer(struct wanted *wanted, const struct model *model,
                                 const struct server *server)
{
    bool traces = tracer_is_wanted(model, server);
    AUTO_BUFFER(folders);
    AUTO_BUFFER(untraceable);

    EACH (export, &model->exports) {
        if (export->server != server || !export->audited)
            continue;
        if (traces)
            buffer_printf(&folders, "%s\n", export->path);
        else
            buffer_add_item(&untraceable, ", ", export->name);
    }
    want_template(wanted, HOST_FILE("tracer", TRACER_FOLDER "trace.pl"),
                  traces ? "audit/trace.pl" : NULL, NULL);
    want_template(wanted, HOST_FILE("tracer", TRACER_FOLDER "fields.pl"),
                  traces ? "audit/fields.pl" : NULL, NULL);
    want_template(wanted, HOST_FILE("tracer", TRACER_FOLDER "probes.bt"),
                  traces ? "audit/probes.bt" : NULL, NULL);
    want_file(wanted, HOST_FILE("tracer", TRACER_FOLDER "folders"), traces ? &folders : NULL);
    want_template(
        wanted, HOST_FILE("tracer", UNIT_FILE), traces ? "audit/" UNIT : NULL,
        VALUES({"spool_megabytes", setting_text(wanted->settings, "audit.spool_megabytes")},
               {"coalesce_seconds", setting_text(wanted->settings, "audit.coalesce_seconds")}));
    want_template(wanted, HOST_FILE("mountd", "/etc/nfs.conf.d/sparklab-audit.conf"),
                  backend_of(server)->is_in_kernel ? "audit/mountd.conf" : NULL, NULL);
    return (struct wanted_tracer){traces, wanted_buffer(wanted, &untraceable)};
}

/* Not every date(1) can cut the nanoseconds short. */
static int64_t fact_milliseconds(struct plan *plan)
{
    struct pieces now = plan_words(plan, fact_run(plan, 0, NULL, WORDS("date", "+%s %N")).out, " ");
    int64_t seconds = reported_number(piece_at(now, 0));

    return seconds > UINT32_MAX ? 0 : seconds * 1000 + reported_number(piece_at(now, 1)) / 1000000;
}

static void stop(struct plan *plan)
{
    (void)plan_systemctl(plan, "stop the tracer", WORDS("disable", "--quiet", "--now", UNIT));
}

/* A tracer reports its own absence when it starts. If it never will again, this does. */
static void close_spool(struct plan *plan)
{
    int64_t alive = reported_number(fact_file(plan, SPOOL "/alive").text);
    int64_t last = 0;

    if (alive < 0)
        return;

    struct files segments = fact_folder(plan, LOOK_ENTRY, SPOOL);
    int64_t now = fact_milliseconds(plan);
    EACH (segment, &segments) {
        struct pieces name = plan_columns(plan, segment->name, '.');
        if (streq(piece_at(name, 1), "log") && reported_number(name.items[0]) > last)
            last = reported_number(name.items[0]);
    }
    if (now - alive >= SHORTEST_GAP_MS)
        plan_remember(plan, plan_text(plan, SPOOL "/%010" PRId64 ".log", last + 1), 0600,
                      plan_text(plan, "#%" PRId64 " end\n%" PRId64 " gap %" PRId64 " - - %s\n", now,
                                alive, now, "the%20tracer%20was%20not%20running"));
    plan_remember(plan, SPOOL "/alive", 0600, NULL);
}

static void remove_tracer(struct plan *plan, const struct wanted *wanted)
{
    (void)plan_group(plan, "tracer", NULL);
    if (fact_file(plan, UNIT_FILE).exists && fact_has_systemd(plan)) {
        stop(plan);
        /* It writes to the spool until it ends. */
        plan_look_again(plan);
    }
    close_spool(plan);
    (void)plan_no_topic(plan, wanted, "tracer", NULL);
}

static const char *judge_check(struct plan *plan, const struct step *step, void *problem)
{
    return step->outcome == STEP_DONE ? problem
                                      : plan_text(plan, NOT_TRACED, step_output(step).err);
}

static const char *judge_start(struct plan *plan, const struct step *failure, void *data)
{
    const struct step *start = data;
    const char *why = step_output(failure).out;

    return start->outcome == STEP_DONE
               ? NULL
               : plan_text(plan, NOT_TRACED, *why ? why : step_output(start).err);
}

static void check_probes(struct plan *plan)
{
    bool has_systemd = fact_has_systemd(plan);

    /* One may run from before, and no record is better than a false one. */
    plan_fallback_begin(plan);
    if (has_systemd)
        stop(plan);
    plan_fallback_end(plan);

    struct step *step = plan_run(plan, "check the tracer", CHECK_SECONDS,
                                 WORDS("perl", TRACER_FOLDER "trace.pl", "--check"));
    step->judge = judge_check;
    step->data =
        has_systemd ? NULL : "file access cannot be traced, since systemd does not run here";
    plan_fallback_drop(plan);
}

static void start(struct plan *plan)
{
    check_probes(plan);
    (void)plan_folder(plan, SPOOL, 0700);
    /* From now on, time without probes is a gap. */
    if (!fact_file(plan, SPOOL "/alive").length)
        plan_remember(plan, SPOOL "/alive", 0600,
                      plan_text(plan, "%" PRId64 "\n", fact_milliseconds(plan)));
    plan_remove(plan, SPOOL "/failure");
    (void)plan_systemctl(plan, "reload systemd", WORDS("daemon-reload"));
    (void)plan_systemctl(plan, "enable the tracer",
                         WORDS("enable", "--quiet", "--no-reload", UNIT));

    struct step *restart = plan_systemctl(plan, "start the tracer", WORDS("restart", UNIT));
    restart->seconds = START_SECONDS;
    restart->may_fail = true;

    struct step *failure =
        plan_run(plan, "read " SPOOL "/failure", 0, WORDS("cat", SPOOL "/failure"));
    failure->judge = judge_start;
    failure->data = restart;
    plan_clear_pending(plan, "tracing");
}

void plan_tracer(struct plan *plan, const struct wanted *wanted, const struct wanted_tracer *tracer)
{
    struct file_list files = files_of_topic(plan, wanted, "tracer");

    (void)plan_topic(plan, wanted, "mountd", &restart_mountd);
    (void)plan_group(plan, "tracer", NULL);
    if (*tracer->untraceable)
        plan_note(
            plan,
            "file access to %s is not recorded: only the kernel's NFS server can be traced; `sparklab export set NAME --no-audit` ends this note",
            tracer->untraceable);

    bool changes = !files_are_right(plan, files);
    if (!tracer->traces) {
        if (changes && !plan_is_waiting(plan))
            remove_tracer(plan, wanted);
        return;
    }
    if (plan_group(plan, "packages", "bpftrace") && !fact_has_program(plan, "bpftrace") &&
        !plan_is_waiting(plan))
        (void)plan_packages(plan, WORDS("bpftrace"));
    (void)plan_group(plan, "tracer", NULL);
    if (changes) {
        plan_mark_pending(plan, "tracing", "");
        (void)plan_files(plan, files, NULL);
    } else if (pending_work(plan, "tracing") ||
               fact_run(plan, 0, NULL, WORDS("systemctl", "is-active", "--quiet", UNIT)).status) {
        plan_change(plan, UNIT " is started");
    } else {
        return;
    }
    start(plan);
}

void plan_no_tracer(struct plan *plan, const struct wanted *wanted)
{
    remove_tracer(plan, wanted);
    (void)plan_no_topic(plan, wanted, "mountd", &restart_mountd);
}
