/* Ganesha rejects a reload in silence, so the checksums and clients that it lists decide. */
#include <arpa/inet.h>

#include "backend/nfs/ganesha.h"
#include "backend/nfs/ganesha_process.h"
#include "steps/programs.h"

#define CHECKSUM_PREFIX "100::1"
/* The first of the server's addresses that answers counts. */
#define LIST_COMMAND(nfs)                                                                          \
    WORDS("timeout", "30", "sh", "-c",                                                             \
          "IFS=', '; for at in $0; do showmount --no-headers -e $at && exit; done",                \
          (nfs)->own_addresses)

enum {
    CHECKSUM_LENGTH = sizeof("100::1abc:1abc:1abc:1abc") - 1,
    LIST_SECONDS = 35,
    RELOAD_SECONDS = 60,
    NO_SUCH_PROGRAM = 127,
};

/* NULL if the text has none. */
static const char *checksum_in(struct plan *plan, const char *text)
{
    for (const char *at = text; (at = strstr(at, CHECKSUM_PREFIX)); at++)
        if ((at == text || strchr(" ,", at[-1])) &&
            strspn(at, "0123456789abcdef:") == CHECKSUM_LENGTH)
            return plan_text(plan, "%.*s", CHECKSUM_LENGTH, at);
    return NULL;
}

/* With the address in one spelling. */
static const char *client_key(struct plan *plan, const char *checksum, const char *address)
{
    const char *prefix = strchr(address, '/');
    char text[INET6_ADDRSTRLEN];
    struct in6_addr bytes;

    if (prefix && (streq(prefix, "/32") || streq(prefix, "/128")))
        address = plan_text(plan, "%.*s", (int)(prefix - address), address);
    if (inet_pton(AF_INET6, address, &bytes) == 1 &&
        inet_ntop(AF_INET6, &bytes, text, sizeof(text)))
        address = text;
    return plan_text(plan, "%s %s", checksum, address);
}

static void note_clients(struct plan *plan, const char *export, struct lookup_table *wanted)
{
    const char *checksum = checksum_in(plan, export);
    struct pieces lines = plan_lines(plan, checksum ? export : "");

    EACH (line, &lines) {
        struct pieces clients = plan_words(plan, ganesha_clients_in(plan, *line), ", ");
        EACH (client, &clients)
            PLAN_TRY(plan,
                     lookup_table_set(wanted, client_key(plan, checksum, *client), 1, plan->error));
    }
}

/* A line is a path, and its clients between commas. Without a checksum, it is the site's own. */
static const char *find_surplus(struct plan *plan, const char *line,
                                const struct lookup_table *wanted, struct lookup_table *listed)
{
    const char *end = strrchr(line, ' ');
    const char *checksum = end ? checksum_in(plan, end) : NULL;

    if (!checksum)
        return NULL;

    struct pieces clients = plan_words(plan, end, ", ");
    while (end > line && end[-1] == ' ')
        end--;
    if (!lookup_table_has(wanted, client_key(plan, checksum, checksum)))
        return plan_text(plan, "it still has its old rules for %.*s", (int)(end - line), line);
    EACH (client, &clients)
        if (!lookup_table_has(wanted, client_key(plan, checksum, *client)))
            return plan_text(plan, "it exports %.*s to %s as well", (int)(end - line), line,
                             *client);
    PLAN_TRY(plan, lookup_table_set(listed, checksum, 1, plan->error));
    return NULL;
}

static const char *find_missing(struct plan *plan, struct pieces exports,
                                const struct lookup_table *listed, bool may_lack)
{
    const char *missing = NULL;

    EACH (export, &exports) {
        const char *checksum = checksum_in(plan, *export);
        const char *comment = checksum ? strstr(strstr(*export, checksum), "# ") : NULL;
        if (!comment || lookup_table_has(listed, checksum))
            continue;

        const char *label = piece_at(plan_words(plan, comment, " \n"), 1);
        if (streq(label, MARK_LABEL))
            return "its export list shows none of the new rules";
        if (!may_lack && !missing)
            missing = plan_text(plan, "it does not export %s", label);
    }
    return missing;
}

static const char *compare(struct plan *plan, const struct rules_file *rules, struct output list)
{
    CLEANUP(lookup_table_free) struct lookup_table wanted = {0};
    CLEANUP(lookup_table_free) struct lookup_table listed = {0};

    if (list.status == NO_SUCH_PROGRAM)
        return "cannot run showmount (of nfs-common)";
    if (list.status)
        return "Ganesha does not list its exports, so its rules cannot be checked: it needs "
               "rpcbind, and \"Protocols = 3, 4\" in NFS_CORE_PARAM";

    struct pieces exports = ganesha_exports_in(plan, rules->text);
    struct pieces lines = plan_lines(plan, list.out);
    EACH (export, &exports)
        note_clients(plan, *export, &wanted);
    EACH (line, &lines) {
        const char *surplus = find_surplus(plan, *line, &wanted, &listed);
        if (surplus)
            return surplus;
    }
    return find_missing(plan, exports, &listed, rules->may_lack);
}

const char *ganesha_difference(struct plan *plan, const struct rules_file *rules)
{
    struct ganesha_process process = fact_ganesha(plan);

    if (process.is_known && !process.pid)
        return NULL;

    struct output list = fact_run(plan, LIST_SECONDS, NULL, LIST_COMMAND(rules->nfs));
    return plan_is_waiting(plan) ? NULL : compare(plan, rules, list);
}

static const char *judge_list(struct plan *plan, const struct step *step, void *rules)
{
    const char *difference = compare(plan, rules, step_output(step));

    return difference
               ? plan_text(plan, "after a reload %s; Ganesha's log should say why", difference)
               : NULL;
}

static const char *judge_wait(struct plan *plan, const struct step *step, void *data)
{
    (void)plan, (void)data;
    return step->outcome == STEP_DONE ? NULL : "Ganesha did not finish reloading its exports";
}

static const char *judge_search(struct plan *plan, const struct step *step, void *data)
{
    (void)plan, (void)data;
    return step->outcome == STEP_DONE ? "Ganesha has started meanwhile, perhaps with its old rules"
                                      : NULL;
}

void ganesha_reload(struct plan *plan, const struct rules_file *rules)
{
    int64_t pid = fact_ganesha(plan).pid;
    const char *what = "reload Ganesha's exports";

    if (!pid) {
        plan_run(plan, "look for Ganesha", 0, GANESHA_SEARCH)->judge = judge_search;
        return;
    }
    (void)plan_step(plan, what, "run_signal", WORDS("HUP", plan_number(plan, pid)));

    struct step *step =
        plan_step(plan, what, "ganesha_has_reloaded", WORDS(plan_number(plan, pid)));
    step->seconds = RELOAD_SECONDS;
    step->is_repeated = true;
    step->judge = judge_wait;
    step = plan_step(plan, "list Ganesha's exports", "run_ask", WORDS(""));
    step_add_words(plan, step, LIST_COMMAND(rules->nfs));
    step->seconds = LIST_SECONDS;
    step->judge = judge_list;
    step->data = (void *)rules;
}
