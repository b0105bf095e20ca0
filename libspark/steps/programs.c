#include "steps/programs.h"

#include "steps/files.h"

enum {
    /* systemd has limits of its own. */
    SYSTEMCTL_SECONDS = 120,
    APT_SECONDS = 2700,
    RESIDENT_SECONDS = 30,
};

struct step *plan_run_on(struct plan *plan, const char *what, int64_t seconds, const void *input,
                         size_t length, const char *const *command)
{
    struct step *step = plan_step(plan, what, "run_program", NULL);

    step_add_content(plan, step, input, length);
    step_add_words(plan, step, command);
    step->seconds = seconds;
    return step;
}

struct step *plan_run(struct plan *plan, const char *what, int64_t seconds,
                      const char *const *command)
{
    return plan_run_on(plan, what, seconds, "", 0, command);
}

struct step *plan_systemctl(struct plan *plan, const char *what, const char *const *arguments)
{
    struct step *step = plan_run(plan, what, SYSTEMCTL_SECONDS, WORDS("systemctl"));

    step_add_words(plan, step, arguments);
    return step;
}

void plan_restart(struct plan *plan, const char *unit)
{
    if (!fact_has_systemd(plan)) {
        plan_note(plan,
                  "no service manager runs, so the files for %s take effect at its next start",
                  unit);
        return;
    }
    (void)plan_systemctl(plan, plan_text(plan, "enable %s", unit),
                         WORDS("enable", "--quiet", "--no-reload", unit));
    (void)plan_systemctl(plan, plan_text(plan, "restart %s", unit), WORDS("restart", unit));
}

static void install(struct plan *plan, const char *packages)
{
    /*
     * apt waits for only one of its locks, and a first boot holds them for minutes. The lists are
     * only fetched anew if the first try fails.
     */
    static const char script[] =
        "waited=0\n"
        "patiently() {\n"
        "    until said=$(\"$@\" 2>&1); do\n"
        "        case $said in *'Could not get lock'*)\n"
        "            [ $((waited += 1)) -lt 900 ] && sleep 1 && continue\n"
        "        esac\n"
        "        printf '%s\\n' \"$said\"\n"
        "        return 1\n"
        "    done\n"
        "}\n"
        "patiently \"$@\" || { patiently apt-get update -q; patiently \"$@\"; }";
    struct step *step = plan_run(plan, plan_text(plan, "install %s", packages), APT_SECONDS,
                                 WORDS("env", "DEBIAN_FRONTEND=noninteractive", "sh", "-c", script,
                                       "sh", "apt-get", "install", "-qy", "--no-install-recommends",
                                       "--no-remove", "-o", "Dpkg::Options::=--force-confold"));

    step_add_words(plan, step, plan_words(plan, packages, " ").items);
}

bool plan_packages(struct plan *plan, const char *const *packages)
{
    AUTO_BUFFER(query);
    AUTO_BUFFER(missing);

    buffer_add(&query, "dpkg-query|-W|-f|\\n${Package} ${db:Status-Status}\\n");
    for (const char *const *package = packages; *package; package++)
        buffer_printf(&query, "|%s", *package);

    bool may_install = !planned_file(plan, HOST_STATE "/no-install").exists;
    struct output listed =
        fact_run(plan, 0, NULL, plan_words(plan, plan_keep(plan, &query), "|").items);
    for (; *packages; packages++)
        if (!strstr(listed.out, plan_text(plan, "\n%s installed\n", *packages)))
            buffer_add_item(&missing, " ", *packages);
    if (!listed.is_known || !missing.length)
        return plan_is_sound(plan);
    if (!may_install) {
        plan_note(plan, "these packages are missing, and were not installed: %s",
                  plan_keep(plan, &missing));
        return false;
    }
    plan_change(plan, "installs %s", plan_keep(plan, &missing));
    install(plan, plan_keep(plan, &missing));
    plan_look_again(plan);
    return plan_is_sound(plan);
}

struct output fact_run_once(struct plan *plan, const char *name, const char *basis, int64_t seconds,
                            const char *const *command)
{
    const char *path = plan_text(plan, HOST_STATE "/checked/%s", name);
    struct file kept = planned_file(plan, path);
    char digest[DIGEST_TEXT_SIZE] = "";
    AUTO_BUFFER(text);

    if (plan_is_waiting(plan))
        return (struct output){.status = -1, .out = "", .err = ""};
    buffer_add(&text, basis);
    PLAN_TRY(plan, digest_buffer(&text, digest, plan->error));

    const char *answer = after_prefix(kept.text, digest);
    if (answer)
        return (struct output){true, 0, answer, "", strlen(answer)};

    struct output output = fact_run(plan, seconds, NULL, command);
    if (output.is_known && !output.status)
        plan_remember(plan, path, 0600, plan_text(plan, "%s%s", digest, output.out));
    return output;
}

static const char *lock_of(struct plan *plan, const struct resident *resident)
{
    return plan_text(plan, "%s/running", resident->folder);
}

bool fact_is_running(struct plan *plan, const struct resident *resident)
{
    const fields *answer = plan_fact(plan, plan_text(plan, "look for %s", resident->name), 0,
                                     "folder_lock", WORDS(lock_of(plan, resident)));

    return answer && streq(field_at(answer, 0), "held");
}

static void await_lock(struct plan *plan, const struct resident *resident, const char *what,
                       const char *state)
{
    struct step *step =
        plan_step(plan, what, "folder_expect_lock", WORDS(lock_of(plan, resident), state));

    step->is_repeated = true;
    step->seconds = RESIDENT_SECONDS;
}

void plan_start(struct plan *plan, const struct resident *resident, const char *otherwise)
{
    plan_change(plan, "it is started");
    if (fact_has_systemd(plan)) {
        (void)plan_systemctl(plan, "reload systemd", WORDS("daemon-reload"));
        plan_restart(plan, resident->unit);
    } else {
        (void)plan_step(plan, plan_text(plan, "start %s", resident->name), "run_detached",
                        WORDS("perl", resident->program, resident->folder));
    }
    await_lock(plan, resident, plan_text(plan, "start %s, so %s", resident->program, otherwise),
               "held");
}

void plan_await_end(struct plan *plan, const struct resident *resident)
{
    await_lock(plan, resident, plan_text(plan, "stop %s", resident->name), "free");
}
